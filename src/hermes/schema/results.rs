//! A tool's result as Claude Code would show it.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::hermes::python_json;

/// How the results start that Hermes writes, as plain text, for a call that did not run.
const FAILURES: [&str; 7] = [
    "Error executing tool",
    "Error: Invalid JSON arguments",
    "[Tool execution cancelled",
    "[Tool execution skipped",
    "Skipped: another tool call",
    "Skipped: other tool call",
    "Tool call rejected:",
];

/// What Hermes passes off as the user's response when there was none.
const NO_ANSWER: [&str; 4] = [
    "The user did not provide a response",
    "[user did not respond",
    "[oneshot mode:",
    "[clarify prompt could not be delivered",
];

type Fields = Map<String, Value>;

pub struct Outcome<'a> {
    pub content: Cow<'a, str>,
    pub is_error: bool,
    /// The files that the tool says it changed.
    pub written: Vec<String>,
}

/// Reads the stored result of a call to the Hermes tool `tool`.
pub fn outcome<'a>(tool: &str, stored: &'a str) -> Outcome<'a> {
    let Some(mut fields) = python_json::leading::<Fields>(unwrapped(stored)) else {
        // Only Hermes's JSON can carry an answer.
        let is_error = tool == "clarify" || is_plain_failure(stored);
        return Outcome { content: stored.into(), is_error, written: Vec::new() };
    };
    let error = fields.get("error").filter(|error| is_set(error)).map(as_text);
    let is_error = error.is_some()
        || fields.get("exit_code").is_some_and(|code| is_set(code) && code != "0")
        || fields.get("success") == Some(&Value::Bool(false));
    let written = fields.get("files_modified").and_then(Value::as_array);
    let written = written.into_iter().flatten().map(as_text).collect();
    let only_an_error = fields.len() == 1;
    let mut take = |key| match fields.get_mut(key).map(Value::take) {
        Some(Value::String(text)) => Some(text),
        _ => None,
    };
    let content = match (tool, error) {
        (_, Some(error)) if only_an_error => Some(error),
        ("clarify", None) => return answers(&fields),
        ("terminal", None) => take("output"),
        ("terminal", Some(error)) => Some(match take("output") {
            Some(output) if !output.is_empty() => format!("{output}\n{error}"),
            _ => error,
        }),
        ("read_file", None) => take("content"),
        _ => None,
    };
    Outcome { content: content.map_or(stored.into(), Cow::Owned), is_error, written }
}

/// Looks past the warning that Hermes puts before results from MCP and the web.
fn unwrapped(stored: &str) -> &str {
    stored
        .strip_prefix("<untrusted_tool_result ")
        .and_then(|rest| rest.split_once("\n\n"))
        .map_or(stored, |(_, result)| result)
}

fn is_plain_failure(stored: &str) -> bool {
    let text = unwrapped(stored);
    FAILURES.iter().any(|start| text.starts_with(start))
        || (text.starts_with("Tool '") && text.contains("' does not exist."))
}

/// Python's truth.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// A `clarify` result, with one question or a list of them.
fn answers(result: &Fields) -> Outcome<'static> {
    let pairs: Vec<Option<String>> = match result.get("responses").and_then(Value::as_array) {
        Some(responses) => responses.iter().map(|each| pair(each.as_object()?)).collect(),
        None => vec![pair(result)],
    };
    let answered: Vec<&str> = pairs.iter().flatten().map(String::as_str).collect();
    let content = match answered[..] {
        [] => "The user did not answer.".into(),
        _ => format!("User has answered your questions: {}", answered.join(", ")).into(),
    };
    let is_error = answered.is_empty() || answered.len() < pairs.len();
    Outcome { content, is_error, written: Vec::new() }
}

fn pair(response: &Fields) -> Option<String> {
    let answer = as_text(response.get("user_response").filter(|answer| !answer.is_null())?);
    let answer = answer.trim();
    let unanswered = answer.is_empty()
        || NO_ANSWER.iter().any(|start| answer.starts_with(start))
        || response.get("timed_out").is_some_and(is_set);
    let question = response.get("question").map(as_text).unwrap_or_default();
    (!unanswered).then(|| format!("{}={}", Value::from(question), Value::from(answer)))
}
