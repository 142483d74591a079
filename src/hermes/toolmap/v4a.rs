//! The V4A text that Hermes's `patch` tool takes in mode `patch`, as Edit calls.

use serde_json::json;

use super::{Call, Place};

/// The lines of one hunk before and after the change.
#[derive(Default)]
struct Hunk<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
}

/// One Edit for each hunk, and at least one for each path that the patch names.
///
/// Hermes ignores what lies outside the Begin and End lines. Files named there are
/// still shown, since a gate should see too much rather than too little.
pub fn edits(patch: &str, place: Place) -> Vec<Call> {
    let mut files: Vec<(&str, Vec<Hunk>)> = Vec::new();
    let mut in_body = false;
    for line in patch.lines() {
        if let Some((verb, target)) = header(line) {
            let paths = match target.split_once("->") {
                Some((from, to)) if verb == "Move" => vec![from, to],
                _ => vec![target],
            };
            files.extend(paths.into_iter().map(|path| (path.trim(), vec![Hunk::default()])));
            in_body = matches!(verb, "Update" | "Add");
        } else if line.contains("*** End Patch") || line.contains("***End Patch") {
            in_body = false;
        } else if let Some((_, hunks)) = files.last_mut().filter(|_| in_body) {
            add_line(hunks, line);
        }
    }
    let mut calls = Vec::new();
    for (path, hunks) in files {
        let path = place.absolute(path);
        calls.extend(hunks.iter().map(|hunk| {
            let input = json!({
                "file_path": path.to_string_lossy(),
                "old_string": hunk.old.join("\n"),
                "new_string": hunk.new.join("\n"),
            });
            Call::new("Edit", input)
        }));
    }
    calls
}

fn header(line: &str) -> Option<(&str, &str)> {
    let (verb, rest) = line.strip_prefix("***")?.trim_start().split_once(char::is_whitespace)?;
    let target = rest.trim_start().strip_prefix("File:")?;
    matches!(verb, "Update" | "Add" | "Delete" | "Move").then_some((verb, target))
}

fn add_line<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str) {
    let Some(hunk) = hunks.last_mut() else { return };
    if line.starts_with("@@") {
        if !(hunk.old.is_empty() && hunk.new.is_empty()) {
            hunks.push(Hunk::default());
        }
    } else if let Some(added) = line.strip_prefix('+') {
        hunk.new.push(added);
    } else if let Some(removed) = line.strip_prefix('-') {
        hunk.old.push(removed);
    } else if !line.is_empty() && !line.starts_with('\\') {
        let context = line.strip_prefix(' ').unwrap_or(line);
        hunk.old.push(context);
        hunk.new.push(context);
    }
}
