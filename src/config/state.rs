//! The `[daemon]`, `[checkpoint]`, `[backup]` and `[history]` tables.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Daemon {
    idle_exit_seconds: u32,
}

impl Default for Daemon {
    fn default() -> Self {
        Self { idle_exit_seconds: 300 }
    }
}

impl Daemon {
    /// How long the daemon stays with no client; `None` for ever.
    pub fn idle_exit(&self) -> Option<Duration> {
        (self.idle_exit_seconds > 0).then(|| Duration::from_secs(self.idle_exit_seconds.into()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Mode {
    #[serde(alias = "passive")]
    Passive,
    #[default]
    #[serde(alias = "truncate")]
    Truncate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checkpoint {
    on_close: Mode,
    before_vacuum: Mode,
}

impl Checkpoint {
    pub fn passive_on_close(&self) -> bool {
        self.on_close == Mode::Passive
    }

    pub fn passive_before_vacuum(&self) -> bool {
        self.before_vacuum == Mode::Passive
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackupSettings {
    every_hours: Option<u16>,
    /// How many daily snapshots stay.
    pub keep: NonZeroUsize,
    /// A restic repository; empty for none. Unless it is set, a profile has its root's.
    pub remote: Option<String>,
    /// The variables that restic runs with.
    pub remote_env: BTreeMap<String, String>,
}

impl Default for BackupSettings {
    fn default() -> Self {
        Self {
            every_hours: None,
            keep: const { NonZeroUsize::new(3).unwrap() },
            remote: None,
            remote_env: BTreeMap::new(),
        }
    }
}

impl BackupSettings {
    /// The time between automatic backups; `None` if they are off. Unless it is set, the history
    /// takes their place.
    pub fn interval(&self, history: &HistorySettings) -> Option<Duration> {
        let hours = self.every_hours.unwrap_or(if history.enabled { 0 } else { 24 });
        (hours > 0).then(|| Duration::from_secs(u64::from(hours) * 3600))
    }

    /// Whether the user wants daily and before-restore snapshots as files, whatever else is kept.
    pub fn are_files_asked_for(&self) -> bool {
        self.every_hours.is_some_and(|hours| hours > 0)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySettings {
    pub enabled: bool,
    pub heal: bool,
    pub keep_days: NonZeroU16,
    max_mb: u32,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self {
            enabled: true,
            heal: true,
            keep_days: const { NonZeroU16::new(7).unwrap() },
            max_mb: 0,
        }
    }
}

impl HistorySettings {
    pub fn keep_micros(&self) -> u64 {
        u64::from(self.keep_days.get()) * 24 * 3600 * 1_000_000
    }

    /// The most that the history and the snapshots that nobody asked for may take up, for a database of this size.
    pub fn max_bytes(&self, database_bytes: u64) -> u64 {
        match self.max_mb {
            0 => (4 * database_bytes).max(1 << 30),
            megabytes => u64::from(megabytes) << 20,
        }
    }
}
