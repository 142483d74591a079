//! What a `find` command selects and what it runs.

use super::UNKNOWN;
use crate::hermes::home::STATE_DB;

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

/// Its starting points, and the words after them.
pub fn split(args: &[String]) -> (Vec<&str>, &[String]) {
    let options =
        args.iter().take_while(|word| matches!(word.as_str(), "-H" | "-L" | "-P")).count();
    let count =
        args[options..].iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
    let (roots, tests) = args[options..].split_at(count);
    (if count == 0 { vec!["."] } else { roots.iter().map(String::as_str).collect() }, tests)
}

/// Glob patterns for the paths that it may select, or an unknown word.
///
/// Only tests of the name and path are understood. Without one, any other test makes the result unknown.
pub fn results(args: &[String]) -> Vec<String> {
    let (mut roots, tests) = split(args);
    let mut words = tests.iter().map(String::as_str);
    let (mut names, mut depth, mut narrowed) = (Vec::new(), None, false);
    let mut folder = "";
    while let Some(word) = words.next().filter(|word| !ACTIONS.contains(word)) {
        match word {
            "-name" | "-iname" => names.extend(words.next()),
            "-maxdepth" => depth = words.next(),
            "-type" if words.next() == Some("f") => {}
            "-mindepth" => drop(words.next()),
            "-delete" | "-depth" | "-print" | "-print0" | "-xdev" => {}
            "-path" | "-wholename" => {
                let path = words.next().unwrap_or_default();
                let Some((above, name)) = path.strip_prefix("*/").and_then(|p| p.rsplit_once('/'))
                else {
                    narrowed = true;
                    continue;
                };
                folder = above;
                names.extend(Some(name).filter(|name| *name != "*"));
            }
            // Sparing other files leaves the databases selected.
            "!" | "-not" => match (words.next(), words.next()) {
                (Some("-name" | "-iname" | "-path"), Some(spared))
                    if !may_spare_a_database(spared) => {}
                _ => return vec![UNKNOWN.to_owned()],
            },
            "-prune" => return vec![UNKNOWN.to_owned()],
            _ => narrowed = true,
        }
    }
    if names.is_empty() && narrowed {
        return vec![UNKNOWN.to_owned()];
    }
    roots.truncate(MAX_PATTERNS);
    names.truncate(MAX_PATTERNS);
    names.extend(names.is_empty().then_some("*"));
    let levels = match depth {
        Some("0") => return roots.into_iter().map(str::to_owned).collect(),
        Some("1") => "",
        _ => "**/",
    };
    let under = |root: &str| {
        let through = if root.contains(folder) { String::new() } else { format!("{folder}/**/") };
        Vec::from_iter(names.iter().map(|name| format!("{root}/{levels}{through}{name}")))
    };
    roots.into_iter().flat_map(under).collect()
}

/// Whether a pattern of files to leave alone, as `find` and `rsync` take them, may cover `state.db`.
pub fn may_spare_a_database(pattern: &str) -> bool {
    let matches = |folder| {
        let path = format!("{folder}{STATE_DB}");
        glob::Pattern::new(pattern).map_or(true, |pattern| pattern.matches(&path))
    };
    pattern.contains(UNKNOWN) || ["", "/", "/.hermes/"].into_iter().any(matches)
}
