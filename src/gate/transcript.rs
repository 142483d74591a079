//! Reads a Claude-shaped transcript from its end, so that a gate pays only for the turns it needs.

use std::collections::HashMap;

use serde_json::Value;

use super::subject::text_of;

/// A person's message and all that followed it.
#[derive(Default)]
pub struct Turn {
    pub prompt: String,
    /// What the assistant wrote for the person to read.
    pub said: String,
    pub uses: Vec<ToolUse>,
}

pub struct ToolUse {
    pub id: String,
    pub name: String,
    pub input: Value,
    /// `None` while it has no result.
    pub succeeded: Option<bool>,
}

/// The transcript's turns, newest first.
pub fn turns(transcript: &str) -> impl Iterator<Item = Turn> {
    let mut lines = transcript.lines().rev().peekable();
    std::iter::from_fn(move || {
        lines.peek()?;
        let (mut turn, mut said, mut results) = (Turn::default(), Vec::new(), HashMap::new());
        for mut line in lines.by_ref().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let Some(mut content) = line.pointer_mut("/message/content").map(Value::take) else {
                continue;
            };
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let mut only_results = content.is_array();
            for block in content.as_array_mut().into_iter().flatten().rev() {
                only_results &= block["type"] == "tool_result";
                if block["type"] == "tool_result" {
                    results.insert(text(&block["tool_use_id"]), block["is_error"] != true);
                } else if block["type"] == "tool_use" {
                    let id = text(&block["id"]);
                    let succeeded = results.remove(&id);
                    let name = text(&block["name"]);
                    turn.uses.push(ToolUse { id, name, input: block["input"].take(), succeeded });
                }
            }
            let from_person = line["isMeta"] != true
                && line["origin"]["kind"].as_str().is_none_or(|kind| kind == "human");
            if line["type"] == "assistant" {
                said.push(text_of(&content));
            } else if line["type"] == "user" && from_person && !only_results {
                turn.prompt = text_of(&content);
                break;
            }
        }
        said.reverse();
        turn.uses.reverse();
        Some(Turn { said: said.join("\n"), ..turn })
    })
}
