//! A root's homes, and what turns the sidecar on in each: the switch and the plugin.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::{Account, Environment, ensure_file, plugin_list, remove};
use crate::hermes::home::Home;
use crate::sys::files::PRIVATE;

const PLUGIN: [(&str, &[u8]); 2] = [
    ("__init__.py", include_bytes!("../../packaging/plugin/__init__.py")),
    ("plugin.yaml", include_bytes!("../../packaging/plugin/plugin.yaml")),
];

/// The content of `sidecar/enabled`. Only the file's existence matters to the shim.
#[derive(Deserialize, Serialize)]
struct Switch {
    version: u32,
    /// The interpreters that `setup` installed for, so that later commands find them.
    pythons: Vec<PathBuf>,
}

/// The root of the current home: itself, or for `ROOT/profiles/NAME`, `ROOT`.
pub fn root() -> anyhow::Result<Home> {
    let home = Home::from_env()?;
    // Ask the path as it was given, since a profile may be a link to elsewhere.
    let given = std::env::var_os("HERMES_HOME").and_then(|path| std::path::absolute(path).ok());
    let profiles = given.as_deref().and_then(Path::parent).filter(|at| at.ends_with("profiles"));
    Ok(profiles.and_then(Path::parent).map_or(home, Home::at))
}

/// The root and each of its profiles.
pub fn all(root: &Home) -> Vec<Home> {
    let entries = fs::read_dir(root.root().join("profiles")).into_iter().flatten().flatten();
    let mut profiles: Vec<_> = entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    profiles.sort();
    std::iter::once(root.clone()).chain(profiles.into_iter().map(Home::at)).collect()
}

pub fn recorded_pythons(home: &Home) -> Vec<PathBuf> {
    let content = fs::read(home.switch()).unwrap_or_default();
    serde_json::from_slice(&content).map_or_else(|_| Vec::new(), |switch: Switch| switch.pythons)
}

fn plugin_folder(home: &Home) -> PathBuf {
    home.root().join("plugins").join(plugin_list::NAME)
}

fn hermes_config(home: &Home) -> PathBuf {
    home.root().join("config.yaml")
}

/// What keeps the plugin from loading in this home, if anything does.
pub fn plugin_fault(home: &Home) -> Option<String> {
    let folder = plugin_folder(home);
    if !PLUGIN.iter().all(|(name, _)| folder.join(name).exists()) {
        return Some(format!("plugins/{}/ is missing", plugin_list::NAME));
    }
    plugin_list::fault(&hermes_config(home))
}

/// Turns the sidecar on.
pub fn enable(home: &Home, environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    check_owner(home)?;
    let plugin = plugin_folder(home);
    (DirBuilder::new().recursive(true).mode(0o700).create(&plugin))
        .with_context(|| format!("cannot create {}", plugin.display()))?;
    home.create_dirs()
        .with_context(|| format!("cannot create {}", home.sidecar_dir().display()))?;

    let was_on = home.is_enabled();
    let mut pythons = recorded_pythons(home);
    pythons.retain(|python| python.exists());
    if !pythons.contains(&environment.python) {
        pythons.push(environment.python.clone());
    }
    ensure_file(&home.switch(), &serde_json::to_vec(&Switch { version: 1, pythons })?, PRIVATE)?;
    if !was_on {
        account.change("turned the sidecar on: sidecar/enabled");
    }

    let mut wrote_plugin = false;
    for (name, content) in PLUGIN {
        wrote_plugin |= ensure_file(&plugin.join(name), content, PRIVATE)?;
    }
    if wrote_plugin {
        account.change(format!("installed the plugin: plugins/{}/", plugin_list::NAME));
    }
    plugin_list::enable(&hermes_config(home), environment.config_version, account)
}

/// Undoes [`enable`]. The user's settings, gates and backups stay.
pub fn disable(home: &Home, account: &mut Account) -> anyhow::Result<()> {
    if remove(&home.switch())? {
        account.change("turned the sidecar off: removed sidecar/enabled");
    }
    if remove(&plugin_folder(home))? {
        account.change(format!("removed the plugin: plugins/{}/", plugin_list::NAME));
        let _ = fs::remove_dir(home.root().join("plugins"));
    }
    plugin_list::disable(&hermes_config(home), account)
}

/// Private files made by root, as under `sudo` or `docker exec`, would lock the owner out.
fn check_owner(home: &Home) -> anyhow::Result<()> {
    match fs::metadata(home.root()) {
        Ok(folder) if nix::unistd::geteuid().is_root() && folder.uid() != 0 => bail!(
            "{} belongs to user {}; run `hermes-sidecar setup` again as that user",
            home.root().display(),
            folder.uid()
        ),
        _ => Ok(()),
    }
}
