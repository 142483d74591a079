//! What a hook's exit code and output mean to Claude Code.

use serde::Deserialize;
use serde_json::Value;

use super::Program;
use crate::gate::event::payload::Event;
use crate::gate::event::verdict::{Effect, Opinion};
use crate::hermes::python_json;
use crate::sys::process::Finished;

/// Claude Code's cap on each text of a reply.
const MAX_CHARS: usize = 10_000;
/// How much of a failed hook's stderr is quoted.
const STDERR_CHARS: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    additional_context: Option<String>,
    updated_input: Option<serde_json::Map<String, Value>>,
    updated_tool_output: Option<Value>,
    decision: Option<PermissionDecision>,
}

/// The answer to a PermissionRequest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PermissionDecision {
    behavior: Option<String>,
    message: Option<String>,
}

/// What a finished hook meant. An error is a crash, or output that means nothing.
pub fn interpret(event: Event, program: &Program, finished: &Finished) -> Result<Opinion, String> {
    let mut opinion = meaning(event, program, finished)?;
    // Some hooks give their reason only as a message to the user.
    let note = opinion.said.iter().find(|(effect, _)| *effect == Effect::Note).cloned();
    for (effect, reason) in &mut opinion.said {
        if let (Effect::Deny | Effect::Ask, "", Some((_, note))) = (effect, reason.as_str(), &note)
        {
            reason.clone_from(note);
        }
    }
    if program.in_background {
        // The moment has passed, so an objection is only something to know.
        opinion.rewrite = None;
        for (effect, _) in &mut opinion.said {
            if matches!(effect, Effect::Deny | Effect::Ask) {
                *effect = Effect::Advise;
            }
        }
    }
    Ok(opinion)
}

fn meaning(event: Event, program: &Program, finished: &Finished) -> Result<Opinion, String> {
    let stderr = clean(&String::from_utf8_lossy(&finished.stderr));
    let stdout = String::from_utf8_lossy(&finished.stdout);
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    if program.post.is_some() && !finished.status.success() {
        return Err(format!("got no answer: {stderr}"));
    }
    let text_is_context =
        matches!(event, Event::UserPromptSubmit | Event::SessionStart) && finished.status.success();
    // Context may start with a brace too, as `{draft} ...` does.
    let is_reply = stdout.strip_prefix('{').is_some_and(|rest| {
        !text_is_context || (rest.ends_with('}') && rest.trim_start().starts_with(['"', '\'', '}']))
    });
    let mut opinion = match stdout {
        "" => Ok(Opinion::default()),
        _ if finished.overflowed => Err("printed more than the cap on output".to_owned()),
        _ if is_reply => python_json::parse(stdout.as_bytes())
            .and_then(serde_json::from_value)
            .map_err(|error| format!("printed an invalid reply: {error}"))
            .and_then(|reply| opinion_in(event, reply)),
        _ if text_is_context && !stdout.contains(['\0', '\u{fffd}']) => {
            Ok(Opinion { said: vec![(Effect::Advise, clean(stdout))], ..Opinion::default() })
        }
        _ if program.ignores_text => Ok(Opinion::default()),
        _ => Err("printed text that is not a JSON reply".to_owned()),
    };
    match finished.status.code() {
        Some(0) => {
            if let (Ok(opinion), true) =
                (&mut opinion, program.stderr_is_context && !stderr.is_empty())
            {
                opinion.said.push((Effect::Advise, stderr));
            }
            opinion
        }
        Some(2) => {
            let mut opinion = opinion.unwrap_or_default();
            opinion.said.retain(|(effect, reason)| *effect != Effect::Deny || !reason.is_empty());
            if opinion.said.iter().all(|(effect, _)| *effect != Effect::Deny) {
                use Event::*;
                let blocks = !matches!(
                    event,
                    SessionStart | SessionEnd | SubagentStart | Notification | PermissionRequest
                );
                opinion.said.push((if blocks { Effect::Deny } else { Effect::Note }, stderr));
            }
            Ok(opinion)
        }
        _ => opinion.ok().filter(|opinion| *opinion != Opinion::default()).ok_or_else(|| {
            let last_words = stderr.lines().last().unwrap_or("nothing on stderr");
            let last_words: String = last_words.chars().take(STDERR_CHARS).collect();
            format!("crashed with {}: {last_words}", finished.status)
        }),
    }
}

fn opinion_in(event: Event, reply: Reply) -> Result<Opinion, String> {
    let specific = reply.hook_specific_output.unwrap_or_default();
    let is_heeded =
        !matches!(event, Event::SessionEnd | Event::SubagentStart | Event::Notification);
    let halts = reply.r#continue == Some(false) && is_heeded && event != Event::PreCompact;
    let permission = match (event, specific.decision) {
        (Event::PreToolUse, _) => {
            (specific.permission_decision, specific.permission_decision_reason)
        }
        (Event::PermissionRequest, Some(decision)) => (decision.behavior, decision.message),
        _ => (None, None),
    };
    let mut said = Vec::new();
    for (word, reason) in [permission, (reply.decision.filter(|_| is_heeded), reply.reason)] {
        match word.as_deref() {
            None | Some("allow" | "approve") => {}
            // As in Claude Code, the start of a session cannot be blocked.
            Some("deny" | "block") if event == Event::SessionStart => {
                said.push((Effect::Note, reason))
            }
            Some("deny" | "block") => said.push((Effect::Deny, reason)),
            // Nothing in Hermes can resume a deferred call, so a person decides now.
            Some("ask" | "defer") if event == Event::PreToolUse => said.push((Effect::Ask, reason)),
            Some(_) => return Err("printed a decision that Claude Code does not have".to_owned()),
        }
    }
    if halts && event.ends_turn() {
        said.push((Effect::Note, reply.stop_reason));
    } else if halts && matches!(event, Event::UserPromptSubmit | Event::SessionStart) {
        said.push((Effect::Deny, reply.stop_reason));
    } else if halts {
        let reason = reply.stop_reason.unwrap_or_default();
        said.push((Effect::Deny, Some(format!("Stop working and tell the user. {reason}"))));
    }
    let texts =
        [(Effect::Advise, specific.additional_context), (Effect::Note, reply.system_message)];
    said.extend(
        texts.into_iter().filter(|(_, text)| text.as_ref().is_some_and(|t| !t.trim().is_empty())),
    );
    let rewrite = match event {
        Event::PreToolUse => specific.updated_input.map(Value::Object),
        Event::PostToolUse => specific.updated_tool_output,
        _ => None,
    };
    let said = said.into_iter().map(|(effect, text)| (effect, clean(&text.unwrap_or_default())));
    Ok(Opinion { said: said.collect(), rewrite, halts })
}

/// Text without terminal colours or control characters, within the cap.
fn clean(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let rest =
        pieces.map(|piece| piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |p| p.1));
    let chars = std::iter::once(first).chain(rest).flat_map(str::chars);
    let kept = chars.filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).take(MAX_CHARS);
    kept.collect::<String>().trim().to_owned()
}
