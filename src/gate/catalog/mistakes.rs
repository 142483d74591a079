//! Why a gate that loads would still never fire.

use crate::gate::claude;
use crate::gate::event::input;
use crate::gate::event::payload::Event;
use crate::gate::manifest::matcher::meant_tool;
use crate::gate::manifest::{Gate, GateKind};
use crate::gate::text::spelling;
use crate::hermes::toolmap::names;

/// What is wrong with the gate, as it is written or on this machine.
pub fn mistakes(gate: &Gate) -> Vec<String> {
    let GateKind::Command(program) = &gate.kind else { return slips(gate) };
    let missing = claude::missing_program(program).map(|file| format!("{file} does not exist"));
    missing.into_iter().chain(slips(gate)).collect()
}

/// What is wrong with the gate as it is written.
pub fn slips(gate: &Gate) -> Vec<String> {
    let mut found = Vec::new();
    let filtered = gate.filter.as_ref().map(|filter| filter.tool.as_str());
    if let Some((name, tool)) = filtered.and_then(|name| Some((name, meant_tool(name)?))) {
        found.push(format!("`{name}` in its `if` matches no tool; write `{tool}`"));
    }
    let lists = gate.when.phrases().filter(|phrase| phrase.contains(", "));
    found.extend(lists.map(|it| format!("`{it}` is one command; give several as a list")));
    if let Some((name, tool)) = gate.matcher.near_miss().filter(|_| gate.event.has_tool()) {
        found.push(format!("the matcher `{name}` matches no tool; write `{tool}`"));
    }
    let tools = tools(gate).filter(|tools| !tools.is_empty());
    if gate.when.reads_shell() && tools.as_ref().is_some_and(|tools| !tools.contains(&"Bash")) {
        found.push("its `when` is about a shell command, and its matcher leaves out Bash".into());
    }
    let absent = gate.when.field_paths().filter_map(|path| absent_field(path, gate.event, &tools));
    found.extend(absent);
    found
}

/// What the gate waits for that Hermes, or this machine, does not have.
pub fn unmet_needs(gate: &Gate) -> Vec<String> {
    let mut found = Vec::new();
    if gate.matcher.near_miss().is_none() && tools(gate).is_some_and(|tools| tools.is_empty()) {
        found.push("its matcher names only tools that Hermes does not have".to_owned());
    }
    let texts = input::matched_texts(gate.event);
    if !texts.is_empty() && !texts.iter().any(|text| gate.matcher.selects(text, "")) {
        found.push(format!("its matcher takes none of {}", texts.join(", ")));
    }
    let gone = gate.project.iter().filter(|project| !project.exists());
    found.extend(gone.map(|project| format!("its project {} does not exist", project.display())));
    let gone = gate.when.within().filter(|folder| !folder.exists());
    found.extend(gone.map(|folder| format!("its folder {} does not exist", folder.display())));
    found
}

/// The tools whose calls the gate sees, if they are known to be Claude's alone.
fn tools(gate: &Gate) -> Option<Vec<&'static str>> {
    gate.matcher.claude_tools().filter(|_| gate.event.has_tool())
}

fn absent_field(path: &str, event: Event, tools: &Option<Vec<&str>>) -> Option<String> {
    let mut keys = path.split('.');
    let (key, inner) = (keys.next()?, keys.next());
    let known = input::keys(event);
    if !known.iter().any(|name| name == key) {
        let meant = spelling::meant(key, known.iter().map(String::as_str));
        let hint = meant
            .map_or_else(|| format!("it has {}", known.join(", ")), |key| format!("write `{key}`"));
        return Some(format!("the input of {event:?} has no `{key}`; {hint}"));
    }
    let (inner, tools) = (inner.filter(|_| key == "tool_input")?, tools.as_ref()?);
    // Grep's `-C` is no name that a rule can have, so the list of fields lacks it.
    let is_known = inner.starts_with('-') || tools.iter().any(|tool| names::has_field(tool, inner));
    let hint = "gates see Claude Code's names, such as `file_path`";
    (!is_known).then(|| format!("{} has no `{path}`; {hint}", tools.join(" or ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::text::json;

    fn remarks(keys: &str) -> String {
        let text = format!(r#"{{"name": "g", "decision": "deny", "message": "m", {keys}}}"#);
        let gate: Gate = json::parse(&text).unwrap();
        [mistakes(&gate), unmet_needs(&gate)].concat().join("\n")
    }

    #[test]
    fn a_gate_that_can_never_fire_is_named() {
        for (keys, remark) in [
            (r#""matcher": "Bsah""#, "`Bsah` matches no tool; write `Bash`"),
            (r#""matcher": "Edit|Wirte""#, "write `Write`"),
            (r#""matcher": "NotebookEdit""#, "only tools that Hermes does not have"),
            (r#""matcher": "^Shell.*""#, "only tools that Hermes does not have"),
            (
                r#""matcher": "Write", "when": {"fields": {"tool_input.path": "a"}}"#,
                "Write has no `tool_input.path`; gates see",
            ),
            (r#""when": {"fields": {"toolinput.command": "a"}}"#, "write `tool_input`"),
            (r#""when": {"fields": {"tool_response.stdout": "a"}}"#, "PreToolUse has no `tool_r"),
            (r#""matcher": "Write", "when": {"runs": "rm"}"#, "leaves out Bash"),
            (r#""event": "Notification", "matcher": "idle_prompt""#, "none of permission_prompt"),
            (r#""if": "bash(git push:*)""#, "`bash` in its `if` matches no tool; write `Bash`"),
            (r#""when": {"runs": "git push, git commit"}"#, "give several as a list"),
            (r#""when": {"within": "/nonexistent"}"#, "/nonexistent does not exist"),
            (r#""project": "/nonexistent""#, "/nonexistent does not exist"),
        ] {
            assert!(remarks(keys).contains(remark), "{keys}: {}", remarks(keys));
        }
    }

    #[test]
    fn a_gate_that_can_fire_is_not() {
        for keys in [
            r#""matcher": "Task|MultiEdit|reads""#,
            r#""matcher": "Write|Bash", "when": {"fields": {"tool_input.command": "a"}}"#,
            r#""matcher": "Write|my_tool", "when": {"fields": {"tool_input.path": "a"}}"#,
            r#""when": {"fields": {"tool_input.anything": "a", "agent_type": "."}}"#,
            r#""event": "Stop", "matcher": "Bsah", "when": {"fields": {"stop_hook_active": "f"}}"#,
            r#""event": "SessionStart", "matcher": "startup|clear""#,
        ] {
            assert_eq!(remarks(keys), "", "{keys}");
        }
    }
}
