//! The rule files of the hookify plugin, `.claude/hookify.NAME.local.md`, as rules of ours.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Hook, Part, file_name};
use crate::gate::text::json;
use crate::hermes::toolmap::names;

/// What stands for a prompt among the tools that a rule is tried on.
const PROMPT: &str = "";

type Keys<'a> = BTreeMap<&'a str, &'a str>;

pub fn files(folder: &Path) -> Vec<PathBuf> {
    super::files_in(folder, "hookify.*.local.md")
}

/// Adds the rules in a `.claude` folder, and lists those that no gate can express.
pub fn add(part: &mut Part, folder: &Path, project: Option<&str>) {
    for file in files(folder) {
        let read = json::read_bytes(&file).and_then(|bytes| {
            hooks(&json::decode(&bytes).map_err(|_| "it is not UTF-8")?, project)
        });
        match read {
            Ok(hooks) => part.hooks.extend(hooks),
            Err(reason) => part.leave_out(file_name(&file), reason),
        }
    }
}

/// A gate for each tool that has the rule's fields, since their names differ from tool to tool.
fn hooks(text: &str, project: Option<&str>) -> Result<Vec<Hook>, String> {
    let parts = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let (front, message) = parts.ok_or("it does not start with front matter")?;
    let (rule, mut conditions) = front_matter(front);
    let get = |key: &str, default| rule.get(key).copied().unwrap_or(default);
    if get("enabled", "true").eq_ignore_ascii_case("false") {
        return Err("it is not enabled".to_owned());
    }
    let (name, event) = (get("name", "unnamed"), get("event", "all"));
    if let (true, Some(&pattern)) = (conditions.is_empty(), rule.get("pattern")) {
        let usual = match event {
            "bash" => "command",
            "prompt" => "prompt",
            _ => "content",
        };
        conditions.push(Keys::from([("field", get("field", usual)), ("pattern", pattern)]));
    }
    let mut tools = match event {
        _ if conditions.is_empty() => return Err("it has no pattern or condition".to_owned()),
        "bash" => vec!["Bash"],
        "file" => vec!["Write", "Edit"],
        "prompt" => vec![PROMPT],
        "all" => names::claude_tools().chain([PROMPT]).collect(),
        _ => Vec::new(),
    };
    let wanted = get("tool_matcher", "*");
    tools.retain(|tool| wanted == "*" || wanted.split('|').any(|name| name == *tool));
    let mut hooks = Vec::new();
    for tool in tools {
        let Some(when) = when(tool, &conditions)? else { continue };
        let gate = json!({
            "project": project,
            "matcher": Some(tool).filter(|tool| *tool != PROMPT),
            "when": when,
            "decision": if get("action", "warn") == "block" { "deny" } else { "advise" },
            "message": Some(message.trim()).filter(|text| !text.is_empty()).unwrap_or(name),
        });
        hooks.push(Hook {
            name: format!("hookify {name}"),
            event: json!(if tool == PROMPT { "UserPromptSubmit" } else { "PreToolUse" }),
            hosts: Value::Null,
            gate: Ok(gate.as_object().cloned().unwrap_or_default()),
        });
    }
    if hooks.is_empty() {
        return Err("only the hookify plugin itself can read its event or its fields".to_owned());
    }
    Ok(hooks)
}

/// The conditions for one tool; `None` if it lacks one of their fields.
fn when(tool: &str, conditions: &[Keys]) -> Result<Option<Value>, String> {
    let (mut fields, mut not_fields) = (Map::new(), BTreeMap::<_, Vec<_>>::new());
    for condition in conditions {
        let get = |key: &str, default| condition.get(key).copied().unwrap_or(default);
        let path = match (tool, get("field", "")) {
            (PROMPT, "prompt" | "user_prompt") => "prompt".to_owned(),
            ("Write", "new_text" | "new_string") => "tool_input.content".to_owned(),
            ("Edit", "new_text" | "content") => "tool_input.new_string".to_owned(),
            ("Edit", "old_text") => "tool_input.old_string".to_owned(),
            (_, field) if names::has_field(tool, field) => format!("tool_input.{field}"),
            _ => return Ok(None),
        };
        let literal = regex::escape(get("pattern", ""));
        let expression = match get("operator", "regex_match") {
            "regex_match" => format!("(?i){}", get("pattern", "")),
            "contains" => literal,
            "equals" => format!("^{literal}$"),
            "starts_with" => format!("^{literal}"),
            "ends_with" => format!("{literal}$"),
            "not_contains" => {
                not_fields.entry(path).or_default().push(literal);
                continue;
            }
            other => return Err(format!("hookify has no operator `{other}`")),
        };
        if fields.insert(path, expression.into()).is_some() {
            return Err("a gate cannot have two patterns for one field".to_owned());
        }
    }
    let not_fields = not_fields.into_iter().map(|(path, texts)| (path, texts.join("|").into()));
    Ok(Some(json!({"fields": fields, "not_fields": Map::from_iter(not_fields)})))
}

/// The keys of the rule and of each condition. hookify does not read them as YAML: quotes are
/// dropped, and a backslash stays what it is.
fn front_matter(text: &str) -> (Keys<'_>, Vec<Keys<'_>>) {
    fn pair(text: &str) -> Option<(&str, &str)> {
        let (key, value) = text.split_once(':')?;
        Some((key.trim(), value.trim().trim_matches('"').trim_matches('\'')))
    }
    let (mut rule, mut conditions) = (Keys::new(), Vec::<Keys>::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        match (line.trim_start().strip_prefix('-'), conditions.last_mut()) {
            (Some(item), _) => conditions.push(item.split(',').filter_map(pair).collect()),
            (None, Some(condition)) if line.starts_with([' ', '\t']) => {
                condition.extend(pair(line))
            }
            (None, _) => rule.extend(pair(line)),
        }
    }
    (rule, conditions)
}

/// The gates of a rule file with this text, for the fuzz target.
#[cfg(any(test, feature = "fuzzing"))]
pub fn count_gates(text: &str) -> usize {
    hooks(text, None).map_or(0, |hooks| hooks.len())
}
