//! Turns a policy written for Claude Code into manifests. The hooks' own files stay where they are.
//!
//! [`source`] finds what a path holds. [`settings`], [`plugin`] and [`praxis`] each read one kind
//! of source into a [`Part`], and [`pack`] writes each part as a manifest. [`origin`] remembers
//! where that came from.

mod front_matter;
mod hookify;
mod hooks;
mod marketplace;
mod origin;
mod pack;
mod permissions;
mod plugin;
mod praxis;
mod settings;
mod source;

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Map, Value};

#[cfg(any(test, feature = "fuzzing"))]
pub use hookify::count_gates as count_hookify_gates;
pub use origin::changed_sources;
#[cfg(any(test, feature = "fuzzing"))]
pub use pack::manifest_from_settings;

use crate::gate::event::payload::Event;
use crate::hermes::home::Home;

pub struct Options<'a> {
    /// The plugins to take from a marketplace.
    pub plugins: &'a [String],
    pub name: Option<&'a str>,
    /// Run the gates only for calls in this folder.
    pub within: Option<&'a Path>,
    pub dry_run: bool,
}

/// What becomes one pack: some settings, or a plugin.
#[derive(Default)]
struct Part {
    /// What tells it from other sources, so that importing it again replaces its pack.
    identity: String,
    /// What to call the pack.
    label: String,
    hooks: Vec<Hook>,
    left_out: Vec<LeftOut>,
    notes: Vec<String>,
}

/// One hook or list of rules of the source, under our manifest's keys.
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
    /// The permission rules, if the gate is a list of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// The one project for which it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct LeftOut {
    pub hook: String,
    pub reason: String,
}

/// A plugin that a marketplace offers.
#[derive(Serialize)]
pub struct Offer {
    pub plugin: String,
    /// How many hooks it has, unless it cannot be read.
    pub hooks: Option<usize>,
    pub problem: Option<String>,
}

#[derive(Default, Serialize)]
pub struct ImportedPack {
    pub pack: String,
    /// `None` if nothing was written.
    pub manifest: Option<PathBuf>,
    pub imported: Vec<Imported>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
    /// A report for each further pack that came with this one.
    pub plugins: Vec<ImportedPack>,
    pub marketplace: Vec<Offer>,
}

pub fn import(home: &Home, path: &Path, options: &Options) -> anyhow::Result<ImportedPack> {
    let open = |path: &Path| {
        path.canonicalize().with_context(|| format!("cannot open {}", path.display()))
    };
    let within = options.within.map(open).transpose()?;
    let mut source =
        source::read(home, &open(path)?, options.plugins).map_err(anyhow::Error::msg)?;
    anyhow::ensure!(
        options.name.is_none() || options.plugins.len() < 2,
        "each plugin becomes a pack of its own, so `--name` takes one plugin at a time"
    );
    let origins = origin::of_each_part(&source, options.plugins, within.as_deref());
    let mut packs = Vec::new();
    for (part, origin) in std::mem::take(&mut source.parts).into_iter().zip(origins) {
        let name = options.name.filter(|_| packs.is_empty());
        packs.push(pack::Pack::new(home, part, origin, name, &packs)?);
    }
    if options.plugins.is_empty() {
        packs.extend(pack::orphans(home, &packs, &source.unreadable));
    }
    let mut reports = Vec::new();
    for pack in packs {
        reports.push(if options.dry_run { pack.report } else { pack.write(home)? });
    }
    let mut reports = reports.into_iter();
    let first = reports.next().unwrap_or_default();
    Ok(ImportedPack { plugins: reports.collect(), marketplace: source.offers, ..first })
}

impl Part {
    fn leave_out(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.left_out.push(LeftOut { hook: what.into(), reason: reason.into() });
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The files under a folder that fit a glob, in name order.
fn files_in(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten().collect()
}

fn slug(text: &str) -> String {
    let words =
        text.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty());
    let slug: String = Vec::from_iter(words).join("-").to_lowercase().chars().take(48).collect();
    if slug.is_empty() { "hook".to_owned() } else { slug.trim_end_matches('-').to_owned() }
}
