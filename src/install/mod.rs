//! Finding Hermes, setup and uninstall.
//!
//! An installation has two halves. Hermes's Python [`Environment`] holds the
//! [`package`], which every home that runs from there shares. Each home holds
//! what turns the sidecar on for it: see [`homes`]. After `setup`, [`upkeep`] follows
//! new environments and new profiles.

mod account;
pub mod daemons;
pub mod discover;
mod environment;
pub mod holders;
pub mod homes;
pub mod package;
mod plugin_list;
pub mod proof;
mod setup;
mod spare;
mod switch;
mod uninstall;
pub mod upkeep;
mod users;

use std::path::Path;
use std::{fs, io};

use anyhow::Context;

pub use account::Account;
pub use environment::Environment;
pub use setup::set_up;
pub use uninstall::{leave_out, uninstall};

/// The mode of a file that every user of an environment must be able to read.
const READABLE: u32 = 0o644;

/// Whether the file exists and holds exactly `content`.
fn holds(path: &Path, content: &[u8]) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() == content.len() as u64)
        && fs::read(path).is_ok_and(|found| found == content)
}

/// Writes the file unless it already holds `content`, and says whether it did.
fn ensure_file(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<bool> {
    if holds(path, content) {
        return Ok(false);
    }
    crate::sys::files::replace(path, content, mode)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

/// Removes a file, a link or a whole folder, and says whether there was one.
fn remove(path: &Path) -> anyhow::Result<bool> {
    let outcome = fs::symlink_metadata(path).and_then(|found| {
        if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    });
    match outcome {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot remove {}", path.display())),
    }
}
