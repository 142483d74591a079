//! Where an imported pack came from, and whether importing it again would change it.

use std::path::Path;

use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::Part;
use super::source::{self, Source};
use crate::gate::catalog::{Catalog, Pack};
use crate::gate::manifest::Origin;
use crate::hermes::home::Home;

/// How the description of an imported manifest starts. The identity of its source follows.
pub const DESCRIPTION: &str = "Imported from ";

/// An import that is out of date.
pub struct ChangedSource {
    pub what: String,
    pub remedy: String,
}

/// A marketplace's plugins are each imported alone. Other parts come and go together.
pub fn of_each_part(source: &Source, plugins: &[String], within: Option<&Path>) -> Vec<Origin> {
    let origin = |index: usize| Origin {
        path: source.path.to_string_lossy().into_owned().into(),
        plugin: plugins.get(index).cloned(),
        within: within.map(|folder| folder.to_string_lossy().into_owned().into()),
        digest: digest(if plugins.is_empty() {
            &source.parts
        } else {
            &source.parts[index..=index]
        }),
    };
    (0..source.parts.len()).map(origin).collect()
}

/// Only what becomes a gate counts, so that a change of model or of `allow` raises no alarm.
fn digest(parts: &[Part]) -> String {
    let hooks = parts.iter().flat_map(|part| &part.hooks);
    let gates =
        hooks.filter_map(|hook| Some(json!([hook.event, hook.hosts, hook.gate.as_ref().ok()?])));
    let mut gates = Vec::from_iter(gates.map(|gate| gate.to_string()));
    gates.sort();
    format!("{:016x}", xxh3_64(gates.concat().as_bytes()))
}

/// The sources that are gone, or that hold other hooks or rules than when they were imported.
pub fn changed_sources(home: &Home) -> Vec<ChangedSource> {
    let packs = Catalog::own_packs(home);
    let mut changed: Vec<ChangedSource> = Vec::new();
    let mut checked = Vec::new();
    for pack in &packs {
        let found = match &pack.manifest.source {
            Some(origin) if checked.contains(&origin) => None,
            Some(origin) => {
                checked.push(origin);
                change(origin, home, pack)
            }
            None => unrecorded(home, pack),
        };
        changed.extend(found.filter(|new| changed.iter().all(|old| old.what != new.what)));
    }
    changed
}

fn unrecorded(home: &Home, pack: &Pack) -> Option<ChangedSource> {
    let path = pack.manifest.description.strip_prefix(DESCRIPTION)?;
    Some(ChangedSource {
        what: format!(
            "the pack `{}` was imported by a release that left out permission rules and most events",
            pack.name
        ),
        remedy: import_again(home, &[path]),
    })
}

fn import_again(home: &Home, words: &[&str]) -> String {
    let words = shlex::try_join(words.iter().copied()).unwrap_or_default();
    format!("Run `{} {words}`.", home.command("gates import"))
}

fn change(origin: &Origin, home: &Home, pack: &Pack) -> Option<ChangedSource> {
    let path = origin.path.to_string_lossy();
    let within = origin.within.as_ref().map(|folder| folder.to_string_lossy());
    let words = std::iter::once(&*path).chain(origin.plugin.as_deref());
    let words = Vec::from_iter(words.chain(within.iter().flat_map(|folder| ["--within", folder])));
    let name =
        origin.plugin.as_ref().map_or_else(|| path.to_string(), |p| format!("{p} of {path}"));
    match source::read(home, &origin.path, origin.plugin.as_slice()) {
        Ok(source) if digest(&source.parts) == origin.digest => None,
        Ok(_) => Some(ChangedSource {
            what: format!("{name} has changed since it was imported"),
            remedy: import_again(home, &words),
        }),
        Err(cause) => Some(ChangedSource {
            what: format!("{name} was imported, and can no longer be read: {cause}"),
            remedy: format!("Put it back, or delete {}.", pack.path.as_ref()?.display()),
        }),
    }
}
