//! A Hermes hook payload, and the Claude Code events that it stands for.

use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hermes::python_json;
use crate::hermes::toolmap;

/// The largest payload that is gated: room for 16 MiB of arguments.
pub const MAX_BYTES: u64 = 17_000_000;
/// How much of a larger payload is read and dropped, so that its writer meets no closed pipe.
const MAX_DRAINED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Event {
    #[default]
    PreToolUse,
    PostToolUse,
    UserPromptSubmit,
    SessionStart,
    Stop,
}

impl Event {
    pub fn has_tool(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("cannot read the payload: {0}")]
    Unreadable(#[from] io::Error),
    #[error("the payload is larger than the limit of 17 MB")]
    TooLarge,
    #[error("the payload is malformed: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("the payload is malformed: {0}")]
    Shape(&'static str),
}

/// What Hermes is about to do, or has done.
#[derive(Debug, Default)]
pub struct Request {
    /// Empty if no gate can listen. A session's first prompt is two events.
    pub events: Vec<Event>,
    pub tool: String,
    pub args: Value,
    pub session: String,
    pub call_id: String,
    pub cwd: Option<PathBuf>,
    /// The event's other fields, under Hermes's names.
    pub extra: Value,
}

impl Request {
    pub fn read(mut input: impl Read) -> Result<Self, PayloadError> {
        let mut bytes = Vec::new();
        if input.by_ref().take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            io::copy(&mut input.take(MAX_DRAINED_BYTES), &mut io::sink())?;
            return Err(PayloadError::TooLarge);
        }
        let Value::Object(mut payload) = python_json::parse(&bytes)? else {
            return Err(PayloadError::Shape("it is not a JSON object"));
        };
        let mut take = |key: &str| payload.swap_remove(key).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let extra = take("extra");
        let mut request = Self {
            events: Vec::new(),
            tool: text(&take("tool_name")),
            args: Some(take("tool_input"))
                .filter(|args| !args.is_null())
                .unwrap_or(serde_json::json!({})),
            session: text(&take("session_id")),
            call_id: text(&extra["tool_call_id"]),
            cwd: take("cwd").as_str().map(PathBuf::from).filter(|cwd| cwd.is_absolute()),
            extra,
        };
        request.events = request.events_of(&text(&take("hook_event_name")))?;
        Ok(request)
    }

    fn events_of(&self, name: &str) -> Result<Vec<Event>, PayloadError> {
        let malformed = |cause| Err(PayloadError::Shape(cause));
        Ok(match name {
            "" => return malformed("it has no `hook_event_name`"),
            _ if name.starts_with(char::is_uppercase) => {
                return malformed("`hook_event_name` must be Hermes's, such as `pre_tool_call`");
            }
            "pre_tool_call" | "post_tool_call" if self.tool.is_empty() => {
                return malformed("it has no `tool_name`");
            }
            "pre_tool_call" | "post_tool_call" if !self.args.is_object() => {
                return malformed("`tool_input` is not an object");
            }
            "pre_tool_call" => vec![Event::PreToolUse],
            "post_tool_call" if self.succeeded() => vec![Event::PostToolUse],
            // Hermes drops what `on_session_start` answers, so the first prompt carries that event.
            "pre_llm_call"
                if self.extra["is_first_turn"] == true || self.extra["source"].is_string() =>
            {
                vec![Event::SessionStart, Event::UserPromptSubmit]
            }
            "pre_llm_call" => vec![Event::UserPromptSubmit],
            "on_session_start" => vec![Event::SessionStart],
            "pre_verify" => vec![Event::Stop],
            _ => Vec::new(),
        })
    }

    /// Why the session starts, in Claude Code's words.
    pub fn source(&self) -> &str {
        self.extra["source"].as_str().unwrap_or("startup")
    }

    /// How often Stop gates have already continued this turn.
    pub fn attempt(&self) -> u64 {
        self.extra["attempt"].as_u64().unwrap_or(0)
    }

    /// The tool's result, decoded if it is a JSON object.
    pub fn result(&self) -> Value {
        let result = &self.extra["result"];
        let decoded = result.as_str().and_then(|text| python_json::parse(text.as_bytes()).ok());
        decoded.filter(Value::is_object).unwrap_or_else(|| result.clone())
    }

    /// Where a call with these arguments acts.
    pub fn folder(&self, args: &Value) -> Option<PathBuf> {
        match args["workdir"].as_str().filter(|dir| self.tool == "terminal" && !dir.is_empty()) {
            Some(dir) => Some(toolmap::absolute(dir, self.cwd.as_deref())),
            None => self.cwd.clone(),
        }
    }

    fn succeeded(&self) -> bool {
        let result = self.result();
        let error = &result["error"];
        self.extra["status"].as_str().is_none_or(|status| status == "ok")
            && (error.is_null() || error == "" || error == false)
            && result["exit_code"].as_i64().is_none_or(|code| code == 0)
    }
}
