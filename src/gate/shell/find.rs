//! What a `find` command selects and what it runs.

use super::UNKNOWN;

const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
/// How many starting points, and how many name tests, are followed.
const MAX_PATTERNS: usize = 8;

/// The commands of its `-exec` actions.
pub fn actions(args: &[String]) -> impl Iterator<Item = &[String]> {
    args.split(|word| word == ";" || word == "+").filter_map(|clause| {
        let at = clause.iter().position(|word| ACTIONS.contains(&word.as_str()))?;
        Some(&clause[at + 1..])
    })
}

/// Glob patterns for the paths that it may select, or an unknown word.
///
/// Only tests of the name are understood. Without one, any other test makes the result unknown.
pub fn results(args: &[String]) -> Vec<String> {
    let mut words = args.iter().map(String::as_str).peekable();
    while words.next_if(|word| matches!(*word, "-H" | "-L" | "-P")).is_some() {}
    let is_root = |word: &&str| !word.starts_with(['-', '(', '!']);
    let mut roots = Vec::from_iter(std::iter::from_fn(|| words.next_if(is_root)));
    let (mut names, mut levels, mut narrowed) = (Vec::new(), "**/", false);
    while let Some(word) = words.next().filter(|word| !ACTIONS.contains(word)) {
        match word {
            "-name" | "-iname" => names.extend(words.next()),
            "-maxdepth" if words.next() == Some("1") => levels = "",
            "-type" if words.next() == Some("f") => {}
            "-mindepth" => drop(words.next()),
            "-maxdepth" | "-delete" | "-depth" | "-print" | "-print0" | "-xdev" => {}
            "!" | "-not" | "-prune" => return vec![UNKNOWN.to_owned()],
            _ => narrowed = true,
        }
    }
    if names.is_empty() && narrowed {
        return vec![UNKNOWN.to_owned()];
    }
    for (list, default) in [(&mut roots, "."), (&mut names, "*")] {
        list.truncate(MAX_PATTERNS);
        list.extend(list.is_empty().then_some(default));
    }
    let under =
        |root: &str| Vec::from_iter(names.iter().map(|name| format!("{root}/{levels}{name}")));
    roots.into_iter().flat_map(under).collect()
}
