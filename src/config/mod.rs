//! `sidecar/config.toml`: its keys, their defaults, and errors that name the line.

mod alerts;
mod files;
mod gates;
mod partial;
mod repair;
mod state;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::Deserialize;

pub use files::{FileSettings, PathInHome};
pub use gates::{Action, Gates};
pub use repair::Repair;
pub use state::{BackupSettings, HistorySettings};

use crate::hermes::home::{Home, LastGood};

/// Every setting. The file is optional and every key has a default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub daemon: state::Daemon,
    pub checkpoint: state::Checkpoint,
    pub backup: BackupSettings,
    pub history: HistorySettings,
    pub files: FileSettings,
    pub gates: Gates,
    pub repair: Repair,
    pub alerts: alerts::Alerts,
}

/// Why `config.toml` could not be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: {cause}", path.display())]
    Invalid { path: PathBuf, line: usize, cause: String },
}

/// A mistake in a file that people edit, and what is done until it is mended.
#[derive(Debug)]
pub struct Slip {
    /// The file, the place and the cause.
    pub problem: String,
    /// Whether an earlier version stands in for the file. Otherwise its readable parts do.
    pub has_last_good: bool,
}

impl fmt::Display for Slip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let in_force = match self.has_last_good {
            true => "its last good version stays in force",
            false => "only what can be read of it is in force",
        };
        write!(formatter, "{}; {in_force}", self.problem)
    }
}

impl Config {
    /// The settings to work by. A mistake in the file does not reset them.
    pub fn in_force(home: &Home) -> Self {
        Self::with_slip(home).0
    }

    /// What to tell the user if the file has a mistake.
    pub fn warning(home: &Home) -> Option<String> {
        Self::with_slip(home).1.map(|slip| slip.to_string())
    }

    /// The settings in force, and the mistake that keeps them from being those of the file.
    pub fn with_slip(home: &Home) -> (Self, Option<Slip>) {
        let problem = match Self::load(home) {
            Ok(config) => return (config, None),
            Err(error) => error.to_string(),
        };
        let path = home.config_file();
        let last_good = LastGood::of(home).read(&path).and_then(|kept| parse(&path, &kept).ok());
        let slip = Slip { problem, has_last_good: last_good.is_some() };
        let readable =
            || partial::read(&String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()));
        (last_good.unwrap_or_else(readable), Some(slip))
    }

    /// The settings exactly as the file has them, for work that must wait if it has a mistake.
    /// A missing file means the defaults.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        let path = home.config_file();
        let bytes = match fs::read(&path) {
            // A link that leads nowhere is a mistake, not a wish for the defaults.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                Vec::new()
            }
            read => read.map_err(|cause| ConfigError::Unreadable { path: path.clone(), cause })?,
        };
        let config = parse(&path, &bytes)?;
        LastGood::of(home).keep(&path, &bytes);
        Ok(config)
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Config, ConfigError> {
    let invalid = |offset: usize, cause: &str| ConfigError::Invalid {
        path: path.to_owned(),
        line: 1 + memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count(),
        cause: cause.to_owned(),
    };
    let text = std::str::from_utf8(bytes)
        .map_err(|error| invalid(error.valid_up_to(), "not UTF-8; save the file as UTF-8"))?;
    toml::from_str(text)
        .map_err(|error| invalid(error.span().map_or(0, |span| span.start), error.message()))
}
