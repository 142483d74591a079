//! A root's homes, and what turns the sidecar on in each: the switch and the plugin.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::switch::Switch;
use super::{Account, Environment, ensure_file, plugin_list, remove, switch};
use crate::hermes::home::{Home, installs};
use crate::sys::files::{self, PRIVATE};

const PLUGIN: [(&str, &[u8]); 2] = [
    ("__init__.py", include_bytes!("../hermes/plugin_loader/__init__.py")),
    ("plugin.yaml", include_bytes!("../hermes/plugin_loader/plugin.yaml")),
];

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
    let entries = fs::read_dir(root.profiles_dir()).into_iter().flatten().flatten();
    let mut profiles: Vec<_> = entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    profiles.sort();
    std::iter::once(root.clone()).chain(profiles.into_iter().map(Home::at)).collect()
}

/// The interpreters that the sidecar was installed for, or that an update has put in their place.
pub fn recorded_pythons(home: &Home) -> Vec<PathBuf> {
    Switch::read(home).pythons.into_iter().map(installs::successor).collect()
}

/// The root's profile of this name, in any letter case, as Hermes takes it.
pub fn profile(root: &Home, name: &str) -> anyhow::Result<Home> {
    let path = root.profiles_dir().join(name.trim().to_lowercase());
    let found = Home::at(&path);
    if !all(root)[1..].contains(&found) {
        bail!("there is no profile named {name:?} in {}", root.profiles_dir().display());
    }
    Ok(found)
}

/// Keeps out others who would change the root's installation, until the result is dropped.
///
/// Take it before an environment's lock. Where a folder cannot be locked, each step is still atomic.
pub fn lock(root: &Home) -> Option<File> {
    File::open(root.root()).ok().filter(|folder| folder.lock().is_ok())
}

/// Whether `setup` turns the sidecar on in this home.
pub fn is_wanted(home: &Home) -> bool {
    !home.has_opted_out() && !home.is_deleted_profile()
}

/// Whether the sidecar is off in this profile only until Hermes first uses it.
pub fn awaits_adoption(root: &Home, home: &Home) -> bool {
    root.is_enabled() && !home.is_enabled() && is_wanted(home) && all(root).contains(home)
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

/// The plugin's back end that Hermes uses here in place of state.db, if config.yaml names one.
pub fn other_store(home: &Home) -> Option<String> {
    let provider = plugin_list::text_at(&hermes_config(home), "persistence", "provider");
    provider.filter(|name| !["", "sqlite"].contains(&name.as_str()))
}

/// After how many idle days Hermes deletes a conversation, unless config.yaml turns that off.
pub fn pruned_after_days(home: &Home) -> Option<f64> {
    const BY_DEFAULT: f64 = 90.0;
    let setting = |key| plugin_list::text_at(&hermes_config(home), "sessions", key);
    let is_off = |text: String| ["false", "no", "off"].contains(&text.to_lowercase().as_str());
    let days = setting("retention_days").and_then(|it| it.parse().ok()).unwrap_or(BY_DEFAULT);
    Some(days).filter(|days| *days >= 0.0 && !setting("auto_prune").is_some_and(is_off))
}

/// Turns the sidecar on.
pub fn enable(home: &Home, environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    turn_on(home, environment, true, account)
}

/// Turns the sidecar on in a new profile. A plugin that the user has disabled stays so.
pub(super) fn adopt(root: &Home, profile: &Home, environment: &Environment) -> anyhow::Result<()> {
    let disabled =
        [root, profile].iter().any(|home| plugin_list::is_disabled(&hermes_config(home)));
    let mut account = Account::default();
    account.turn_to(profile.root().display());
    turn_on(profile, environment, !disabled, &mut account)
}

fn turn_on(
    home: &Home,
    environment: &Environment,
    list_plugin: bool,
    account: &mut Account,
) -> anyhow::Result<()> {
    check_owner(home)?;
    let plugin = plugin_folder(home);
    create(&plugin)?;
    create(&home.cache_dir())?;

    let mut wrote_plugin = false;
    for (name, content) in PLUGIN {
        wrote_plugin |= ensure_file(&plugin.join(name), content, PRIVATE)?;
    }
    if wrote_plugin {
        account.change(format!("installed the plugin: plugins/{}/", plugin_list::NAME));
    }
    let listed = match list_plugin {
        true => plugin_list::enable(&hermes_config(home), environment.config_version, account),
        false => Ok(()),
    };

    // Last, so that a process that finds the switch also finds the plugin, and with it the gates.
    let was_on = home.is_enabled();
    switch::record(home, environment)?;
    if !was_on {
        account.change("turned the sidecar on: sidecar/enabled");
    }
    listed
}

/// Creates a private folder and those above it.
pub fn create(folder: &Path) -> anyhow::Result<()> {
    (DirBuilder::new().recursive(true).mode(0o700).create(folder))
        .with_context(|| format!("cannot create {}", folder.display()))
}

/// Keeps `setup` and Hermes from turning the sidecar on in a profile.
pub(super) fn opt_out(profile: &Home, account: &mut Account) -> anyhow::Result<()> {
    check_owner(profile)?;
    files::private_dir(&profile.sidecar_dir())
        .with_context(|| format!("cannot create {}", profile.sidecar_dir().display()))?;
    let note = b"`hermes-sidecar setup --profile NAME` covers this profile again.\n";
    if ensure_file(&profile.opt_out(), note, PRIVATE)? {
        account.change("left this profile out from now on: sidecar/disabled");
    }
    Ok(())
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
pub(super) fn check_owner(home: &Home) -> anyhow::Result<()> {
    match fs::metadata(home.root()) {
        Ok(folder) if nix::unistd::geteuid().is_root() && folder.uid() != 0 => bail!(
            "{} belongs to user {}; run `hermes-sidecar setup` again as that user",
            home.root().display(),
            folder.uid()
        ),
        _ => Ok(()),
    }
}
