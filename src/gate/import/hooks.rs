//! The `hooks` of a settings file or a plugin.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{Hook, Part};
use crate::gate::claude;
use crate::gate::text::wildcard;

/// Words of a command that say nothing about which hook it is.
const LAUNCHERS: &str = "sh bash zsh env python python3 node npx bunx bun deno uv uvx run exec";
/// The keys of a hook that go into its gate.
const READ_KEYS: &str =
    "type command args shell url headers allowedEnvVars timeout if async asyncRewake matcher hosts";

/// What holds for all the hooks of a source.
#[derive(Clone, Default)]
pub struct Shared {
    pub env: Map<String, Value>,
    /// Whether the settings have `disableAllHooks`.
    pub disabled: bool,
    /// The project whose settings they come with.
    pub project: Option<String>,
    /// The patterns of `allowedHttpHookUrls`, if the settings have that.
    pub allowed_urls: Option<Vec<String>>,
    /// The same for `httpHookAllowedEnvVars`.
    pub allowed_variables: Option<Vec<String>>,
}

pub fn add(part: &mut Part, file: &Path, document: &Value, shared: &Shared) -> Result<(), String> {
    let misshapen = |what: &str| format!("{}: {what}", file.display());
    if document["gates"].is_array() {
        return Err(misshapen("this is a manifest already; copy it into sidecar/gates/"));
    }
    let events = match &document["hooks"] {
        Value::Null if document.is_object() => return Ok(()),
        Value::Object(events) => events,
        _ => return Err(misshapen("expected an object whose `hooks` maps events to lists")),
    };
    for (event, groups) in events {
        let not_a_list = || misshapen(&format!("`hooks.{event}` is not a list"));
        for group in groups.as_array().ok_or_else(not_a_list)? {
            for handler in group["hooks"].as_array().map_or(std::slice::from_ref(group), |all| all)
            {
                let mut hosts = [handler, group, document].into_iter().map(|level| &level["hosts"]);
                let (name, gate) = (name_of(handler), gate(event, group, handler, shared));
                if gate.is_ok() && handler["asyncRewake"] == true {
                    let limit =
                        "cannot wake Hermes; what it says waits for the next call or prompt";
                    part.notes.push(format!("{name} ({event}) {limit}"));
                }
                let unused =
                    gate.as_ref().map(|gate| unused_keys(handler, gate)).unwrap_or_default();
                if !unused.is_empty() {
                    part.notes.push(format!("{name} ({event}): gates have no use for {unused}"));
                }
                let hosts = hosts.find(|hosts| !hosts.is_null()).cloned().unwrap_or_default();
                part.hooks.push(Hook { name, event: json!(event), hosts, gate });
            }
        }
    }
    Ok(())
}

fn unused_keys(handler: &Value, gate: &Map<String, Value>) -> String {
    let keys = handler.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let is_used = |key: &&str| match *key {
        "onFailure" => handler[*key] != "block" || !gate["on_error"].is_null(),
        _ => READ_KEYS.split(' ').any(|read| read == *key),
    };
    Vec::from_iter(keys.filter(|key| !is_used(key))).join(", ")
}

fn gate(
    event: &str,
    group: &Value,
    handler: &Value,
    shared: &Shared,
) -> Result<Map<String, Value>, String> {
    let kind = handler["type"].as_str().unwrap_or("command");
    let target = if kind == "http" { "url" } else { "command" };
    if shared.disabled {
        return Err("the settings have `disableAllHooks`".to_owned());
    } else if !matches!(kind, "command" | "http") {
        return Err(format!(
            "it is of type `{kind}`, and only `command` and `http` hooks can run here"
        ));
    } else if handler[target].as_str().is_none_or(|text| text.trim().is_empty()) {
        return Err(format!("it has no `{target}`"));
    } else if handler["shell"] == "powershell" {
        return Err("it runs in PowerShell".to_owned());
    } else if handler.to_string().contains("${user_config.") {
        return Err("it needs options of its plugin that only Claude Code has".to_owned());
    }
    let is_async = handler["async"] == true || handler["asyncRewake"] == true;
    // On these events a block sends the agent back to work, which cannot mend a broken hook.
    let can_fail_closed = !is_async && !matches!(event, "Stop" | "SubagentStop");
    let default_timeout = match event {
        _ if is_async => 600,
        "UserPromptSubmit" => 30,
        "SessionEnd" => 10,
        _ => 600,
    };
    let given_timeout = Some(handler["timeout"].clone()).filter(|given| !given.is_null());
    let headers = (kind == "http").then(|| headers(handler, shared)).transpose()?;
    let gate = json!({
        "matcher": group["matcher"],
        "if": handler["if"],
        target: handler[target],
        "args": handler["args"],
        "timeout": given_timeout.unwrap_or(json!(default_timeout)),
        "async": is_async.then_some(true),
        "on_error": (handler["onFailure"] == "block" && can_fail_closed).then_some("deny"),
        "ignore_text": true,
        "env": Some(&shared.env).filter(|env| !env.is_empty()),
    });
    let mut gate = gate.as_object().cloned().unwrap_or_default();
    gate.extend(headers.filter(|all| !all.is_empty()).map(|all| ("headers".into(), all.into())));
    gate.extend(
        shared
            .project
            .iter()
            .flat_map(|root| ["project", "cwd"].map(|key| (key.into(), json!(root)))),
    );
    Ok(gate)
}

/// An `http` hook's headers. As in Claude Code, a variable that it may not read is empty.
fn headers(handler: &Value, shared: &Shared) -> Result<Map<String, Value>, String> {
    let url = handler["url"].as_str().unwrap_or_default();
    if shared
        .allowed_urls
        .as_ref()
        .is_some_and(|all| !all.iter().any(|one| wildcard::fits(one, url)))
    {
        return Err("`allowedHttpHookUrls` does not list its URL".to_owned());
    }
    let reference = |name: &str| {
        let is_allowed =
            handler["allowedEnvVars"].as_array().is_some_and(|all| all.contains(&json!(name)))
                && shared
                    .allowed_variables
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|one| one == name));
        if is_allowed { format!("${{{name}}}") } else { String::new() }
    };
    let header = |(name, value): (&String, &Value)| {
        let value = value.as_str().ok_or_else(|| format!("its header `{name}` is not a string"))?;
        Ok((name.clone(), claude::with_variables(value, reference).into()))
    };
    handler["headers"].as_object().into_iter().flatten().map(header).collect()
}

/// A name for a hook, from the script or program that it runs.
fn name_of(handler: &Value) -> String {
    let Some(command) = handler["command"].as_str() else {
        return format!("{} hook", handler["type"].as_str().unwrap_or("unnamed"));
    };
    let mut words = match handler["args"].as_array() {
        Some(args) => std::iter::once(command)
            .chain(args.iter().filter_map(Value::as_str))
            .map(String::from)
            .collect(),
        None => shlex::split(command).unwrap_or_default(),
    };
    words.retain(|word| !word.starts_with('-') && !word.contains(['=', '\n']));
    let mut stems = words.iter().filter_map(|word| Path::new(word).file_stem()?.to_str());
    let stem = stems.find(|stem| !LAUNCHERS.split(' ').any(|launcher| launcher == *stem));
    stem.filter(|stem| !stem.contains(' ')).unwrap_or("inline").to_owned()
}
