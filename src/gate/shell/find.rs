//! What a `find` command selects and what it runs.

use super::UNKNOWN;

pub const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
/// What the patterns that stand for its results have after the starting point.
pub const ANY_DEPTH: &str = "/**/";
/// How many commands may lie between a `find` and one that is given its results.
pub const MAX_DISTANCE: usize = 1000;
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

/// Glob patterns that stand for its results in later commands: its starting points, with the names
/// that it asks for. `access::find` works out which files it really selects.
pub fn results(args: &[String]) -> Vec<String> {
    let (mut roots, tests) = split(args);
    roots.truncate(MAX_PATTERNS);
    let tests = tests.split(|word| ACTIONS.contains(&word.as_str())).next().unwrap_or_default();
    if tests.windows(2).any(|test| test == ["-maxdepth", "0"]) {
        return roots.into_iter().map(str::to_owned).collect();
    }
    // What comes before `-prune` or after a negation names the files that it spares.
    let mut rest = tests.rsplit(|word| word == "-prune").next().unwrap_or_default();
    let mut names = Vec::new();
    while let [first, second, ..] = rest {
        match (first.as_str(), second.as_str()) {
            ("!" | "-not", "(") => break,
            ("!" | "-not", _) => rest = &rest[1..],
            ("-name" | "-iname", name) if !name.contains(UNKNOWN) => names.push(name),
            _ => {}
        }
        rest = &rest[1..];
    }
    names.truncate(MAX_PATTERNS);
    names.extend(names.is_empty().then_some("*"));
    let under = |root| Vec::from_iter(names.iter().map(|name| format!("{root}{ANY_DEPTH}{name}")));
    roots.into_iter().flat_map(under).collect()
}
