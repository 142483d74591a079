//! Turns gates and packs on and off in `config.toml`, keeping the rest of the file as it is.

use std::fs::File;
use std::io;

use anyhow::Context;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::Catalog;
use crate::config::{Config, Slip};
use crate::hermes::home::Home;
use crate::sys::files;

/// Sets a gate, or a pack with all its gates.
pub fn set(home: &Home, names: &[String], on: bool) -> anyhow::Result<()> {
    if let (_, Some(Slip { problem, has_last_good: true })) = Config::with_slip(home) {
        anyhow::bail!("{problem}; mend that first, since no change to the file holds until then");
    }
    let catalog = Catalog::load(home);
    home.create_dirs()
        .with_context(|| format!("cannot create {}", home.sidecar_dir().display()))?;
    let lock = File::create(home.cache_dir().join("gates.lock"))?;
    fs2::FileExt::lock_exclusive(&lock)?;

    // A config file that is a link stays one.
    let path = home.config_file().canonicalize().unwrap_or_else(|_| home.config_file());
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut document: DocumentMut =
        text.parse().with_context(|| format!("{} is not valid TOML", path.display()))?;
    let misshapen = |key: &str| format!("`{key}` in {} has the wrong type", path.display());
    let table = document.entry("gates").or_insert(Item::Table(Table::new()));
    let table = table.as_table_like_mut().with_context(|| misshapen("gates"))?;
    for (key, wanted) in [("enable", on), ("disable", !on)] {
        let list = table.entry(key).or_insert(toml_edit::value(Array::new()));
        let list = list.as_array_mut().with_context(|| misshapen(key))?;
        for name in names {
            let mut stale = catalog.members(name).map_err(anyhow::Error::msg)?;
            stale.push(name.clone());
            list.retain(|listed| !stale.iter().any(|name| listed.as_str() == Some(name)));
            list.extend(wanted.then_some(name));
        }
        list.fmt();
    }
    files::replace(&path, document.to_string().as_bytes(), files::PRIVATE)
        .with_context(|| format!("cannot write {}", path.display()))
}
