//! Our name in the `plugins.enabled` list of Hermes's config.yaml.
//!
//! The file is the user's, so it is edited as text. An edit counts only if the result,
//! parsed again, differs from the original in nothing but our name.

mod splice;
mod tree;

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, bail};
use nix::unistd::{AccessFlags, access};

use super::Changes;
use crate::files;
use tree::Value;

/// The plugin's name in Hermes.
pub const NAME: &str = "hermes-sidecar";
const ENABLED: &str = "enabled";
const DISABLED: &str = "disabled";
const BOM: &str = "\u{feff}";

/// Adds the plugin to `plugins.enabled`, and takes it out of `plugins.disabled`, which would win.
pub fn enable(path: &Path) -> anyhow::Result<Changes> {
    rewrite(path, &[(DISABLED, false), (ENABLED, true)]).with_context(|| {
        format!("cannot add {NAME} to plugins.enabled in {}; add it by hand", path.display())
    })
}

/// Takes the plugin out of `plugins.enabled`.
pub fn disable(path: &Path) -> anyhow::Result<Changes> {
    if !read(path).is_ok_and(|text| text.contains(NAME)) {
        return Ok(Changes::new());
    }
    rewrite(path, &[(ENABLED, false)]).with_context(|| {
        format!("cannot take {NAME} out of plugins.enabled in {}; do it by hand", path.display())
    })
}

fn read(path: &Path) -> anyhow::Result<String> {
    match fs::read(path) {
        Ok(bytes) => String::from_utf8(bytes).ok().context("it is not UTF-8, which Hermes needs"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error.into()),
    }
}

fn rewrite(path: &Path, wanted: &[(&str, bool)]) -> anyhow::Result<Changes> {
    let original = read(path)?;
    let bom = if original.starts_with(BOM) { BOM } else { "" };
    let mut text = original[bom.len()..].to_owned();
    let mut changes = Changes::new();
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
    Ok(changes)
}

/// Replaces the file behind any link, and keeps its mode and owner.
fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(files::replace(path, text.as_bytes(), files::PRIVATE)?);
    }
    if text.is_empty() && !path.is_symlink() {
        return Ok(fs::remove_file(path)?);
    }
    let target = path.canonicalize().context("it is a link that leads nowhere")?;
    let before = fs::metadata(&target)?;
    if before.permissions().readonly() || access(&target, AccessFlags::W_OK).is_err() {
        bail!("it is read-only");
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
