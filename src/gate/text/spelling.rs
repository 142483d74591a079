//! What a misspelt name stands for.

/// Names of this length may be two slips apart. Shorter ones would be confused: `comment` is only
/// two from `command`.
const LONG: usize = 9;

/// The known name that `typed` differs from only by letter case, spaces or a slip of the hand.
pub fn meant<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.trim().to_lowercase();
    let close = known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 2);
    let distances = close.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    let (distance, name) = distances.min()?;
    (distance <= 1 + usize::from(name.len() >= LONG)).then_some(name)
}
