//! Where things are in a Hermes home.

mod commands;
mod inherited;
pub mod installs;
mod last_good;
mod stores;
mod switch;

use std::io;
use std::path::{Path, PathBuf};

pub use commands::ROOT_PROFILE;
pub use last_good::LastGood;
pub use switch::switched_off;

use crate::sys::files;

pub const STATE_DB: &str = "state.db";

/// A Hermes home. Each profile is a home of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// The home at `root`, with links resolved if it exists.
    pub fn at(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        let root = root
            .canonicalize()
            .or_else(|_| std::path::absolute(root))
            .unwrap_or_else(|_| root.into());
        Self { root }
    }

    /// `$HERMES_HOME`, or else `~/.hermes`.
    pub fn from_env() -> io::Result<Self> {
        match std::env::var_os("HERMES_HOME").filter(|value| !value.is_empty()) {
            Some(root) => Ok(Self::at(root)),
            None => std::env::home_dir()
                .map(|user| Self::at(user.join(".hermes")))
                .ok_or_else(|| io::Error::other("cannot find your home folder; set HERMES_HOME")),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of this root's profiles.
    pub fn profiles_dir(&self) -> PathBuf {
        self.root.join("profiles")
    }

    /// The profile's name; `None` for a root.
    pub fn profile(&self) -> Option<String> {
        let is_profile = self.root.parent()?.ends_with("profiles");
        self.root.file_name().filter(|_| is_profile).map(|name| name.to_string_lossy().into())
    }

    /// The root of which this is a profile.
    pub fn parent(&self) -> Option<Self> {
        let above = |path: &Path| {
            path.parent().filter(|folder| folder.ends_with("profiles"))?.parent().map(Self::at)
        };
        // A profile may be a link to elsewhere, and then only the path that Hermes gave tells.
        let given = || std::path::absolute(std::env::var_os("HERMES_HOME")?).ok();
        above(&self.root)
            .or_else(|| given().and_then(|path| above(&path).filter(|_| Self::at(path) == *self)))
    }

    /// Whether this is what a late write left of a profile that `hermes profile delete` removed.
    pub fn is_deleted_profile(&self) -> bool {
        let mark = |name| self.root.with_file_name(".deleted").join(name);
        self.root.file_name().is_some_and(|name| mark(name).exists())
    }

    pub fn state_db(&self) -> PathBuf {
        self.root.join(STATE_DB)
    }

    pub fn sidecar_dir(&self) -> PathBuf {
        self.root.join("sidecar")
    }

    pub fn config_file(&self) -> PathBuf {
        self.sidecar_dir().join("config.toml")
    }

    pub fn sidecar_db(&self) -> PathBuf {
        self.sidecar_dir().join("sidecar.db")
    }

    pub fn gates_dir(&self) -> PathBuf {
        self.sidecar_dir().join("gates")
    }

    pub fn backups_dir(&self) -> PathBuf {
        self.sidecar_dir().join("backups")
    }

    /// Files that can be made again. `hermes backup` skips a folder of this name.
    pub fn cache_dir(&self) -> PathBuf {
        self.sidecar_dir().join(".cache")
    }

    pub fn log_file(&self) -> PathBuf {
        self.cache_dir().join("sidecar.log")
    }

    /// Creates `sidecar/` and `sidecar/.cache/`, but never the home itself.
    pub fn create_dirs(&self) -> io::Result<()> {
        let _held = self.hold_switch()?;
        files::private_dir(&self.sidecar_dir())?;
        files::private_dir(&self.cache_dir())
    }
}
