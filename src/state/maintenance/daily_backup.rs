//! When the daily backup starts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::state::db::Database;
use crate::state::recovery::{Backups, last_good_snapshot};
use crate::state::schedule::Schedule;

/// A daily backup waits for writers to pause this long, but no longer than `LATEST`.
const QUIET: Duration = Duration::from_secs(2);
const LATEST: Duration = Duration::from_secs(600);
/// How often the clock is compared with the newest snapshot, and a failed backup is tried again.
const LOOK_INTERVAL: Duration = Duration::from_secs(3600);

pub struct DailyBackup {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    backups: Arc<Backups>,
    /// Since when a backup has been waiting for writers to pause.
    due_since: Option<Instant>,
}

impl DailyBackup {
    pub fn new(db: Arc<Database>, schedule: Arc<Schedule>, backups: Arc<Backups>) -> Self {
        Self { db, schedule, backups, due_since: None }
    }

    /// Starts the backup on a thread of its own, if it is due. Returns when to look again.
    pub fn start_if_due(&mut self) -> Duration {
        let Some(interval) = self.db.config().backup.interval() else { return LOOK_INTERVAL };
        let newest = last_good_snapshot(self.db.home());
        if let Some(left) = newest.and_then(|snapshot| interval.checked_sub(snapshot.age())) {
            return left.clamp(QUIET, LOOK_INTERVAL);
        }
        let waiting = self.db.queue().quiet_for() < QUIET
            && self.due_since.get_or_insert_with(Instant::now).elapsed() < LATEST;
        if waiting || self.backups.is_running() {
            return QUIET;
        }
        self.due_since = None;
        let keep = self.db.config_if_valid().map_or(usize::MAX, |it| it.backup.keep.get());
        let (backups, schedule) = (self.backups.clone(), self.schedule.clone());
        let started = std::thread::Builder::new().name("backup".into()).spawn(move || {
            if !backups.back_up_daily(keep) {
                schedule.back_up_soon();
            }
        });
        if started.is_ok() { interval.min(LOOK_INTERVAL) } else { QUIET }
    }
}
