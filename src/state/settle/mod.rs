//! Finding out whether a commit landed, after the daemon died in the middle of it.
//!
//! Hermes appends a message again after any exception, so a guess either loses the
//! message or stores it twice. Before each commit a connection writes a *witness* to its
//! commit record: rows as they will be if the commit lands. The next daemon looks those
//! rows up before it lets anyone write, and leaves its verdict in the record.

mod changes;
mod record;
mod witness;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

pub use changes::{Change, Changes};
pub use record::{CommitRecord, Intent, Verdict};

use super::core::Core;
use super::error::Result;
use crate::hermes::home::Home;

/// A record that no client has come back for in this long is removed.
const RECORD_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

fn folder(home: &Home) -> PathBuf {
    home.cache_dir().join("commits")
}

impl Core {
    /// Settles what an earlier daemon left in flight. The caller holds the home's lock,
    /// so that daemon is dead, and has let no client in yet.
    pub fn settle_commits(&self) {
        for entry in fs::read_dir(folder(&self.home)).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .and_then(|about| about.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age > Some(RECORD_LIFETIME) {
                let _ = fs::remove_file(entry.path());
            } else if let Some((record, intent)) = CommitRecord::open_pending(entry.path()) {
                // A record that was cut short comes from a commit that never began.
                match intent.map_or(Ok(Verdict::NotLanded), |intent| self.look_up(&intent)) {
                    Ok(verdict) => {
                        tracing::info!(?verdict, "settled a commit that was in flight");
                        record.conclude(verdict);
                    }
                    Err(error) => {
                        self.note_failure("settling a commit", &error);
                        record.conclude(Verdict::Unknown);
                    }
                }
            }
        }
    }

    fn look_up(&self, intent: &Intent) -> Result<Verdict> {
        Ok(self.read(|conn| intent.witness.verdict(conn))?.unwrap_or(Verdict::Unknown))
    }
}
