//! A spare of the binary in the root, from which the plugin mends a rebuilt environment.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;

use super::{Environment, ensure_file, holds, package, remove};
use crate::hermes::home::Home;
use crate::sys::files;

/// Makes the folder for the spare. The plugin's loader and `locate.py` know its path too.
pub fn folder(root: &Home) -> anyhow::Result<PathBuf> {
    let folder = root.cache_dir().join("spare");
    [root.sidecar_dir(), root.cache_dir(), folder.clone()].iter().try_for_each(|path| {
        files::private_dir(path).with_context(|| format!("cannot create {}", path.display()))
    })?;
    Ok(folder)
}

/// Makes the spare this build's. Where it can, it shares its disk space with the environment's copy.
pub fn keep(root: &Home, environment: &Environment) -> anyhow::Result<()> {
    let (spare, binary) = (folder(root)?.join("hermes-sidecar"), package::own_binary()?);
    // `hermes import` and some copying tools drop the mode.
    if !package::is_executable(&spare) {
        remove(&spare)?;
    }
    let (copy, link) = (package::binary(environment), spare.with_extension("new"));
    if !holds(&spare, &binary) && holds(&copy, &binary) {
        remove(&link)?;
        if fs::hard_link(&copy, &link).and_then(|()| fs::rename(&link, &spare)).is_ok() {
            return Ok(());
        }
    }
    ensure_file(&spare, &binary, 0o700).map(drop)
}
