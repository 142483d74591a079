//! What a row says, and whether a person said it.

use std::borrow::Cow;

use serde_json::Value;

use super::rows::Message;
use crate::hermes::python_json;

/// Marks content that is a list of parts or a dict.
const STRUCTURED: &str = "\0json:";

const SUMMARY_STARTS: [&str; 2] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:"];
const SUMMARY_END: &str =
    "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
const PRIOR_START: &str = "[PRIOR CONTEXT — for reference only; not a new message]";
const PRIOR_END: &str = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]";

/// Compaction puts this before its copy of the request that the agent is still working on.
const RESTATED: &str = "[STILL IN PROGRESS — this is the active request, restated after the \
    compaction boundary because it was not finished yet. Continue it; do not start over.]";

/// Around what the person types while the agent works.
const STEER_START: &str = "[OUT-OF-BAND USER MESSAGE";
const STEER_END: &str = "[/OUT-OF-BAND USER MESSAGE]";

/// How the messages start that Hermes writes under the user's role.
const INJECTED: [&str; 10] = [
    "[System:",
    "[Planning state preserved",
    "Your previous turn indicated a tool call but none was included.",
    "You just executed tool calls but returned an empty response.",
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

/// The text of a user or assistant row, taken apart. Compaction merges up to three things in one.
#[derive(Default)]
pub struct Parts<'a> {
    pub summary: Option<&'a str>,
    /// What the row itself says.
    pub own: &'a str,
    /// The person's unfinished request, which was made before all that follows the summary.
    pub restated: Option<&'a str>,
}

pub fn split(text: &str) -> Parts<'_> {
    let merged = text.strip_prefix(PRIOR_START).and_then(|rest| rest.rsplit_once(PRIOR_END));
    let (before, rest) = match merged {
        Some(halves) => halves,
        None if SUMMARY_STARTS.iter().any(|start| text.starts_with(start)) => ("", text),
        None => {
            return match text.strip_prefix(RESTATED) {
                Some(request) => Parts { restated: Some(request.trim()), ..Parts::default() },
                None => Parts { own: text, ..Parts::default() },
            };
        }
    };
    let (summary, after) = rest.split_once(SUMMARY_END).unwrap_or((rest, ""));
    let (after, restated) = match after.split_once(RESTATED) {
        Some((after, request)) => (after, Some(request.trim())),
        None => (after, None),
    };
    let own = if merged.is_some() { before } else { after };
    Parts { summary: Some(summary.trim()), own: own.trim(), restated }
}

/// Whether Hermes wrote this user or assistant row itself, to the model or to the person.
pub fn is_notice(message: &Message, parts: &Parts) -> bool {
    match (&*message.role, &*message.display_kind) {
        ("assistant", kind) => kind == "failed_turn",
        (_, "" | "steer") => is_injected(parts.own),
        // This hides the summary, and says nothing of the message merged with it.
        (_, "hidden") if parts.summary.is_some() => is_injected(parts.own),
        _ => true,
    }
}

/// Whether a text under the user's role is one that Hermes writes.
pub fn is_injected(text: &str) -> bool {
    INJECTED.iter().any(|start| text.starts_with(start))
}

/// What the person typed, without the frame that Hermes puts around a steering message.
pub fn as_typed(text: &str) -> &str {
    let framed = text.strip_prefix(STEER_START).and_then(|rest| rest.strip_suffix(STEER_END));
    framed.and_then(|rest| rest.split_once("]\n")).map_or(text, |(_, typed)| typed.trim_end())
}
