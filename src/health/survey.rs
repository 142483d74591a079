//! What the adapter finds in a Hermes: its table of symbols, and the features that they allow.
//!
//! Taking a survey imports most of Hermes, which takes seconds. So the answer is kept, with the
//! size and time of each file that it rests on, and is used until one of those changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::hook_report;
use crate::hermes::home::Home;
use crate::install::{Environment, package};
use crate::sys::files;

/// Importing the server of Hermes's desktop app points `sys.stdout` at stderr.
const SCRIPT: &str = "\
import json, sys
from hermes_sidecar.hermes import survey
print('\\n' + json.dumps(survey.take()), file=sys.__stdout__, flush=True)
";

/// The answer of `hermes/survey.py`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Survey {
    pub symbols: Vec<Symbol>,
    pub features: Vec<Support>,
    /// What this Hermes cannot do, each the rest of a sentence that starts with its name.
    pub limits: Vec<String>,
    /// The text fields of each tool, if this Hermes shows them.
    pub tools: Option<BTreeMap<String, Vec<String>>>,
    /// Whether Python ran the `.pth` file.
    pub shim_started: bool,
    /// A module failed to import. The cause may lie in any file, so the survey is not kept.
    #[serde(default, skip_serializing)]
    import_failed: bool,
    #[serde(default, skip_serializing)]
    sources: Vec<PathBuf>,
}

impl Survey {
    /// What this Hermes lacks that a feature needs, if anything.
    pub fn obstacle_to(&self, feature: &str) -> Option<&str> {
        self.features.iter().find(|support| support.name == feature)?.reason.as_deref()
    }
}

/// A row of the adapter's table, as found.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Symbol {
    pub name: String,
    pub state: Presence,
    /// Where it was found.
    pub place: Option<String>,
    /// Why it counts as missing.
    pub reason: Option<String>,
    /// What goes off without it.
    pub features: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Found,
    /// This Hermes is from before the symbol.
    NotNeeded,
    Missing,
}

/// Whether this Hermes has what a feature needs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Support {
    pub name: String,
    pub part: Part,
    /// What it lacks, if anything.
    pub reason: Option<String>,
    /// Set if upgrading the sidecar would not help.
    pub remedy: Option<String>,
}

/// Which of our two parts inside Hermes carries a feature.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Shim,
    Plugin,
}

/// A survey, with what tells whether it still holds.
#[derive(Clone, Deserialize, Serialize)]
struct Kept {
    python: PathBuf,
    stamps: Vec<(PathBuf, Stamp)>,
    survey: Survey,
}

/// A file's size and time, or nothing if it is absent.
type Stamp = Option<(u64, SystemTime)>;

/// The survey of an environment, taken anew only if Hermes or our package has changed.
pub fn of(environment: &Environment) -> anyhow::Result<Survey> {
    Ok(recall_for_all_homes(environment)?.survey)
}

fn take(environment: &Environment) -> anyhow::Result<Survey> {
    // Importing Hermes fills a home and runs its plugins, so it gets an empty one.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    environment.ask(SCRIPT, scratch.path())
}

/// The same for a Python that a home has recorded, without starting it if nothing has changed.
pub fn recall(home: &Home, python: &Path) -> anyhow::Result<Survey> {
    let file = home.cache_dir().join("surveys.json");
    let mut all = still_true(&file);
    if let Some(kept) = all.iter().find(|kept| kept.python == python) {
        return Ok(kept.survey.clone());
    }
    let kept = recall_for_all_homes(&Environment::of(python)?)?;
    if let Some(changed) = kept.stamps.iter().filter_map(|(_, stamp)| Some((*stamp)?.1)).max() {
        hook_report::forget_if_before(home, changed);
    }
    all.push(Kept { python: python.to_owned(), ..kept.clone() });
    keep(&file, &all);
    Ok(kept.survey)
}

/// The homes and profiles that run from one environment share a survey, kept in our package.
fn recall_for_all_homes(environment: &Environment) -> anyhow::Result<Kept> {
    let file = package::folder(environment).join(package::SURVEY);
    let pth = environment.site_packages.join("hermes_sidecar.pth");
    // A copy of an environment holds a survey of the original.
    let is_of_this_one = |kept: &Kept| kept.stamps.iter().any(|(path, _)| *path == pth);
    if let Some(kept) = still_true(&file).pop().filter(is_of_this_one) {
        return Ok(kept);
    }
    let survey = take(environment)?;
    let stamps = survey.sources.iter().chain([&pth]).map(|path| (path.clone(), stamp(path)));
    let kept = Kept { python: environment.python.clone(), stamps: stamps.collect(), survey };
    // pip would leave the file behind, and with it a folder that imports as an empty package.
    if package::wheel_version(environment).is_none() {
        keep(&file, std::slice::from_ref(&kept));
    }
    Ok(kept)
}

fn still_true(file: &Path) -> Vec<Kept> {
    let content = fs::read(file).unwrap_or_default();
    let mut all: Vec<Kept> = serde_json::from_slice(&content).unwrap_or_default();
    all.retain(|kept| kept.stamps.iter().all(|(path, then)| stamp(path) == *then));
    all
}

/// A survey that cannot be kept is only taken again.
fn keep(file: &Path, all: &[Kept]) {
    let lasting: Vec<_> = all.iter().filter(|kept| !kept.survey.import_failed).collect();
    if let Ok(content) = serde_json::to_vec(&lasting) {
        let _ = files::replace_unsynced(file, &content, files::PRIVATE);
    }
}

fn stamp(path: &Path) -> Stamp {
    let about = fs::metadata(path).ok()?;
    Some((about.len(), about.modified().ok()?))
}
