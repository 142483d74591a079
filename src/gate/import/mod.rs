//! Turns hooks written for Claude Code into a manifest. The hooks' own files stay where they are.

mod claude;
mod praxis;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::catalog;
use super::json::read_file;
use super::manifest::{self, Gate};
use super::payload::Event;
use crate::hermes::home::Home;
use crate::sys::files;

/// How the description of an imported manifest starts. The source's path follows.
const ORIGIN: &str = "Imported from ";

pub struct Options<'a> {
    pub name: Option<&'a str>,
    /// Run the hooks only for calls in this folder.
    pub within: Option<&'a Path>,
    pub dry_run: bool,
}

/// One hook of the source, under our manifest's keys.
struct Hook {
    name: String,
    event: Value,
    hosts: Value,
    gate: Result<Map<String, Value>, String>,
}

#[derive(Serialize)]
pub struct Imported {
    pub gate: String,
    pub event: Event,
}

#[derive(Serialize)]
pub struct LeftOut {
    pub hook: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Report {
    pub pack: String,
    /// `None` if nothing was written.
    pub manifest: Option<PathBuf>,
    pub imported: Vec<Imported>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

pub fn import(home: &Home, path: &Path, options: &Options) -> anyhow::Result<Report> {
    let path = path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
    let (source, label, hooks) = match praxis::checkout(&path) {
        Some(root) => (root.clone(), "praxis".to_owned(), praxis::hooks(&root)),
        None => {
            let source = claude::Source::at(&path)?;
            (source.path().to_owned(), source.label(), source.hooks(home))
        }
    };
    let hooks = hooks.map_err(anyhow::Error::msg)?;
    let origin = format!("{ORIGIN}{}", source.display());
    let pack = pack_name(home, options.name, &label, &origin)?;
    let within = options.within.map(|folder| {
        folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))
    });
    let within = within.transpose()?;

    let mut report =
        Report { pack, manifest: None, imported: vec![], left_out: vec![], notes: vec![] };
    let mut gates = Vec::new();
    for hook in hooks {
        let label = format!("{} ({})", hook.name, hook.event.as_str().unwrap_or("no event"));
        if let Err(reason) = report.admit(hook, within.as_deref(), &mut gates) {
            report.left_out.push(LeftOut { hook: label, reason });
        }
    }
    let file = home.gates_dir().join(format!("{}.json", report.pack));
    // With nothing to import, the file is only rewritten to empty an earlier import.
    if !options.dry_run && (!gates.is_empty() || file.exists()) {
        let manifest = json!({"version": manifest::VERSION, "description": origin, "gates": gates});
        let write = || {
            home.create_dirs()?;
            files::private_dir(&home.gates_dir())?;
            files::replace(&file, format!("{manifest:#}\n").as_bytes(), files::PRIVATE)
        };
        write().with_context(|| format!("cannot write {}", file.display()))?;
        report.manifest = Some(file);
    }
    Ok(report)
}

impl Report {
    /// Adds a hook to `gates`, or says why not.
    fn admit(
        &mut self,
        hook: Hook,
        within: Option<&Path>,
        gates: &mut Vec<Value>,
    ) -> Result<(), String> {
        let hosts: Option<Vec<String>> = serde_json::from_value(hook.hosts)
            .map_err(|_| "its `hosts` is not a list of names".to_owned())?;
        if !catalog::admits_host(hosts.as_deref()) {
            return Err(format!(
                "its `hosts` ({}) leaves out hermes",
                hosts.unwrap_or_default().join(", ")
            ));
        }
        let event: Event = serde_json::from_value(hook.event)
            .map_err(|_| "the gate runner does not have this event".to_owned())?;
        let mut gate = json!({"name": "", "event": event});
        hook.gate?
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .for_each(|(key, value)| gate[key] = value);
        if let Some(folder) = within {
            gate["when"] = json!({"within": folder});
        }
        if let Some(text) = gate["timeout"].as_str() {
            let seconds =
                text.trim().parse::<f64>().map_err(|_| "its `timeout` is not a number")?;
            gate["timeout"] = seconds.into();
        }
        let too_long =
            gate["timeout"].as_f64().is_some_and(|seconds| seconds > manifest::MAX_TIMEOUT_SECONDS);
        if too_long {
            gate["timeout"] = manifest::MAX_TIMEOUT_SECONDS.into();
        }
        let same = |other: &Value| {
            let mut nameless = other.clone();
            nameless["name"] = "".into();
            nameless == gate
        };
        if gates.iter().any(same) {
            return Err("it repeats another hook".to_owned());
        }
        let stem = format!("{}/{}", self.pack, slug(&hook.name));
        let name = first_free(&stem, |name| gates.iter().all(|other| other["name"] != **name));
        gate["name"] = name.as_str().into();
        let loaded =
            serde_json::from_value::<Gate>(gate.clone()).map_err(|error| error.to_string())?;
        self.notes
            .extend(catalog::mistakes(&loaded).iter().map(|cause| format!("{name}: {cause}")));
        if too_long {
            self.notes.push(format!("{name}: its timeout was cut to the limit of 600 s"));
        }
        gates.push(gate);
        self.imported.push(Imported { gate: name, event });
        Ok(())
    }
}

/// A name that is free, or that holds an earlier import of the same source.
fn pack_name(
    home: &Home,
    chosen: Option<&str>,
    label: &str,
    origin: &str,
) -> anyhow::Result<String> {
    let shipped = catalog::Catalog::shipped();
    let is_ours = |name: &String| {
        let file = home.gates_dir().join(format!("{name}.json"));
        shipped.members(name).is_err()
            && (!file.exists()
                || read_file::<Value>(&file).is_ok_and(|old| old["description"] == origin))
    };
    let Some(name) = chosen.map(str::to_owned) else {
        return Ok(first_free(&slug(label), is_ours));
    };
    if name != slug(&name) {
        bail!(
            "a pack's name has only lower-case letters, digits, `-` and `_`, such as `{}`",
            slug(&name)
        );
    } else if !is_ours(&name) {
        bail!(
            "the name `{name}` is taken; choose another, or remove its file from {}",
            home.gates_dir().display()
        );
    }
    Ok(name)
}

/// The first of `stem`, `stem-2`, `stem-3` and so on that is free.
fn first_free(stem: &str, is_free: impl Fn(&String) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    std::iter::once(stem.to_owned())
        .chain(numbered)
        .find(is_free)
        .expect("the numbers do not run out")
}

fn slug(text: &str) -> String {
    let words =
        text.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty());
    let slug: String = Vec::from_iter(words).join("-").to_lowercase().chars().take(48).collect();
    if slug.is_empty() { "hook".to_owned() } else { slug.trim_end_matches('-').to_owned() }
}
