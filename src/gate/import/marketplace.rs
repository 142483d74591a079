//! A marketplace: a folder that lists plugins, and often holds them.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::plugin::Plugin;
use super::{Offer, Part};
use crate::gate::text::json::read_file;
use crate::hermes::home::Home;

const LIST: &str = ".claude-plugin/marketplace.json";

#[derive(Deserialize)]
#[serde(expecting = "a marketplace: an object with a list of `plugins`")]
struct Marketplace {
    #[serde(default)]
    metadata: Value,
    plugins: Vec<Value>,
}

/// The marketplace that `path` is, or whose list it is.
pub fn root_of(path: &Path) -> Option<PathBuf> {
    let root = if path.ends_with(LIST) { path.ancestors().nth(2)? } else { path };
    root.join(LIST).exists().then(|| root.into())
}

pub fn offers(home: &Home, root: &Path) -> Result<Vec<Offer>, String> {
    let market: Marketplace = read_file(&root.join(LIST))?;
    let offer = |entry: &Value| {
        let hooks = market.part(home, root, entry).map(|part| part.hooks.len());
        let plugin = entry["name"].as_str().unwrap_or("unnamed").to_owned();
        Offer { plugin, hooks: hooks.clone().ok(), problem: hooks.err() }
    };
    Ok(market.plugins.iter().map(offer).collect())
}

/// What the marketplace at `root` says of a plugin.
pub fn entry(root: &Path, name: &str) -> Result<Option<Value>, String> {
    let market: Marketplace = read_file(&root.join(LIST))?;
    Ok(market.plugins.into_iter().find(|entry| entry["name"] == name))
}

/// The plugins with these names, or an error if one of them cannot be read.
pub fn parts(home: &Home, root: &Path, names: &[String]) -> Result<Vec<Part>, String> {
    if root_of(root).is_none() {
        return Err(format!("{} is not a marketplace: it has no {LIST}", root.display()));
    }
    let market: Marketplace = read_file(&root.join(LIST))?;
    let part = |name: &String| match market.plugins.iter().find(|entry| entry["name"] == **name) {
        Some(entry) => market.part(home, root, entry).map_err(|cause| format!("{name}: {cause}")),
        None => Err(format!("the marketplace has no plugin `{name}`; name none to list them")),
    };
    names.iter().map(part).collect()
}

impl Marketplace {
    fn part(&self, home: &Home, root: &Path, entry: &Value) -> Result<Part, String> {
        let Some(source) = entry["source"].as_str() else {
            let advice = "install it with Claude Code, and import ~/.claude";
            return Err(format!("it is not in this folder; {advice}"));
        };
        let base = self.metadata["pluginRoot"].as_str().filter(|_| !source.starts_with('.'));
        let folder = root.join(base.unwrap_or_default()).join(source);
        let real = folder.canonicalize();
        let real = real.map_err(|error| format!("cannot open {}: {error}", folder.display()))?;
        if !real.starts_with(root) {
            return Err(format!("{} is outside the marketplace", real.display()));
        }
        let mut part = Plugin::offered(&real, entry.clone()).read(home)?;
        // Several entries can share one folder.
        if self.plugins.iter().filter(|other| other["source"] == source).count() > 1 {
            part.label = entry["name"].as_str().unwrap_or_default().to_owned();
            part.identity = format!("{} of {}", part.label, part.identity);
        }
        Ok(part)
    }
}
