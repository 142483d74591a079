//! Word of damage to `state.db` that was met in passing.
//!
//! It is kept in a file, so that `status` shows it even after the daemon has exited.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use crate::hermes::home::Home;
use crate::state::error::Error;
use crate::sys::files;
use crate::sys::sync::lock;

/// The first sign of damage since the last clean check or restore.
pub struct DamageReport {
    path: PathBuf,
    /// The latest sign, until the file's next check takes it up.
    suspicion: Mutex<Option<String>>,
}

/// The warning about damage seen since the last clean check or restore, if any was.
pub fn damage_warning(home: &Home) -> Option<String> {
    let seen = std::fs::read_to_string(DamageReport::new(home).path).ok()?;
    Some(format!("state.db may be damaged ({seen}); run `hermes-sidecar doctor`"))
}

impl DamageReport {
    pub(super) fn new(home: &Home) -> Self {
        Self { path: home.cache_dir().join("damage"), suspicion: Mutex::default() }
    }

    /// Records `error` if it says that the database is damaged.
    pub fn note(&self, error: &Error) {
        if error.is_damage() {
            self.record(&error.to_string());
        }
    }

    pub fn record(&self, what: &str) {
        *lock(&self.suspicion) = Some(what.into());
        self.warn(what);
    }

    /// Records damage that healing is not to look into.
    pub fn warn(&self, what: &str) {
        if !self.path.exists() {
            tracing::error!("state.db is damaged: {what}");
            let seen = format!("{}: {what}", humantime::format_rfc3339_seconds(SystemTime::now()));
            let _ = files::replace_unsynced(&self.path, seen.as_bytes(), files::PRIVATE);
        }
    }

    pub(super) fn take_suspicion(&self) -> Option<String> {
        lock(&self.suspicion).take()
    }

    /// Takes back the warning, if it has these words.
    pub fn withdraw(&self, words: &str) {
        if std::fs::read_to_string(&self.path).is_ok_and(|seen| seen.contains(words)) {
            self.clear();
        }
    }

    pub fn clear(&self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
