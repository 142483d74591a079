//! Hooks from a Claude Code settings file or plugin.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::{Map, Value, json};

use super::{Hook, slug};
use crate::gate::json::read_file;
use crate::gate::redact::names_secret;
use crate::hermes::home::Home;

const PLUGIN_FILE: &str = ".claude-plugin/plugin.json";
const PLUGIN_HOOKS: &str = "hooks/hooks.json";
/// Words of a command that say nothing about which hook it is.
const LAUNCHERS: &str = "sh bash zsh env python python3 node npx bunx bun deno uv uvx run exec";

pub enum Source {
    /// The path that the user gave, and its settings files.
    Settings(PathBuf, Vec<PathBuf>),
    Plugin(PathBuf),
}

impl Source {
    pub fn at(path: &Path) -> anyhow::Result<Self> {
        let settings = ["settings.json", "settings.local.json"];
        if !path.is_dir() {
            let in_plugin = path.ends_with(PLUGIN_FILE) || path.ends_with(PLUGIN_HOOKS);
            return Ok(match path.ancestors().nth(2).filter(|_| in_plugin) {
                Some(root) => Self::Plugin(root.into()),
                None => Self::Settings(path.into(), vec![path.into()]),
            });
        }
        if path.join(PLUGIN_FILE).exists() || path.join(PLUGIN_HOOKS).exists() {
            return Ok(Self::Plugin(path.into()));
        }
        let folder = if path.join(".claude").is_dir() { path.join(".claude") } else { path.into() };
        let files = Vec::from_iter(
            settings.iter().map(|name| folder.join(name)).filter(|file| file.exists()),
        );
        match files.first() {
            Some(first) => Ok(Self::Settings(first.clone(), files)),
            None => bail!(
                "{} holds no hooks: expected .claude/settings.json, {PLUGIN_HOOKS}, {PLUGIN_FILE} or \
                 praxis's hooks/manifest.json",
                path.display()
            ),
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Settings(path, _) | Self::Plugin(path)) = self;
        path
    }

    /// The project whose `.claude` folder holds the settings, unless they are the user's own.
    fn project(&self) -> Option<&Path> {
        let Self::Settings(path, _) = self else { return None };
        let project = path.parent().filter(|folder| folder.ends_with(".claude"))?.parent()?;
        let user_home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        (Some(project) != user_home.as_deref()).then_some(project)
    }

    /// What to call the pack.
    pub fn label(&self) -> String {
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::Plugin(root) => {
                let about = read_file::<Value>(&root.join(PLUGIN_FILE)).unwrap_or_default();
                about["name"].as_str().map_or_else(|| name(root), str::to_owned)
            }
            Self::Settings(..) => self.project().map_or_else(|| "claude".to_owned(), name),
        }
    }

    pub fn hooks(&self, home: &Home) -> Result<Vec<Hook>, String> {
        let mut env = Map::new();
        let mut documents = Vec::new();
        match self {
            Self::Settings(_, files) => {
                env.extend(
                    self.project().map(|project| ("CLAUDE_PROJECT_DIR".into(), json!(project))),
                );
                for file in files {
                    documents.push((file.clone(), read_file::<Value>(file)?));
                }
            }
            Self::Plugin(root) => {
                let data = home.sidecar_dir().join("plugin-data").join(slug(&self.label()));
                env.insert("CLAUDE_PLUGIN_ROOT".into(), json!(root));
                env.insert("CLAUDE_PLUGIN_DATA".into(), json!(data));
                documents = plugin_documents(root)?;
            }
        }
        let mut hooks = Vec::new();
        for (file, document) in &documents {
            let misshapen = |what: &str| format!("{}: {what}", file.display());
            if document["gates"].is_array() {
                return Err(misshapen("this is a manifest already; copy it into sidecar/gates/"));
            }
            let events = match &document["hooks"] {
                Value::Null if document.is_object() => continue,
                Value::Object(events) => events,
                _ => {
                    return Err(misshapen("expected an object whose `hooks` maps events to lists"));
                }
            };
            for (event, groups) in events {
                let groups = groups
                    .as_array()
                    .ok_or_else(|| misshapen(&format!("`hooks.{event}` is not a list")))?;
                for group in groups {
                    let handlers =
                        group["hooks"].as_array().map_or(std::slice::from_ref(group), |list| list);
                    hooks.extend(handlers.iter().map(|handler| {
                        Hook {
                            name: name_of(handler),
                            event: event.as_str().into(),
                            hosts: [handler, group, document]
                                .iter()
                                .map(|level| level["hosts"].clone())
                                .find(|hosts| !hosts.is_null())
                                .unwrap_or_default(),
                            gate: gate(event, document, group, handler, &env),
                        }
                    }));
                }
            }
        }
        Ok(hooks)
    }
}

/// A plugin's `hooks/hooks.json`, and whatever its `plugin.json` names or holds.
fn plugin_documents(root: &Path) -> Result<Vec<(PathBuf, Value)>, String> {
    let (about_file, usual) = (root.join(PLUGIN_FILE), root.join(PLUGIN_HOOKS));
    let about = if about_file.exists() { read_file(&about_file)? } else { json!({}) };
    let mut files = Vec::from_iter(usual.exists().then_some(usual));
    let mut documents = Vec::new();
    for entry in
        about["hooks"].as_array().map_or(std::slice::from_ref(&about["hooks"]), |list| list)
    {
        match entry {
            Value::Null => {}
            Value::String(path) if files.contains(&root.join(path)) => {}
            Value::String(path) => files.push(root.join(path)),
            inline if inline["hooks"].is_object() => {
                documents.push((about_file.clone(), inline.clone()))
            }
            inline => documents.push((about_file.clone(), json!({"hooks": inline}))),
        }
    }
    for file in files {
        documents.push((file.clone(), read_file(&file)?));
    }
    Ok(documents)
}

fn gate(
    event: &str,
    document: &Value,
    group: &Value,
    handler: &Value,
    env: &Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    match handler["type"].as_str().unwrap_or("command") {
        _ if document["disableAllHooks"] == true => {
            Err("the file sets `disableAllHooks`".to_owned())
        }
        "command" if handler["async"] == true => {
            Err("it is `async`, so it can decide nothing".to_owned())
        }
        "command" if handler["command"].as_str().is_none_or(|text| text.trim().is_empty()) => {
            Err("it has no `command`".to_owned())
        }
        "command" => {
            let copied = ["if", "command", "args", "timeout"]
                .map(|key| (key.to_owned(), handler[key].clone()));
            let mut gate = Map::from_iter(
                [("matcher".to_owned(), group["matcher"].clone())].into_iter().chain(copied),
            );
            if gate["timeout"].is_null() {
                gate["timeout"] = json!(if event == "UserPromptSubmit" { 30 } else { 600 });
            }
            // Claude Code gives hooks the `env` of the settings too. Secrets are not copied.
            let settings = document["env"].as_object().into_iter().flatten();
            let settings = settings
                .filter(|(name, value)| value.is_string() && !names_secret(name))
                .map(|(k, v)| (k.clone(), v.clone()));
            let env = Map::from_iter(settings.chain(env.clone()));
            gate.insert("env".into(), Some(env).filter(|env| !env.is_empty()).into());
            Ok(gate)
        }
        other => Err(format!("it is of type `{other}`, and only `command` hooks can run here")),
    }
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
