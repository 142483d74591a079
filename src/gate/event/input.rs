//! What a Claude Code hook reads on stdin.

use serde_json::{Value, json};

use super::payload::{Event, Request};
use super::response;
use super::subject::Subject;
use crate::hermes::home::Home;
use crate::hermes::toolmap::names::AGENT_TYPE;

/// The hook's input, but for the paths of transcripts.
pub fn input(subject: &Subject) -> Value {
    let (request, details) = (subject.request, &subject.request.details);
    let parent = details.parent_session().filter(|_| subject.event.is_about_subagent());
    let mut input = json!({
        "session_id": parent.unwrap_or(&request.session),
        "cwd": subject.cwd.clone().unwrap_or_default().to_string_lossy(),
        "permission_mode": "default",
        "hook_event_name": subject.event,
    });
    let mut set = |key: &str, value: Value| input[key] = value;
    if subject.event.has_tool() {
        set("tool_name", json!(subject.call.name));
        set("tool_input", subject.call.input.clone());
    }
    match subject.event {
        Event::PreToolUse => set("tool_use_id", json!(subject.id)),
        Event::PermissionRequest => set("permission_suggestions", json!([])),
        Event::PostToolUse => {
            set("tool_use_id", json!(subject.id));
            set("tool_response", response::of(subject));
            set("duration_ms", json!(details.duration_ms()));
        }
        Event::PostToolUseFailure => {
            set("tool_use_id", json!(subject.id));
            set("error", json!(details.error()));
            set("is_interrupt", json!(details.was_interrupted()));
            set("duration_ms", json!(details.duration_ms()));
        }
        Event::UserPromptSubmit => set("prompt", json!(details.prompt())),
        Event::SessionStart => {
            set("source", json!(matched_text(subject)));
            set("model", json!(details.model()));
        }
        Event::SessionEnd => set("reason", json!(details.end_reason())),
        Event::Stop | Event::SubagentStop => {
            set("stop_hook_active", json!(details.attempt() > 0));
            set("last_assistant_message", json!(details.final_answer().unwrap_or_default()));
        }
        Event::SubagentStart => {}
        Event::PreCompact => {
            let (trigger, instructions) = details.compression();
            set("trigger", json!(trigger));
            set("custom_instructions", json!(instructions));
        }
        Event::Notification => {
            let (kind, message) = details.waiting_for();
            set("message", json!(message));
            set("title", json!("Hermes"));
            set("notification_type", json!(kind));
        }
    }
    if details.in_subagent() {
        set("agent_id", json!(request.session));
        set("agent_type", json!(AGENT_TYPE));
    }
    input
}

/// The text that a `matcher` is tested on. Without one, the event ignores matchers.
pub fn matched_text<'a>(subject: &'a Subject) -> Option<&'a str> {
    let details = &subject.request.details;
    Some(match subject.event {
        Event::UserPromptSubmit | Event::Stop => return None,
        Event::SessionStart => details.session_source().unwrap_or("startup"),
        Event::SessionEnd => details.end_reason(),
        Event::SubagentStart | Event::SubagentStop => AGENT_TYPE,
        Event::PreCompact => details.compression().0,
        Event::Notification => details.waiting_for().0,
        Event::PreToolUse
        | Event::PermissionRequest
        | Event::PostToolUse
        | Event::PostToolUseFailure => &subject.call.name,
    })
}

/// Every text that [`matched_text`] can give for an event without a tool.
pub fn matched_texts(event: Event) -> &'static [&'static str] {
    match event {
        Event::SessionStart => &["startup", "resume", "compact"],
        Event::SessionEnd => &["clear", "prompt_input_exit", "other"],
        Event::SubagentStart | Event::SubagentStop => &[AGENT_TYPE],
        Event::PreCompact => &["auto", "manual"],
        Event::Notification => &["permission_prompt", "elicitation_dialog"],
        _ => &[],
    }
}

/// The keys that the input of an event can have.
pub fn keys(event: Event) -> Vec<String> {
    let (home, request) = (Home::at("/"), Request::for_command("", None));
    let input = input(&Subject::all(&home, &request, event, &request.args)[0]);
    let keys = input.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    keys.chain(["agent_id", "agent_type"]).map(String::from).collect()
}
