//! The daily backup: when it starts, and which old ones go.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{SnapshotKind, last_good_snapshot, snapshots};
use crate::state::core::Core;
use crate::state::error::Error;
use crate::sys::sync::lock;

/// A daily backup waits for writers to pause this long, but no longer than `LATEST`.
const QUIET: Duration = Duration::from_secs(2);
const LATEST: Duration = Duration::from_secs(600);
/// How often the clock is compared with the newest snapshot, and a failed backup is tried again.
const LOOK_INTERVAL: Duration = Duration::from_secs(3600);

impl Core {
    /// Starts the daily backup if it is due. Returns when to look again.
    pub fn tend_backups(self: &Arc<Self>) -> Duration {
        let settings = self.config().backup;
        let Some(interval) = settings.interval() else { return LOOK_INTERVAL };
        let newest = last_good_snapshot(&self.home);
        if let Some(left) = newest.and_then(|snapshot| interval.checked_sub(snapshot.age())) {
            return left.clamp(QUIET, LOOK_INTERVAL);
        }
        let mut due_since = lock(&self.backups.due_since);
        let waiting = self.queue.quiet_for() < QUIET
            && due_since.get_or_insert_with(Instant::now).elapsed() < LATEST;
        if waiting || self.backups.is_running() {
            return QUIET;
        }
        *due_since = None;
        let core = self.clone();
        let started = std::thread::Builder::new()
            .name("backup".into())
            .spawn(move || core.back_up_daily(settings.keep.get()));
        if started.is_ok() { interval.min(LOOK_INTERVAL) } else { QUIET }
    }

    fn back_up_daily(&self, keep: usize) {
        match self.back_up(SnapshotKind::Daily, &|_| {}) {
            Ok(_) => {
                let daily = snapshots(&self.home)
                    .into_iter()
                    .filter(|snapshot| snapshot.kind == SnapshotKind::Daily);
                daily.skip(keep).for_each(|old| drop(fs::remove_file(old.path)));
            }
            Err(error) if error.is(rusqlite::ffi::SQLITE_INTERRUPT) => {
                self.maintenance.back_up_soon()
            }
            Err(Error::ShuttingDown) => {}
            Err(error) => {
                tracing::warn!(%error, "the daily backup was skipped");
                *lock(&self.backups.failure) = Some(error.to_string());
            }
        }
    }
}
