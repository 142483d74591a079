//! `sidecar/config.toml`: its keys, their defaults, and errors that name the line.

mod gates;
mod repair;
mod state;

use std::io;
use std::path::PathBuf;

use serde::Deserialize;

pub use gates::{Action, Gates};
pub use repair::Repair;
pub use state::{BackupSettings, HistorySettings};

use crate::hermes::home::Home;

/// Every setting. The file is optional and every key has a default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub daemon: state::Daemon,
    pub checkpoint: state::Checkpoint,
    pub backup: BackupSettings,
    pub history: HistorySettings,
    pub gates: Gates,
    pub repair: Repair,
}

/// Why `config.toml` could not be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: {cause}", path.display())]
    Invalid { path: PathBuf, line: usize, cause: String },
}

impl Config {
    /// What to tell the user if the home's settings cannot be used.
    pub fn warning(home: &Home) -> Option<String> {
        Self::load(home).err().map(|error| format!("{error}; using the defaults"))
    }

    /// Reads the home's settings. A missing file means the defaults.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        let path = home.config_file();
        let bytes = match std::fs::read(&path) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(cause) => return Err(ConfigError::Unreadable { path, cause }),
        };
        let invalid = |offset: usize, cause: &str| ConfigError::Invalid {
            path: path.clone(),
            line: 1 + memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count(),
            cause: cause.to_owned(),
        };
        let text = std::str::from_utf8(&bytes)
            .map_err(|error| invalid(error.valid_up_to(), "not UTF-8; save the file as UTF-8"))?;
        toml::from_str(text)
            .map_err(|error| invalid(error.span().map_or(0, |span| span.start), error.message()))
    }
}
