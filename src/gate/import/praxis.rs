//! Hooks from a checkout of praxis, which lists them in `hooks/manifest.json`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Hook;
use crate::gate::text::json::read_file;

const MANIFEST: &str = "hooks/manifest.json";

#[derive(Deserialize)]
struct Manifest {
    hooks: Vec<Value>,
}

/// The checkout that `path` is, or whose manifest it is.
pub fn checkout(path: &Path) -> Option<PathBuf> {
    let root = if path.ends_with(MANIFEST) { path.ancestors().nth(2)? } else { path };
    root.join(MANIFEST).is_file().then(|| root.into())
}

pub fn hooks(root: &Path) -> Result<Vec<Hook>, String> {
    let manifest: Manifest = read_file(&root.join(MANIFEST))?;
    let hook = |entry: &Value| Hook {
        name: entry["name"].as_str().unwrap_or("unnamed").to_owned(),
        event: entry["event"].clone(),
        hosts: entry["hosts"].clone(),
        gate: gate(root, entry),
    };
    Ok(manifest.hooks.iter().map(hook).collect())
}

fn gate(root: &Path, entry: &Value) -> Result<Map<String, Value>, String> {
    let mut script = root.join("hooks");
    for (key, default) in [("role", None), ("name", None), ("body", Some("impl.py"))] {
        let name =
            entry[key].as_str().or(default).filter(|name| !name.contains('/') && *name != "..");
        script.push(name.ok_or_else(|| format!("its `{key}` is missing or is not a plain name"))?);
    }
    let about = script.metadata().map_err(|_| format!("{} does not exist", script.display()))?;
    let interpreter = match script.extension().is_some_and(|extension| extension == "py") {
        true => Some("python3"),
        false => (about.permissions().mode() & 0o100 == 0).then_some("bash"),
    };
    let mut words = interpreter.map(Value::from).into_iter().chain([json!(script)]);
    let command = words.next();
    let args = Vec::from_iter(words.chain(entry["args"].as_array().into_iter().flatten().cloned()));
    // A praxis matcher covers the whole name, and Claude Code's any part of it.
    let matcher = entry["matcher"].as_str().map(|matcher| {
        let is_list = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|".contains(c));
        if is_list || matcher == "*" { matcher.to_owned() } else { format!("^(?:{matcher})$") }
    });
    let gate = json!({
        "matcher": matcher,
        "command": command,
        "args": args,
        "env": {"CLAUDE_PLUGIN_ROOT": root},
        "timeout": entry["timeout"],
        // On Stop, context would send the agent back to work, which a mere remark must not.
        "stderr_is_context": entry["event"] != "Stop" && entry["event"] != "SubagentStop",
    });
    Ok(gate.as_object().cloned().unwrap_or_default())
}
