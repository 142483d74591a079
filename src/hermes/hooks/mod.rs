//! Hermes's hook protocol: the payload that a hook reads, and the replies that Hermes obeys.
//!
//! Our plugin speaks the same protocol as a shell hook, with a few more fields.

mod details;
mod file_text;
pub mod reply;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

pub use details::{Details, OUTPUT, ToolOutcome};
pub use file_text::{FILE_TEXT, FileText};

/// The longest that Hermes lets a shell hook run, after which it lets the call through.
pub const SHELL_HOOK_TIMEOUT: Duration = Duration::from_secs(300);
/// The one hook whose answer can stop a tool call.
pub const BEFORE_TOOL: &str = "pre_tool_call";

/// When a hook fires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeTool,
    /// Hermes is about to ask the user whether a call may run.
    Approval,
    AfterTool,
    SessionStart,
    Prompt,
    FinalAnswer,
    Compression,
    WaitingForUser,
    SessionEnd,
    Other,
}

pub struct Payload {
    pub moment: Moment,
    pub tool: String,
    pub args: Value,
    pub session: String,
    pub cwd: Option<PathBuf>,
    pub details: Details,
}

impl Payload {
    /// Takes a payload apart, or says what is wrong with its shape.
    pub fn from_json(json: Value) -> Result<Self, &'static str> {
        let Value::Object(mut fields) = json else { return Err("it is not a JSON object") };
        let mut take = |key: &str| fields.swap_remove(key).unwrap_or_default();
        let text = |value: Value| value.as_str().unwrap_or_default().to_owned();
        let tool = text(take("tool_name"));
        let args = Some(take("tool_input")).filter(|args| !args.is_null()).unwrap_or(json!({}));
        let moment = match text(take("hook_event_name")).as_str() {
            "" => return Err("it has no `hook_event_name`"),
            name if name.starts_with(char::is_uppercase) => {
                return Err("`hook_event_name` must be Hermes's, such as `pre_tool_call`");
            }
            BEFORE_TOOL => Moment::BeforeTool,
            // Only our plugin says which call the question is about.
            "pre_approval_request" if !tool.is_empty() => Moment::Approval,
            "post_tool_call" => Moment::AfterTool,
            "on_session_start" => Moment::SessionStart,
            "pre_llm_call" => Moment::Prompt,
            "pre_verify" => Moment::FinalAnswer,
            "pre_compression" => Moment::Compression,
            "on_human_input_request" => Moment::WaitingForUser,
            "on_session_finalize" => Moment::SessionEnd,
            _ => Moment::Other,
        };
        if matches!(moment, Moment::BeforeTool | Moment::Approval | Moment::AfterTool) {
            if tool.is_empty() {
                return Err("it has no `tool_name`");
            } else if !args.is_object() {
                return Err("`tool_input` is not an object");
            }
        }
        Ok(Self {
            moment,
            tool,
            args,
            session: text(take("session_id")),
            cwd: take("cwd").as_str().map(PathBuf::from).filter(|cwd| cwd.is_absolute()),
            details: Details::new(take("extra")),
        })
    }
}
