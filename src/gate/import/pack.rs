//! Makes a manifest of one part of a source, and reports what went into it.

use std::path::PathBuf;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::origin::DESCRIPTION;
use super::{Hook, Imported, ImportedPack, LeftOut, Part, slug};
use crate::gate::catalog::{self, Catalog};
use crate::gate::event::payload::Event;
use crate::gate::manifest::{self, Gate, Origin};
use crate::gate::text::json::read_file;
use crate::hermes::home::Home;
use crate::sys::files;

pub struct Pack {
    pub report: ImportedPack,
    description: String,
    origin: Origin,
    gates: Vec<Value>,
}

impl Pack {
    /// `others` are the packs of the same import, which have names but no files yet.
    pub fn new(
        home: &Home,
        part: Part,
        origin: Origin,
        name: Option<&str>,
        others: &[Self],
    ) -> anyhow::Result<Self> {
        let description = format!("{DESCRIPTION}{}", part.identity);
        let report = ImportedPack {
            pack: pack_name(home, name, &part.label, &description, others)?,
            ..ImportedPack::default()
        };
        let mut pack = Self { report, description, origin, gates: Vec::new() };
        for hook in part.hooks {
            let label = format!("{} ({})", hook.name, hook.event.as_str().unwrap_or("no event"));
            if let Err(reason) = pack.admit(hook) {
                pack.report.left_out.push(LeftOut { hook: label, reason });
            }
        }
        pack.report.left_out.extend(part.left_out);
        pack.report.notes.extend(part.notes);
        Ok(pack)
    }

    fn manifest(&self) -> Value {
        json!({
            "version": manifest::VERSION,
            "description": self.description,
            "source": self.origin,
            "gates": self.gates,
        })
    }

    pub fn write(mut self, home: &Home) -> anyhow::Result<ImportedPack> {
        let file = file_of(home, &self.report.pack);
        // With nothing to import, the file is only rewritten to empty an earlier import.
        if !self.gates.is_empty() || file.exists() {
            let write = || {
                home.create_dirs()?;
                files::private_dir(&home.gates_dir())?;
                files::replace(&file, format!("{:#}\n", self.manifest()).as_bytes(), files::PRIVATE)
            };
            write().with_context(|| format!("cannot write {}", file.display()))?;
            self.report.manifest = Some(file);
        }
        Ok(self.report)
    }

    /// Adds a hook to the gates, or says why not.
    fn admit(&mut self, hook: Hook) -> Result<(), String> {
        let hosts: Option<Vec<String>> = serde_json::from_value(hook.hosts)
            .map_err(|_| "its `hosts` is not a list of names".to_owned())?;
        if !catalog::admits_host(hosts.as_deref()) {
            let hosts = hosts.unwrap_or_default().join(", ");
            return Err(format!("its `hosts` ({hosts}) leaves out hermes"));
        }
        let event: Event = serde_json::from_value(hook.event)
            .map_err(|_| "gates do not have this event".to_owned())?;
        let mut gate = json!({"name": "", "event": event});
        for (key, value) in hook.gate?.into_iter().filter(|(_, value)| !value.is_null()) {
            gate[key] = value;
        }
        if let Some(folder) = &self.origin.within {
            gate["when"]["within"] = json!(folder);
            gate.as_object_mut().and_then(|keys| keys.shift_remove("project"));
        }
        // Claude Code keeps these to the main agent.
        if matches!(event, Event::SessionStart | Event::UserPromptSubmit | Event::Stop) {
            gate["when"]["subagent"] = json!(false);
        }
        let was_cut = limit_timeout(&mut gate)?;
        let same = |other: &Value| {
            let mut nameless = other.clone();
            nameless["name"] = "".into();
            nameless == gate
        };
        if self.gates.iter().any(same) {
            return Err("it repeats another hook".to_owned());
        }
        let stem = format!("{}/{}", self.report.pack, slug(&hook.name));
        let name = first_free(&stem, |name| self.gates.iter().all(|other| other["name"] != **name));
        gate["name"] = name.as_str().into();
        let loaded =
            serde_json::from_value::<Gate>(gate.clone()).map_err(|error| error.to_string())?;
        let mut notes = [catalog::mistakes(&loaded), catalog::unmet_needs(&loaded)].concat();
        notes.extend(was_cut.then(|| "its timeout was cut to the limit of 600 s".to_owned()));
        self.report.notes.extend(notes.iter().map(|note| format!("{name}: {note}")));
        let rules = serde_json::from_value(gate["rules"].clone()).unwrap_or_default();
        self.report.imported.push(Imported { gate: name, event, rules, project: loaded.project });
        self.gates.push(gate);
        Ok(())
    }
}

/// Empty packs in place of the plugins that came with the same settings, and no longer do.
pub fn orphans(home: &Home, packs: &[Pack], unreadable: &[String]) -> Vec<Pack> {
    let Some(first) = packs.first() else { return Vec::new() };
    let orphan = |old: catalog::Pack| {
        let (description, origin) = (old.manifest.description, old.manifest.source?);
        let identity = description.strip_prefix(DESCRIPTION)?;
        let is_current = packs.iter().any(|pack| pack.description == description)
            || unreadable.iter().any(|kept| kept == identity);
        if is_current || origin.path != first.origin.path || origin.plugin.is_some() {
            return None;
        }
        let note =
            format!("the pack `{}` is now empty: {identity} is off, or has no hooks", old.name);
        let notes = Vec::from_iter((!old.manifest.gates.is_empty()).then_some(note));
        let report = ImportedPack { pack: old.name, notes, ..ImportedPack::default() };
        Some(Pack { report, description, origin: first.origin.clone(), gates: Vec::new() })
    };
    Catalog::own_packs(home).into_iter().filter_map(orphan).collect()
}

/// Makes the timeout a number within the limit, and says whether it was above that.
fn limit_timeout(gate: &mut Value) -> Result<bool, &'static str> {
    if let Some(text) = gate["timeout"].as_str() {
        let seconds = text.trim().parse::<f64>().map_err(|_| "its `timeout` is not a number")?;
        gate["timeout"] = seconds.into();
    }
    let too_long = gate["timeout"].as_f64() > Some(manifest::MAX_TIMEOUT_SECONDS);
    if too_long {
        gate["timeout"] = manifest::MAX_TIMEOUT_SECONDS.into();
    }
    Ok(too_long)
}

fn file_of(home: &Home, pack: &str) -> PathBuf {
    home.gates_dir().join(format!("{pack}.json"))
}

/// The name of an earlier import of the same source, or else one that is free.
fn pack_name(
    home: &Home,
    chosen: Option<&str>,
    label: &str,
    description: &str,
    others: &[Pack],
) -> anyhow::Result<String> {
    let shipped = Catalog::shipped();
    let is_ours = |name: &String| {
        let file = file_of(home, name);
        let is_earlier =
            || read_file::<Value>(&file).is_ok_and(|old| old["description"] == description);
        match file.exists() {
            true => is_earlier(),
            false => {
                shipped.members(name).is_err()
                    && others.iter().all(|other| other.report.pack != *name)
            }
        }
    };
    let Some(name) = chosen.map(str::to_owned) else {
        let packs = Catalog::own_packs(home).into_iter();
        let mut earlier = packs.filter(|pack| pack.manifest.description == description);
        let earlier = earlier.find(|pack| pack.path == Some(file_of(home, &pack.name)));
        return Ok(earlier.map_or_else(|| first_free(&slug(label), is_ours), |pack| pack.name));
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

/// The manifest and the report for a settings file with this content, unless it is refused.
#[cfg(any(test, feature = "fuzzing"))]
pub fn manifest_from_settings(home: &Home, document: Value) -> Option<(Value, ImportedPack)> {
    let settings = super::settings::Settings::of_document(home.root().join("a.json"), document);
    let mut source = settings.read(home).ok()?;
    let origin = super::origin::of_each_part(&source, &[], None).remove(0);
    let pack = Pack::new(home, source.parts.remove(0), origin, Some("imported"), &[]).ok()?;
    Some((pack.manifest(), pack.report))
}
