//! What a row says, and whether a person said it.

use std::borrow::Cow;

use serde_json::Value;

use crate::hermes::python_json;

/// Marks content that is a list of parts or a dict.
const STRUCTURED: &str = "\0json:";

const SUMMARY_STARTS: [&str; 2] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:"];
const SUMMARY_END: &str =
    "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
const PRIOR_START: &str = "[PRIOR CONTEXT — for reference only; not a new message]";
const PRIOR_END: &str = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]";

/// How the messages start that Hermes writes under the user's role.
const INJECTED: [&str; 7] = [
    "[System:",
    "[IMPORTANT: Background process ",
    "[IMPORTANT: MCP servers ",
    "[ASYNC DELEGATION ",
    "[Your active task list was preserved",
    "Continue from the compressed conversation context above.",
    "You've reached the maximum number of tool-calling iterations",
];

/// A row's content as text. A part that is not text leaves its kind, such as `[image]`.
pub fn plain(content: &str) -> Cow<'_, str> {
    let Some(encoded) = content.strip_prefix(STRUCTURED) else { return content.into() };
    python_json::leading(encoded).map_or(encoded.into(), |value| flatten(value).into())
}

fn flatten(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(parts) => parts.into_iter().map(flatten).collect::<Vec<_>>().join("\n"),
        Value::Object(mut part) => {
            let text = ["text", "text_summary"].iter().find_map(|key| part.get(*key)?.as_str());
            match (text, part.get("type").and_then(Value::as_str)) {
                (Some(text), _) => text.to_owned(),
                (_, Some(kind)) if kind.contains("image") => "[image]".to_owned(),
                (_, Some(kind)) => format!("[{kind}]"),
                _ if part.contains_key("_multimodal") => {
                    flatten(part.remove("content").unwrap_or_default())
                }
                _ => Value::Object(part).to_string(),
            }
        }
        other => other.to_string(),
    }
}

/// Separates a compaction summary from the message that Hermes merged it with.
///
/// Returns the summary, if there is one, and the message's own text.
pub fn split_summary(text: &str) -> (Option<&str>, &str) {
    if SUMMARY_STARTS.iter().any(|start| text.starts_with(start)) {
        let (summary, own) = text.split_once(SUMMARY_END).unwrap_or((text, ""));
        return (Some(summary.trim_end()), own.trim_start());
    }
    match text.strip_prefix(PRIOR_START).and_then(|rest| rest.split_once(PRIOR_END)) {
        Some((own, summary)) => (Some(summary.trim_end_matches(SUMMARY_END).trim()), own.trim()),
        None => (None, text),
    }
}

/// Whether Hermes wrote this user message itself.
pub fn is_injected(text: &str) -> bool {
    INJECTED.iter().any(|start| text.starts_with(start))
}
