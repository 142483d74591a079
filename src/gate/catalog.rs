//! Every gate of a home: the shipped packs, the user's manifests, and which are on.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::fail_closed::{self, Stamps};
use super::manifest::{Gate, Kind, Manifest};
use super::payload::Event;
use super::{claude, json};
use crate::config::{self, Config};
use crate::hermes::home::Home;

/// The only shipped pack that is on unless the settings say otherwise.
const ON_BY_DEFAULT: &str = "safety";
const SHIPPED: [(&str, &str); 3] = [
    (ON_BY_DEFAULT, include_str!("../../manifests/safety.json")),
    ("careful", include_str!("../../manifests/careful.json")),
    ("workflow", include_str!("../../manifests/workflow.json")),
];

#[derive(Deserialize)]
struct Platform {
    host_id: String,
    /// The Hermes hook that carries each event that a shell hook can serve.
    events: serde_json::Map<String, serde_json::Value>,
}

static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    json::parse(include_str!("../../manifests/platforms/hermes.json"))
        .expect("shipped JSON is valid")
});

/// Whether a `hosts` allow-list admits this host.
pub fn admits_host(hosts: Option<&[String]>) -> bool {
    hosts.is_none_or(|hosts| hosts.contains(&PLATFORM.host_id))
}

/// The Hermes hooks that carry the events.
pub fn hermes_hooks() -> Vec<&'static str> {
    let mut hooks = Vec::from_iter(PLATFORM.events.values().filter_map(|hook| hook.as_str()));
    hooks.dedup();
    hooks
}

/// A manifest, named after its file.
pub struct Pack {
    pub name: String,
    /// `None` for a shipped pack.
    pub path: Option<PathBuf>,
    pub manifest: Manifest,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    On,
    Off,
    OtherHost,
}

pub struct Catalog {
    pub packs: Vec<Pack>,
    /// What could not be loaded. Each line names the file, the place and the cause.
    pub problems: Vec<String>,
    settings: config::Gates,
}

impl Catalog {
    /// The shipped packs alone, as they are by default.
    pub fn shipped() -> Self {
        let packs = shipped_packs(|_, _| true);
        Self { packs, problems: Vec::new(), settings: config::Gates::default() }
    }

    /// Loads whatever can be loaded. A broken file costs only its own gates.
    pub fn load(home: &Home) -> Self {
        Self::load_with(home, |_, _, _| true)
    }

    /// The same, without the cost of parsing shipped packs in which nothing is on.
    pub fn load_for_a_call(home: &Home) -> Self {
        Self::load_with(home, |settings, pack, text| {
            let is_its = |name: &String| name == pack || text.contains(&format!("\"{name}\""));
            pack == ON_BY_DEFAULT || settings.enable.iter().any(is_its)
        })
    }

    fn load_with(home: &Home, is_wanted: fn(&config::Gates, &str, &str) -> bool) -> Self {
        let (mut problems, mut stamps) = (Vec::new(), Stamps::default());
        let paths = manifest_files(&home.gates_dir(), &mut stamps).unwrap_or_else(|error| {
            let cause = || format!("{}: cannot be read: {error}", home.gates_dir().display());
            problems.extend((error.kind() != io::ErrorKind::NotFound).then(cause));
            Vec::new()
        });
        // Only the user's own gates can fail closed.
        let needs_record = !stamps.is_empty();
        if needs_record {
            stamps.add("config.toml".to_owned(), &home.config_file());
        }
        let settings = Config::load(home).map(|config| config.gates).unwrap_or_else(|error| {
            problems.insert(0, error.to_string());
            config::Gates::alone(&home.config_file()).unwrap_or_default()
        });
        let packs = shipped_packs(|pack, text| is_wanted(&settings, pack, text));
        let mut catalog = Self { packs, problems, settings };
        paths.into_iter().for_each(|path| catalog.add_file(path));
        for gate in catalog.packs.iter_mut().flat_map(|pack| &mut pack.manifest.gates) {
            if let Kind::Rule { action, .. }
            | Kind::Builtin { action, .. }
            | Kind::Permissions { action, .. } = &mut gate.kind
            {
                *action = catalog.settings.decisions.get(&gate.name).copied().unwrap_or(*action);
            }
        }
        if needs_record {
            let strict = catalog.listening(Event::PreToolUse).find(|gate| gate.fails_closed);
            // Without a current record the plugin refuses, so failing to write one is safe.
            let _ = fail_closed::record(home, strict.map(|gate| gate.name.as_str()), &stamps);
        }
        catalog
    }

    fn add_file(&mut self, path: PathBuf) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        match json::read_file(&path) {
            Ok(manifest) => self.packs.push(Pack { name, path: Some(path), manifest }),
            Err(problem) => self.problems.push(problem),
        }
    }

    pub fn gates(&self) -> impl Iterator<Item = (&Pack, &Gate)> {
        self.packs.iter().flat_map(|pack| pack.manifest.gates.iter().map(move |gate| (pack, gate)))
    }

    pub fn state(&self, pack: &Pack, gate: &Gate) -> State {
        let setting = |name: &String| match &self.settings {
            settings if settings.disable.contains(name) => Some(false),
            settings => settings.enable.contains(name).then_some(true),
        };
        let chosen = setting(&gate.name).or_else(|| setting(&pack.name));
        if ![&pack.manifest.hosts, &gate.hosts].iter().all(|hosts| admits_host(hosts.as_deref())) {
            State::OtherHost
        } else if chosen.or(gate.enabled).or(pack.manifest.enabled).unwrap_or(true) {
            State::On
        } else {
            State::Off
        }
    }

    pub fn enabled(&self) -> impl Iterator<Item = &Gate> {
        self.gates()
            .filter(|(pack, gate)| self.state(pack, gate) == State::On)
            .map(|(_, gate)| gate)
    }

    /// The gates that are on and listen to `event`.
    pub fn listening(&self, event: Event) -> impl Iterator<Item = &Gate> {
        let gates = self.gates().filter(move |(_, gate)| gate.event == event);
        gates.filter(|(pack, gate)| self.state(pack, gate) == State::On).map(|(_, gate)| gate)
    }

    /// The names of the gates that `name` stands for, being a gate or a pack.
    pub fn members(&self, name: &str) -> Result<Vec<String>, String> {
        let members = self.gates().filter(|(pack, gate)| pack.name == name || gate.name == name);
        let members = Vec::from_iter(members.map(|(_, gate)| gate.name.clone()));
        if members.is_empty() && self.packs.iter().all(|pack| pack.name != name) {
            return Err(format!(
                "no gate or pack is named `{name}`; see `hermes-sidecar gates list`"
            ));
        }
        Ok(members)
    }

    /// Turns a gate or a pack on, for this process only.
    pub fn try_out(&mut self, name: &str) -> Result<(), String> {
        let members = self.members(name)?;
        self.settings.disable.retain(|disabled| !members.contains(disabled));
        self.settings.enable.extend(members);
        Ok(())
    }

    /// The load problems, and the mistakes that a gate would only show by doing nothing.
    pub fn check(&self, home: &Home) -> Vec<String> {
        let mut problems = self.problems.clone();
        for (pack, gate) in self.gates().filter(|(pack, gate)| self.state(pack, gate) == State::On)
        {
            let Some(path) = &pack.path else { continue };
            let causes = mistakes(gate).into_iter();
            problems.extend(
                causes.map(|cause| format!("{}, gate `{}`: {cause}", path.display(), gate.name)),
            );
        }
        let config::Gates { enable, disable, decisions } = &self.settings;
        // A name may belong to a manifest that did not load.
        for name in enable.iter().chain(disable).chain(decisions.keys()) {
            if let (Err(cause), true) = (self.members(name), self.problems.is_empty()) {
                problems.push(format!("{}, [gates]: {cause}", home.config_file().display()));
            }
        }
        problems
    }
}

fn shipped_packs(is_wanted: impl Fn(&str, &str) -> bool) -> Vec<Pack> {
    let pack = |(name, text): (&str, &str)| Pack {
        name: name.to_owned(),
        path: None,
        manifest: json::parse(text).expect("shipped manifests are valid"),
    };
    SHIPPED.into_iter().filter(|(name, text)| is_wanted(name, text)).map(pack).collect()
}

/// Why a gate that loads would still never speak.
pub fn mistakes(gate: &Gate) -> Vec<String> {
    let missing = match &gate.kind {
        Kind::Command(program) => claude::missing_program(program),
        _ => None,
    };
    let missing = missing.map(|file| format!("{file} does not exist"));
    let misspelt = gate.matcher.near_miss();
    let misspelt = misspelt
        .map(|(name, tool)| format!("the matcher `{name}` matches no tool; write `{tool}`"));
    missing.into_iter().chain(misspelt).collect()
}

/// The folder's manifests in name order, without the hidden files that editors leave.
/// Every other file is stamped, so that the plugin need not know which are manifests.
fn manifest_files(folder: &Path, stamps: &mut Stamps) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            stamps.add(format!("gates/{name}"), &entry.path());
            paths.extend(name.to_lowercase().ends_with(".json").then(|| entry.path()));
        }
    }
    paths.sort();
    Ok(paths)
}
