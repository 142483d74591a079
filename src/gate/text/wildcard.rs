//! Patterns in which `*` stands for any text, and nothing else is special.

/// Whether the pattern covers the whole text.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}
