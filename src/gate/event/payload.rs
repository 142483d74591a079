//! A Hermes hook payload, and the Claude Code events that it stands for.

use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hermes::hooks::{Details, Moment, Payload, ToolOutcome};
use crate::hermes::python_json;
use crate::hermes::toolmap::{self, names};

/// The largest payload that is gated: room for 16 MiB of arguments.
pub const MAX_BYTES: u64 = 17_000_000;
/// How much of a larger payload is read and dropped, so that its writer meets no closed pipe.
const MAX_DRAINED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Event {
    #[default]
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    UserPromptSubmit,
    SessionStart,
    SessionEnd,
    Stop,
    SubagentStart,
    SubagentStop,
    PreCompact,
    Notification,
}

impl Event {
    pub const NAMES: [&str; 12] = [
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "PostToolUseFailure",
        "UserPromptSubmit",
        "SessionStart",
        "SessionEnd",
        "Stop",
        "SubagentStart",
        "SubagentStop",
        "PreCompact",
        "Notification",
    ];

    pub fn has_tool(self) -> bool {
        use Event::*;
        matches!(self, PreToolUse | PermissionRequest | PostToolUse | PostToolUseFailure)
    }

    /// Whether an objection sends an agent back to work.
    pub fn ends_turn(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    /// Whether its `session_id` and `transcript_path` are those of the session that delegated.
    pub fn is_about_subagent(self) -> bool {
        matches!(self, Self::SubagentStart | Self::SubagentStop)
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
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Empty if no gate can listen. One moment can be several events, as a first prompt is.
    pub events: Vec<Event>,
    pub tool: String,
    pub args: Value,
    pub session: String,
    pub call_id: String,
    pub cwd: Option<PathBuf>,
    pub details: Details,
}

/// The bytes of a payload, up to the limit.
pub fn bytes(mut input: impl Read) -> Result<Vec<u8>, PayloadError> {
    let mut bytes = Vec::new();
    if input.by_ref().take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        io::copy(&mut input.take(MAX_DRAINED_BYTES), &mut io::sink())?;
        return Err(PayloadError::TooLarge);
    }
    Ok(bytes)
}

impl Request {
    pub fn read(input: impl Read) -> Result<Self, PayloadError> {
        Self::parse(&bytes(input)?)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, PayloadError> {
        let Payload { moment, tool, args, session, cwd, details } =
            Payload::from_json(python_json::parse(bytes)?).map_err(PayloadError::Shape)?;
        let (events, call_id) = (events_at(moment, &details), details.call_id().to_owned());
        Ok(Self { events, tool, args, session, call_id, cwd, details })
    }

    /// The request to run a shell command in a folder.
    pub fn for_command(command: &str, cwd: Option<PathBuf>) -> Self {
        Self {
            events: vec![Event::PreToolUse],
            tool: names::TERMINAL.to_owned(),
            args: toolmap::terminal_args(command),
            cwd,
            ..Self::default()
        }
    }
}

fn events_at(moment: Moment, details: &Details) -> Vec<Event> {
    use Event::*;
    match moment {
        Moment::BeforeTool => vec![PreToolUse],
        Moment::Approval => vec![PermissionRequest],
        Moment::AfterTool => match details.outcome() {
            ToolOutcome::Succeeded => vec![PostToolUse],
            ToolOutcome::Failed => vec![PostToolUseFailure],
            ToolOutcome::Refused => Vec::new(),
        },
        // Hermes drops what hooks answer when a session or a subagent starts, so the first prompt
        // carries those events.
        Moment::Prompt => match details.session_source() {
            Some("startup") if details.in_subagent() => {
                vec![SessionStart, SubagentStart, UserPromptSubmit]
            }
            Some(_) => vec![SessionStart, UserPromptSubmit],
            None => vec![UserPromptSubmit],
        },
        Moment::SessionStart => vec![SessionStart],
        Moment::FinalAnswer if details.in_subagent() => vec![SubagentStop, Stop],
        Moment::FinalAnswer => vec![Stop],
        Moment::Compression => vec![PreCompact],
        Moment::WaitingForUser => vec![Notification],
        Moment::SessionEnd => vec![SessionEnd],
        Moment::Other => Vec::new(),
    }
}
