//! Our name in the `plugins.enabled` list of Hermes's config.yaml.
//!
//! The file is the user's, so it is edited as text. An edit counts only if the result,
//! parsed again, differs from the original in nothing but our name.

mod splice;
#[cfg(test)]
mod tests;
mod tree;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, bail};
use nix::unistd::{AccessFlags, access};

use super::Account;
use crate::sys::files;
use tree::Value;

/// The plugin's name in Hermes.
pub const NAME: &str = "hermes-sidecar";
const ENABLED: &str = "enabled";
const DISABLED: &str = "disabled";
const VERSION_KEY: &str = "_config_version: ";
const BOM: &str = "\u{feff}";

/// Adds the plugin to `plugins.enabled`, and takes it out of `plugins.disabled`, which would win.
///
/// A new file gets `config_version`, without which Hermes would call it outdated and migrate it.
pub fn enable(
    path: &Path,
    config_version: Option<u32>,
    account: &mut Account,
) -> anyhow::Result<()> {
    let new_file = config_version.map(|version| format!("{VERSION_KEY}{version}\n"));
    rewrite(path, new_file.unwrap_or_default(), &[(DISABLED, false), (ENABLED, true)], account)
        .with_context(|| {
            format!("cannot add {NAME} to plugins.enabled in {}; add it by hand", path.display())
        })
}

/// Takes the plugin out of `plugins.enabled`.
pub fn disable(path: &Path, account: &mut Account) -> anyhow::Result<()> {
    if !read(path).is_ok_and(|text| text.is_some_and(|text| text.contains(NAME))) {
        return Ok(());
    }
    rewrite(path, String::new(), &[(ENABLED, false)], account).with_context(|| {
        format!("cannot take {NAME} out of plugins.enabled in {}; do it by hand", path.display())
    })
}

/// Whether this file has the plugin in `plugins.disabled`.
pub fn is_disabled(path: &Path) -> bool {
    settings(path).is_ok_and(|config| times_listed(&config, DISABLED) > 0)
}

/// Why this file does not enable the plugin, if it does not.
pub fn fault(path: &Path) -> Option<String> {
    match settings(path) {
        Err(error) => Some(format!("config.yaml cannot be read: {error}")),
        Ok(config) if times_listed(&config, DISABLED) > 0 => {
            Some(format!("config.yaml has {NAME} in plugins.disabled"))
        }
        Ok(config) if times_listed(&config, ENABLED) == 0 => {
            Some(format!("config.yaml lacks {NAME} in plugins.enabled"))
        }
        Ok(_) => None,
    }
}

/// Another setting of the file, if it is there and is text.
pub fn text_at(path: &Path, section: &str, key: &str) -> Option<String> {
    match settings(path).ok()?.get(section)?.get(key)? {
        Value::Text(text) => Some(text.clone()),
        _ => None,
    }
}

fn settings(path: &Path) -> anyhow::Result<Value> {
    Ok(tree::parse(read(path)?.unwrap_or_default().trim_start_matches(BOM))?.value())
}

fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => {
            String::from_utf8(bytes).map(Some).ok().context("it is not UTF-8, which Hermes needs")
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn rewrite(
    path: &Path,
    new_file: String,
    wanted: &[(&str, bool)],
    account: &mut Account,
) -> anyhow::Result<()> {
    let original = read(path)?.unwrap_or(new_file);
    let bom = if original.starts_with(BOM) { BOM } else { "" };
    let mut text = original[bom.len()..].to_owned();
    let mut changes = Vec::new();
    for &(list, listed) in wanted {
        let edited = set_listed(&text, list, listed)?;
        if edited != text {
            let (verb, place) = if listed { ("added", "to") } else { ("removed", "from") };
            changes.push(format!("{verb} {NAME} {place} plugins.{list} in config.yaml"));
            text = edited;
        }
    }
    if !changes.is_empty() {
        save(path, &format!("{bom}{text}"))?;
    }
    changes.into_iter().for_each(|change| account.change(change));
    Ok(())
}

/// Replaces the file behind any link, and keeps its mode and owner.
fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(files::replace(path, text.as_bytes(), files::PRIVATE)?);
    }
    let target = path.canonicalize().context("it is a link that leads nowhere")?;
    let before = fs::metadata(&target)?;
    if before.permissions().readonly() || access(&target, AccessFlags::W_OK).is_err() {
        bail!("it is read-only");
    }
    let version = text.strip_prefix(VERSION_KEY).map(str::trim_end);
    let says_nothing = text.is_empty() || version.is_some_and(|rest| rest.parse::<u32>().is_ok());
    if says_nothing && !path.is_symlink() {
        return Ok(fs::remove_file(path)?);
    }
    files::replace(&target, text.as_bytes(), before.mode() & 0o7777)?;
    // Fails for a group that we are not in, which is no reason to stop.
    let _ = std::os::unix::fs::chown(&target, Some(before.uid()), Some(before.gid()));
    Ok(())
}

/// Returns `text` with our name in, or out of, `plugins.<list>`.
fn set_listed(text: &str, list: &str, listed: bool) -> anyhow::Result<String> {
    let root = tree::parse(text)?;
    let before = root.value();
    let count = times_listed(&before, list);
    if (count > 0) == listed {
        return Ok(text.to_owned());
    }
    let path = ["plugins", list];
    let (candidates, expected) = if listed {
        (splice::additions(text, &root, &path, NAME)?, 1)
    } else {
        (splice::removals(text, &root, &path, NAME), count - 1)
    };
    let rest = without_us(before, list);
    let verified = candidates.into_iter().find(|candidate| {
        tree::parse(candidate).map(|root| root.value()).is_ok_and(|after| {
            times_listed(&after, list) == expected && without_us(after, list) == rest
        })
    });
    let edited =
        verified.context("the edit would also change other settings, through an anchor")?;
    set_listed(&edited, list, listed)
}

fn is_us(item: &Value) -> bool {
    matches!(item, Value::Text(text) if text == NAME)
}

fn times_listed(config: &Value, list: &str) -> usize {
    match config.get("plugins").and_then(|plugins| plugins.get(list)) {
        Some(Value::List(items)) => items.iter().filter(|item| is_us(item)).count(),
        _ => 0,
    }
}

/// The settings without our name in `plugins.<list>`, and without what is empty then.
fn without_us(config: Value, list: &str) -> Value {
    fn prune(value: Value, path: &[&str]) -> Value {
        match (value, path) {
            (Value::List(mut items), []) => {
                items.retain(|item| !is_us(item));
                if items.is_empty() { Value::Null } else { Value::List(items) }
            }
            (Value::Map(mut entries), [key, deeper @ ..]) => {
                let key = Value::Text((*key).to_owned());
                let inner = entries.remove(&key).map(|inner| prune(inner, deeper));
                entries
                    .extend(inner.filter(|inner| *inner != Value::Null).map(|inner| (key, inner)));
                if entries.is_empty() { Value::Null } else { Value::Map(entries) }
            }
            (other, _) => other,
        }
    }
    prune(config, &["plugins", list])
}
