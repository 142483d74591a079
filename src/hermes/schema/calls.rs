//! The tool calls in an assistant row.

use serde_json::{Map, Value};

use crate::hermes::python_json;

/// A call under Hermes's own name and arguments.
pub struct StoredCall {
    /// Empty if Hermes stored none.
    pub id: String,
    pub name: String,
    /// Always an object, and empty if the stored arguments are broken.
    pub arguments: Value,
}

impl StoredCall {
    /// The stored id, or else one made from the call's place.
    pub fn id_or_place(&self, message_id: i64, index: usize) -> String {
        if self.id.is_empty() { format!("message_{message_id}_{index}") } else { self.id.clone() }
    }
}

/// Reads a `tool_calls` value, leaving out whatever is not a named call.
pub fn parse(stored: &str) -> Vec<StoredCall> {
    match python_json::leading(stored) {
        Some(Value::Array(calls)) => calls.into_iter().filter_map(call).collect(),
        Some(single) => call(single).into_iter().collect(),
        None => Vec::new(),
    }
}

fn call(mut stored: Value) -> Option<StoredCall> {
    let id = take_text(&mut stored, "id").or_else(|| take_text(&mut stored, "call_id"));
    let mut function = match stored.get_mut("function") {
        Some(function) if function.is_object() => function.take(),
        _ => stored,
    };
    let arguments = match function.get_mut("arguments").map(Value::take) {
        Some(Value::String(text)) => python_json::leading(&text),
        other => other,
    };
    Some(StoredCall {
        id: id.unwrap_or_default(),
        name: take_text(&mut function, "name")?,
        arguments: arguments.filter(Value::is_object).unwrap_or_else(|| Map::new().into()),
    })
}

fn take_text(object: &mut Value, key: &str) -> Option<String> {
    match object.get_mut(key)?.take() {
        Value::String(text) if !text.is_empty() => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
