//! A verdict in the words of Hermes's hook protocol.

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::payload::{Event, Request};
use super::verdict::{Decision, Effect, Verdict};

/// How often Stop gates may continue one turn, as in Claude Code. Hermes's own bound may be lower.
const MAX_CONTINUATIONS: u64 = 8;
/// How much of a call is quoted in a message.
const QUOTED_CHARS: usize = 4000;

/// What the receiver of an answer can do beyond blocking a call.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Ability {
    Ask,
    Modify,
}

pub fn render(request: &Request, verdict: &Verdict, can: &[Ability]) -> Value {
    let objections = lines(verdict, &[Effect::Deny, Effect::Advise]);
    let mut answer = json!({});
    match request.events.last() {
        Some(Event::PreToolUse) => return before_tool(request, verdict, can),
        Some(Event::Stop) if verdict.halts || request.attempt() >= MAX_CONTINUATIONS => {}
        Some(Event::Stop) if !objections.is_empty() => {
            answer = json!({"action": "continue", "message": objections});
        }
        // Hermes cannot take a prompt back, so the model is told not to act on it.
        Some(Event::UserPromptSubmit) if verdict.decision() == Decision::Deny => {
            let lead = "A gate rejected this prompt. Do not act on it; tell the user why:";
            answer["context"] = format!("{lead}\n{objections}").into();
        }
        _ if !objections.is_empty() => answer["context"] = objections.into(),
        _ => {}
    }
    if let Some(result) = &verdict.rewrite {
        answer["result"] = result.as_str().map_or_else(|| result.to_string(), str::to_owned).into();
    }
    answer
}

fn before_tool(request: &Request, verdict: &Verdict, can: &[Ability]) -> Value {
    let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
    let mut answer = match (verdict.decision(), &verdict.rewrite) {
        (Decision::Deny, _) => {
            return json!({"action": "block", "message": lines(verdict, &[Effect::Deny, Effect::Advise])});
        }
        (Decision::Ask, _) => json!({
            "action": "approve",
            // Hermes shows the person this message, and not the arguments.
            "message": format!("{}\n{}", lines(verdict, &[Effect::Ask]), quoted(&request.tool, args)),
            "rule_key": rule_key(verdict, args),
        }),
        (Decision::Allow, Some(_)) => json!({"action": "modify"}),
        (Decision::Allow, None) => json!({}),
    };
    let mut obstacles = Vec::new();
    if let Some(args) = &verdict.rewrite {
        answer["args"] = args.clone();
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
    // A Hermes that does not know the `action` ignores it and would run the call. It obeys these.
    if !obstacles.is_empty() {
        answer["decision"] = "block".into();
        answer["reason"] = obstacles.join("\n").into();
    }
    if verdict.with(Effect::Advise).next().is_some() {
        answer["context"] = lines(verdict, &[Effect::Advise]).into();
    }
    answer
}

fn lines(verdict: &Verdict, effects: &[Effect]) -> String {
    let findings = effects.iter().flat_map(|effect| verdict.with(*effect));
    Vec::from_iter(findings.map(|found| format!("[{}] {}", found.gate, found.reason))).join("\n")
}

fn quoted(tool: &str, args: &Value) -> String {
    let text = match (args["command"].as_str(), args["workdir"].as_str()) {
        (Some(command), None) if tool == "terminal" => format!("$ {command}"),
        (Some(command), Some(folder)) if tool == "terminal" => format!("{folder}$ {command}"),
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

/// What an answer of "always" is remembered for: these gates, or for a command gate this very call.
fn rule_key(verdict: &Verdict, args: &Value) -> String {
    let mut gates = Vec::from_iter(verdict.with(Effect::Ask).map(|finding| finding.gate.as_str()));
    gates.sort_unstable();
    gates.dedup();
    let key = format!("hermes-sidecar:{}", gates.join("+"));
    match verdict.with(Effect::Ask).any(|finding| finding.by_command) {
        true => format!("{key}:{:032x}", xxh3_128(args.to_string().as_bytes())),
        false => key,
    }
}
