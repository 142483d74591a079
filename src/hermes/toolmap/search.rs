//! The folders that `search_files` searches, and taking files out of its result.

use serde_json::{Value, json};

use super::{behind_tool_search, text};
use crate::hermes::python_json;

pub fn is_search(tool: &str, args: &Value) -> bool {
    behind_tool_search(tool, args).as_ref().map_or(tool, |call| &call.0) == "search_files"
}

/// The parts of a `path` such as `src tests` or `src,tests`. Hermes searches each of them if nothing
/// has the whole name.
pub fn parts(args: &Value) -> Vec<&str> {
    match text(args, "path") {
        path if path.contains(',') => {
            path.split(',').map(str::trim).filter(|part| !part.is_empty()).collect()
        }
        path => path.split_whitespace().collect(),
    }
}

/// The result without the files that are hidden, and with `note`. `None` if it has no such file.
pub fn without(
    result: &Value,
    note: &str,
    mut is_hidden: impl FnMut(&str) -> bool,
) -> Result<Option<Value>, String> {
    let decoded = result.as_str().map_or_else(|| Some(result.clone()), python_json::leading);
    let Some(Value::Object(mut result)) = decoded else {
        return Err("the search's result is not in a form that is known".to_owned());
    };
    let (mut dropped, mut is_changed) = (0, false);
    let mut keeps = |path: &str, matches: u64| {
        let hidden = readings(path).any(&mut is_hidden);
        dropped += if hidden { matches } else { 0 };
        is_changed |= hidden;
        !hidden
    };
    for (key, value) in &mut result {
        match (key.as_str(), value) {
            (_, Value::Array(items)) => {
                items.retain(|item| keeps(item.as_str().unwrap_or(text(item, "path")), 1))
            }
            (_, Value::Object(counts)) => {
                counts.retain(|path, count| keeps(path, count.as_u64().unwrap_or(1)))
            }
            ("matches_text", Value::String(lines)) => *lines = grouped_without(lines, &mut keeps),
            _ => {}
        }
    }
    // After a search that found nothing, Hermes names the files that a looser one would find.
    let names_hidden = |hint: &str| {
        hint.split([' ', ',']).any(|word| is_hidden(word.trim_end_matches(['.', ')'])))
    };
    if result.get("warning").and_then(Value::as_str).is_some_and(names_hidden) {
        result.shift_remove("warning");
    } else if !is_changed {
        return Ok(None);
    }
    if let Some(total) = result.get_mut("total_count") {
        *total = json!(total.as_u64().unwrap_or(0).saturating_sub(dropped));
    }
    result.insert("_left_out".to_owned(), note.into());
    Ok(Some(result.into()))
}

/// Each file has a line with its path, and under it indented lines such as `  12: text`.
fn grouped_without(lines: &str, keeps: &mut impl FnMut(&str, u64) -> bool) -> String {
    let is_match = |line: &str| {
        let number = line.strip_prefix("  ").and_then(|rest| rest.split_once(':'));
        number.is_some_and(|(number, _)| number.parse::<u64>().is_ok())
    };
    let lines = Vec::from_iter(lines.split('\n'));
    let files = lines.chunk_by(|_, next| is_match(next));
    let kept = files.filter(|file| keeps(file[0], file.len() as u64 - 1));
    Vec::from_iter(kept.flatten().copied()).join("\n")
}

/// The files that a result's path may mean. Hermes takes the context line `a.txt-3-at 10:30:00`
/// for line 30 of a file `a.txt-3-at 10`.
fn readings(path: &str) -> impl Iterator<Item = &str> {
    let before_number = |(at, _): (usize, _)| {
        path[at + 1..].split_once('-')?.0.parse::<u64>().ok().map(|_| &path[..at])
    };
    path.match_indices('-').filter_map(before_number).chain([path])
}
