//! The references in a prompt, such as `@file:notes.txt`, whose content Hermes attaches to it.

use serde_json::{Value, json};

use super::{names, terminal_args};

/// What Hermes puts between the user's text and the content that it attaches.
const ATTACHED: &str = "\n\n--- Attached Context ---\n\n";
/// Hermes itself expands the first 16.
const MAX_REFERENCES: usize = 256;
const MAX_COMMITS: usize = 10;

/// For each reference, the tool call that would get the same content.
pub fn as_calls(prompt: &str) -> Vec<(&'static str, Value)> {
    let typed = prompt.split(ATTACHED).next().unwrap_or_default();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let call = |(at, _)| {
        let (before, rest) = (&typed[..at], &typed[at + 1..]);
        let (kind, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        let git = |command: &str| Some((names::TERMINAL, terminal_args(command)));
        let value = || rest.strip_prefix(':').map(value);
        match kind {
            _ if before.ends_with(|c| is_word(c) || c == '/') => None,
            "file" | "folder" => Some(("read_file", json!({"path": without_lines(value()?)}))),
            "url" => Some(("web_extract", json!({"urls": [value()?]}))),
            "diff" => git("git diff"),
            "staged" => git("git diff --staged"),
            "git" => git(&format!(
                "git log -p -{}",
                value()?.parse::<usize>().ok()?.clamp(1, MAX_COMMITS)
            )),
            _ => None,
        }
    };
    typed.match_indices('@').filter_map(call).take(MAX_REFERENCES).collect()
}

/// Quoted text, or else a word without the punctuation of the sentence around it.
fn value(text: &str) -> &str {
    let quoted =
        ['`', '"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    if let Some((inside, _)) = quoted {
        return inside;
    }
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    let mut word = word.trim_end_matches([',', '.', ';', '!', '?']);
    let pairs = [('(', ')'), ('[', ']'), ('{', '}')];
    let mut unopened = pairs.map(|(open, close)| {
        word.matches(close).count().saturating_sub(word.matches(open).count())
    });
    while let Some(pair) =
        (0..pairs.len()).find(|&pair| unopened[pair] > 0 && word.ends_with(pairs[pair].1))
    {
        unopened[pair] -= 1;
        word = &word[..word.len() - 1];
    }
    word
}

/// The path in `path:10` or `path:10-20`.
fn without_lines(value: &str) -> &str {
    let is_range =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '-');
    value.rsplit_once(':').filter(|(_, lines)| is_range(lines)).map_or(value, |(path, _)| path)
}
