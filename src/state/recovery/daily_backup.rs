//! When the daily snapshot is taken.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Backups, last_good_snapshot};
use crate::state::db::Database;

/// A command that is over sooner than this does not start a daily backup.
const FIRST_DELAY: Duration = Duration::from_secs(10);
/// A daily backup waits for writers to pause this long, but no longer than `LATEST`.
const QUIET: Duration = Duration::from_secs(2);
const LATEST: Duration = Duration::from_secs(600);
/// How often the clock is compared with the newest snapshot, and a failed backup is tried again.
const LOOK_INTERVAL: Duration = Duration::from_secs(3600);

pub struct DailyBackup {
    db: Arc<Database>,
    backups: Arc<Backups>,
    /// `None` until a client is attached.
    next_look: Option<Instant>,
}

impl DailyBackup {
    pub fn new(db: Arc<Database>, backups: Arc<Backups>) -> Self {
        Self { db, backups, next_look: None }
    }

    pub fn take_if_due(&mut self) {
        let now = Instant::now();
        if self.db.stats().snapshot().clients == 0 {
            self.next_look.take_if(|at| *at < now + FIRST_DELAY);
            return;
        }
        let due = *self.next_look.get_or_insert(now + FIRST_DELAY);
        let is_writing = self.db.queue().quiet_for() < QUIET && now < due + LATEST;
        if now >= due && !is_writing && !self.backups.is_running() {
            self.next_look = self.take().map(|wait| Instant::now() + wait);
        }
    }

    /// Returns when to look again; `None` if the last client's leaving cut the backup short.
    fn take(&self) -> Option<Duration> {
        let config = self.db.config();
        let Some(interval) = config.backup.interval(&config.history) else {
            return Some(LOOK_INTERVAL);
        };
        let newest = last_good_snapshot(self.db.home());
        if let Some(left) = newest.and_then(|snapshot| interval.checked_sub(snapshot.age())) {
            return Some(left.clamp(QUIET, LOOK_INTERVAL));
        }
        let keep = self.db.config_if_valid().map_or(usize::MAX, |it| it.backup.keep.get());
        self.backups.back_up_daily(keep).then_some(interval.min(LOOK_INTERVAL))
    }
}
