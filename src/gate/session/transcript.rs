//! Reads a Claude-shaped transcript from its end, so that a gate pays only for the turns it needs.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// A person's message and all that followed it.
#[derive(Default)]
pub struct Turn<'a> {
    pub prompt: String,
    /// What the assistant wrote for the person to read.
    pub said: String,
    pub uses: Vec<ToolUse<'a>>,
}

pub struct ToolUse<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    input: Option<&'a RawValue>,
    /// `None` while it has no result.
    pub succeeded: Option<bool>,
}

impl ToolUse<'_> {
    pub fn input(&self) -> Value {
        self.input.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(default, rename = "isMeta")]
    is_meta: bool,
    #[serde(borrow)]
    message: Message<'a>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
    content: &'a RawValue,
}

/// The parts of a block that gates read. A tool's output, the bulk of a transcript, is not one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    r#type: &'a str,
    text: String,
    #[serde(borrow, alias = "tool_use_id")]
    id: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    input: Option<&'a RawValue>,
    is_error: bool,
}

impl<'a> Message<'a> {
    fn blocks(&self) -> Vec<Block<'a>> {
        let content = self.content.get();
        let blocks = match content.starts_with('"') {
            true => {
                serde_json::from_str(content).map(|text| vec![Block { text, ..Block::default() }])
            }
            false => serde_json::from_str(content),
        };
        blocks.unwrap_or_default()
    }
}

/// The transcript's turns, newest first.
pub fn turns(transcript: &str) -> impl Iterator<Item = Turn<'_>> {
    let mut lines = transcript.lines().rev().peekable();
    std::iter::from_fn(move || {
        lines.peek()?;
        let (mut turn, mut said, mut results) = (Turn::default(), Vec::new(), HashMap::new());
        for line in lines.by_ref().filter_map(|line| serde_json::from_str::<Line>(line).ok()) {
            let mut texts = Vec::new();
            for Block { r#type, text, id, name, input, is_error } in
                line.message.blocks().into_iter().rev()
            {
                match r#type {
                    "tool_result" => drop(results.insert(id, !is_error)),
                    "tool_use" => {
                        turn.uses.push(ToolUse { succeeded: results.remove(&id), id, name, input })
                    }
                    _ => texts.insert(0, text),
                }
            }
            if line.message.role == "assistant" {
                said.push(texts.join("\n"));
            } else if !line.is_meta && !texts.is_empty() {
                turn.prompt = texts.join("\n");
                break;
            }
        }
        said.reverse();
        turn.uses.reverse();
        Some(Turn { said: said.join("\n"), ..turn })
    })
}
