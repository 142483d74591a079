//! A verdict in the words of Hermes's hook protocol.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use crate::gate::event::payload::{Event, Request};
use crate::gate::event::verdict::{Decision, Effect, Verdict, Voice};
use crate::hermes::hooks::reply::Reply;
use crate::hermes::toolmap;

/// How often Stop gates may continue one turn, as in Claude Code. Hermes's own bound may be lower.
const MAX_CONTINUATIONS: u64 = 8;
/// How much of a call is quoted in a message.
const QUOTED_CHARS: usize = 4000;

/// What the receiver of an answer can do beyond blocking a call.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ability {
    Ask,
    Modify,
    /// Keep a prompt from the model. Only our plugin can.
    #[value(skip)]
    Withhold,
}

pub fn render(request: &Request, verdict: &Verdict, can: &[Ability]) -> Value {
    let objections = lines(verdict, &[Effect::Deny, Effect::Advise]);
    let is_denied = verdict.decision() == Decision::Deny;
    let must_stop = verdict.halts || request.details.attempt() >= MAX_CONTINUATIONS;
    let reply = match request.events.last() {
        Some(Event::PreToolUse) => return before_tool(request, verdict, can).into(),
        Some(Event::Stop) if must_stop || objections.is_empty() => Reply::default(),
        Some(Event::Stop) => Reply::keep_going(objections),
        Some(Event::PermissionRequest) if is_denied => Reply::block(objections),
        Some(Event::PreCompact) if is_denied => Reply::skip_compression(objections),
        Some(Event::UserPromptSubmit) if is_denied && can.contains(&Ability::Withhold) => {
            Reply::block(lines(verdict, &[Effect::Deny]))
        }
        // A shell hook cannot take a prompt back, so the model is told not to act on it.
        Some(Event::UserPromptSubmit) if is_denied => {
            let lead = "A gate rejected this prompt. Do not act on it; tell the user why:";
            Reply::default().with_context(format!("{lead}\n{objections}"))
        }
        _ => Reply::default().with_context(objections),
    };
    match &verdict.rewrite {
        Some(Value::String(text)) => reply.with_result(text.clone()).into(),
        Some(result) => reply.with_result(result.to_string()).into(),
        None => reply.into(),
    }
}

fn before_tool(request: &Request, verdict: &Verdict, can: &[Ability]) -> Reply {
    let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
    let mut reply = match verdict.decision() {
        Decision::Deny => return Reply::block(lines(verdict, &[Effect::Deny, Effect::Advise])),
        Decision::Ask => {
            let question = [lines(verdict, &[Effect::Ask]), quoted(&request.tool, args)].join("\n");
            Reply::ask(question, rule_key(verdict, args))
        }
        Decision::Allow => Reply::default(),
    };
    let mut obstacles = Vec::new();
    if let Some(args) = &verdict.rewrite {
        reply = reply.with_args(args.clone());
        if !can.contains(&Ability::Modify) {
            obstacles.push(format!(
                "{}\nThis Hermes cannot apply the rewrite, so the call was blocked. Make this call \
                 instead:\n{}",
                lines(verdict, &[Effect::Modify]),
                quoted(&request.tool, args)
            ));
        }
    }
    if verdict.decision() == Decision::Ask && !can.contains(&Ability::Ask) {
        obstacles.push(format!(
            "{}\nThis needs the user's approval, and this Hermes cannot ask for it, so the call was \
             blocked. Ask the user to do it.",
            lines(verdict, &[Effect::Ask])
        ));
    }
    if !obstacles.is_empty() {
        reply = reply.or_block(obstacles.join("\n"));
    }
    reply.with_context(lines(verdict, &[Effect::Advise]))
}

fn lines(verdict: &Verdict, effects: &[Effect]) -> String {
    let findings = effects.iter().flat_map(|effect| verdict.with(*effect));
    Vec::from_iter(findings.map(|found| format!("[{}] {}", found.gate, found.reason))).join("\n")
}

/// The call, as the user is shown it.
pub fn quoted(tool: &str, args: &Value) -> String {
    let text = match (toolmap::command(tool, args), toolmap::own_folder(tool, args)) {
        (Some(command), None) => format!("$ {command}"),
        (Some(command), Some(folder)) => format!("{folder}$ {command}"),
        _ => format!("{tool} {args}"),
    };
    // A control character could redraw the prompt that the person reads.
    let shown =
        text.chars().map(|c| if c.is_control() && c != '\n' && c != '\t' { '\u{fffd}' } else { c });
    let mut shown: String = shown.take(QUOTED_CHARS).collect();
    if let Some(hidden @ 1..) = text.chars().count().checked_sub(QUOTED_CHARS) {
        shown += &format!("\n... and {hidden} more characters");
    }
    shown
}

/// What an answer of "always" is remembered for: these gates or permission rules, or for a
/// command gate this very call.
fn rule_key(verdict: &Verdict, args: &Value) -> String {
    let mut gates = Vec::from_iter(verdict.with(Effect::Ask).map(|finding| match finding.voice {
        Voice::Permissions => format!("{}:{:x}", finding.gate, xxh3_128(finding.reason.as_bytes())),
        _ => finding.gate.clone(),
    }));
    gates.sort_unstable();
    gates.dedup();
    let key = format!("hermes-sidecar:{}", gates.join("+"));
    match verdict.with(Effect::Ask).any(|finding| finding.voice == Voice::Command) {
        true => format!("{key}:{:032x}", xxh3_128(args.to_string().as_bytes())),
        false => key,
    }
}
