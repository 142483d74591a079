//! Word of damage to `state.db` that was met in passing.
//!
//! It is kept in a file, so that `status` shows it even after the daemon has exited.

use std::path::PathBuf;
use std::time::SystemTime;

use super::core::Core;
use super::error::Error;
use crate::hermes::home::Home;
use crate::sys::files;

fn marker(home: &Home) -> PathBuf {
    home.cache_dir().join("damage")
}

/// The warning about damage seen since the last clean check or restore, if any was.
pub fn damage_warning(home: &Home) -> Option<String> {
    let seen = std::fs::read_to_string(marker(home)).ok()?;
    Some(format!("state.db may be damaged ({seen}); run `hermes-sidecar doctor`"))
}

impl Core {
    pub fn note_damage(&self, error: &Error) {
        if error.is_damage() {
            self.report_damage(&error.to_string());
        }
    }

    pub fn report_damage(&self, what: &str) {
        if !marker(&self.home).exists() {
            tracing::error!("state.db is damaged: {what}");
            let seen = format!("{}: {what}", humantime::format_rfc3339_seconds(SystemTime::now()));
            let _ = files::replace_unsynced(&marker(&self.home), seen.as_bytes(), files::PRIVATE);
        }
    }

    pub fn forget_damage(&self) {
        let _ = std::fs::remove_file(marker(&self.home));
    }
}
