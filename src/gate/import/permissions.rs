//! The `permissions` of a settings file.

use std::path::Path;

use serde_json::{Value, json};

use super::{Hook, Part};
use crate::gate::permission::Rule;

/// Makes a gate of `deny` and one of `ask`, and lists the rest. `/path` patterns start at `root`.
pub fn add(part: &mut Part, file: &Path, document: &Value, root: &Path) -> Result<(), String> {
    let misshapen = |what: &str| format!("{}: {what}", file.display());
    let permissions = match &document["permissions"] {
        Value::Null => return Ok(()),
        other => other.as_object().ok_or_else(|| misshapen("`permissions` is not an object"))?,
    };
    for (key, value) in permissions {
        let place = format!("permissions.{key}");
        match (key.as_str(), value) {
            (_, Value::Null) => {}
            (_, Value::Array(list)) if list.is_empty() => {}
            ("deny" | "ask", Value::Array(list)) => add_list(part, key, list, root),
            ("deny" | "ask", _) => return Err(misshapen(&format!("`{place}` is not a list"))),
            ("allow", _) => part.leave_out(place, "a gate never skips Hermes's own approvals"),
            _ => part.leave_out(place, "only `deny` and `ask` become gates"),
        }
    }
    Ok(())
}

fn add_list(part: &mut Part, decision: &str, list: &[Value], root: &Path) {
    let mut rules = Vec::new();
    for entry in list {
        let text = entry.as_str().ok_or_else(|| format!("`{entry}` is not a string"));
        match text.and_then(|text| Rule::try_from(text.to_owned())) {
            Ok(rule) => rules.push(rule.text),
            Err(reason) => part.leave_out(format!("a rule of permissions.{decision}"), reason),
        }
    }
    if rules.is_empty() {
        return;
    }
    // A call that cannot be checked against the rules must not pass as if it had been.
    let gate = json!({
        "decision": decision,
        "rules": rules,
        "root": root.to_string_lossy(),
        "on_error": "deny",
    });
    part.hooks.push(Hook {
        name: decision.to_owned(),
        event: json!("PreToolUse"),
        hosts: Value::Null,
        gate: Ok(gate.as_object().cloned().unwrap_or_default()),
    });
}
