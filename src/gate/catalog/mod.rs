//! Every gate of a home: the shipped packs, the user's manifests, and which are on.
//!
//! A profile has its root's manifests and switches too, and its own switches outrank those.

mod fail_closed;
mod mistakes;
mod names;
mod own_files;
mod parsed;
pub mod switches;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

pub use self::mistakes::{mistakes, unmet_needs};
use self::own_files::OwnFiles;
use crate::config;
use crate::gate::event::payload::Event;
use crate::gate::manifest::{Gate, GateKind, Manifest};
use crate::gate::text::json;
use crate::hermes::home::Home;

/// The only shipped pack that is on unless the settings say otherwise.
const ON_BY_DEFAULT: &str = "safety";
const SHIPPED: [(&str, &str); 3] = [
    (ON_BY_DEFAULT, include_str!("../../../manifests/safety.json")),
    ("careful", include_str!("../../../manifests/careful.json")),
    ("workflow", include_str!("../../../manifests/workflow.json")),
];

#[derive(Deserialize)]
struct Platform {
    host_id: String,
    /// The Hermes hook that carries each event that a shell hook can serve.
    events: serde_json::Map<String, serde_json::Value>,
}

static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    json::parse(include_str!("../../../manifests/platforms/hermes.json"))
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
    /// Whether it is a manifest of this profile's root.
    pub is_inherited: bool,
    pub manifest: Manifest,
}

impl Pack {
    fn is_roots_to_switch(&self) -> bool {
        self.is_inherited || self.path.is_none()
    }
}

/// Whether to load a shipped pack, given the settings, its name and its text.
type IsWanted = fn(&config::Gates, &str, &str) -> bool;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    On,
    Off,
    OtherHost,
}

#[derive(Default)]
pub struct Catalog {
    pub packs: Vec<Pack>,
    /// The files that have a slip. Each line names the file, the place, the cause and what holds.
    pub problems: Vec<String>,
    settings: config::Gates,
    roots_settings: config::Gates,
}

impl Catalog {
    /// The shipped packs alone, as they are by default.
    pub fn shipped() -> Self {
        Self { packs: shipped_packs(|_, _| true), ..Self::default() }
    }

    /// Loads the gates in force, and leaves the plugin its record of those that fail closed.
    pub fn load(home: &Home) -> Self {
        Self::load_with(home, |_, _, _| true)
    }

    /// The same, without the cost of parsing shipped packs in which nothing is on.
    pub fn load_for_a_call(home: &Home) -> Self {
        Self::load_with(home, is_in_use)
    }

    /// The home's own manifests.
    pub fn own_packs(home: &Home) -> Vec<Pack> {
        OwnFiles::list(home).packs(&mut Vec::new())
    }

    /// The problems that loading the home's gates meets. This creates no folder.
    pub fn slips(home: &Home) -> Vec<String> {
        let root = home.parent();
        Self::read(&OwnFiles::list(home), root.as_ref().map(OwnFiles::list).as_ref(), is_in_use)
            .problems
    }

    fn load_with(home: &Home, is_wanted: IsWanted) -> Self {
        let root = home.parent();
        let (own, roots) = (OwnFiles::list(home), root.as_ref().map(OwnFiles::list));
        let stamps = own.stamps("").chain(roots.iter().flat_map(|files| files.stamps("root/")));
        // Only the user's own gates can fail closed.
        let stamps = (own.has_any() || roots.as_ref().is_some_and(OwnFiles::has_any))
            .then(|| stamps.collect());
        if own.has_any() && !home.cache_dir().exists() {
            // The last good versions go there.
            let _ = home.create_dirs();
        }
        let catalog = Self::read(&own, roots.as_ref(), is_wanted);
        if let Some(stamps) = stamps {
            let strict =
                |event| Some(&*catalog.listening(event).find(|gate| gate.fails_closed)?.name);
            let (gate, prompt_gate) = (strict(Event::PreToolUse), strict(Event::UserPromptSubmit));
            // Without a current record the plugin refuses, so failing to write one is safe.
            let _ = fail_closed::Record { gate, prompt_gate, files: stamps }.write(home);
        }
        catalog
    }

    fn read(own: &OwnFiles, roots: Option<&OwnFiles>, is_wanted: IsWanted) -> Self {
        let mut problems = Vec::new();
        let mut settings = own.settings(&mut problems);
        let roots = roots.filter(|_| settings.inherit != Some(false));
        let mut roots_settings =
            roots.map(|files| files.settings(&mut problems)).unwrap_or_default();
        let inherited = roots.map(|files| files.packs(&mut problems)).into_iter().flatten();
        let mut theirs = Vec::from_iter(inherited.map(|pack| Pack { is_inherited: true, ..pack }));
        theirs.extend(own.packs(&mut problems));
        let mut unknown = names::mend(&mut settings, &theirs, own);
        unknown.extend(roots.iter().flat_map(|it| names::mend(&mut roots_settings, &theirs, it)));
        // A name may belong to a manifest that did not load.
        if problems.is_empty() {
            problems = unknown;
        }
        let mut packs = shipped_packs(|pack, text| {
            is_wanted(&settings, pack, text) || is_wanted(&roots_settings, pack, text)
        });
        packs.extend(theirs);
        for pack in &mut packs {
            let roots_choice =
                Some(&roots_settings.decisions).filter(|_| pack.is_roots_to_switch());
            for gate in &mut pack.manifest.gates {
                if let GateKind::Rule { action, .. }
                | GateKind::Builtin { action, .. }
                | GateKind::Permissions { action, .. } = &mut gate.kind
                {
                    let names = [&gate.name, &pack.name];
                    let mut choices = std::iter::once(&settings.decisions).chain(roots_choice);
                    let chosen =
                        choices.find_map(|it| names.into_iter().find_map(|name| it.get(name)));
                    *action = *chosen.unwrap_or(action);
                }
            }
        }
        Self { packs, problems, settings, roots_settings }
    }

    pub fn gates(&self) -> impl Iterator<Item = (&Pack, &Gate)> {
        self.packs.iter().flat_map(|pack| pack.manifest.gates.iter().map(move |gate| (pack, gate)))
    }

    pub fn state(&self, pack: &Pack, gate: &Gate) -> State {
        let choice = |settings: &config::Gates| {
            [&gate.name, &pack.name].into_iter().find_map(|name| match settings {
                _ if settings.disable.contains(name) => Some(false),
                _ => settings.enable.contains(name).then_some(true),
            })
        };
        let chosen = choice(&self.settings)
            .or_else(|| choice(&self.roots_settings).filter(|_| pack.is_roots_to_switch()));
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
        let is_new = |line: &String| !self.problems.iter().any(|known| known.starts_with(line));
        problems.extend(self.about_own_gates(mistakes).into_iter().filter(is_new));
        // A name may belong to a manifest that did not load.
        for name in &self.settings.disable {
            if let (Err(cause), true) = (self.members(name), self.problems.is_empty()) {
                problems.push(format!("{}, [gates]: {cause}", home.config_file().display()));
            }
        }
        problems
    }

    /// The gates that are written rightly, but wait for something that never happens here.
    pub fn warnings(&self) -> Vec<String> {
        self.about_own_gates(unmet_needs)
    }

    fn about_own_gates(&self, remarks: fn(&Gate) -> Vec<String>) -> Vec<String> {
        let mut lines = Vec::new();
        for (pack, gate) in self.gates().filter(|(pack, gate)| self.state(pack, gate) == State::On)
        {
            let Some(path) = pack.path.as_ref().filter(|_| !pack.is_inherited) else { continue };
            lines.extend(remarks(gate).iter().map(|remark| about(path, gate, remark)));
        }
        lines
    }
}

fn about(path: &Path, gate: &Gate, remark: &str) -> String {
    format!("{}, gate `{}`: {remark}", path.display(), gate.name)
}

/// Whether anything in a shipped pack may be on.
fn is_in_use(settings: &config::Gates, pack: &str, text: &str) -> bool {
    pack == ON_BY_DEFAULT || settings.enable.iter().any(|name| has_name(pack, text, name))
}

/// Whether a shipped pack or one of its gates may have this name, without parsing its text.
fn has_name(pack: &str, text: &str, name: &str) -> bool {
    name == pack || text.contains(&format!("\"{name}\""))
}

fn shipped_packs(is_wanted: impl Fn(&str, &str) -> bool) -> Vec<Pack> {
    let pack = |(name, text): (&str, &str)| Pack {
        name: name.to_owned(),
        path: None,
        is_inherited: false,
        manifest: parsed::manifest(name.as_ref(), text.as_bytes())
            .expect("shipped manifests are valid")
            .manifest,
    };
    SHIPPED.into_iter().filter(|(name, text)| is_wanted(name, text)).map(pack).collect()
}
