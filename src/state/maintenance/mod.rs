//! The thread that checkpoints, merges indexes and starts the daily backup, so that writers
//! need not.

mod daily_backup;
mod merge;

use std::sync::Arc;

pub use merge::Merger;

use super::checkpoint::Checkpointer;
use super::db::Database;
use super::recovery::Backups;
use super::schedule::{Schedule, Task};
use daily_backup::DailyBackup;

/// What the maintenance thread works with.
pub struct Maintenance {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    checkpointer: Arc<Checkpointer>,
    merger: Arc<Merger>,
    daily_backup: DailyBackup,
}

impl Maintenance {
    pub fn new(
        db: Arc<Database>,
        schedule: Arc<Schedule>,
        checkpointer: Arc<Checkpointer>,
        merger: Arc<Merger>,
        backups: Arc<Backups>,
    ) -> Self {
        let daily_backup = DailyBackup::new(db.clone(), schedule.clone(), backups);
        Self { db, schedule, checkpointer, merger, daily_backup }
    }

    /// Does each task as it falls due, until the schedule is stopped.
    pub fn run(mut self) {
        while let Some(task) = self.schedule.next() {
            self.db.file().check();
            // The next client's arrival plans these tasks again.
            if !self.db.file().in_use() || self.db.is_shutting_down() {
                continue;
            }
            match task {
                Task::Checkpoint => {
                    if let Err(error) = self.checkpointer.in_background() {
                        self.db.note_failure("background checkpoint", &error);
                    }
                }
                Task::Merge(index, goal) => self.merger.in_background(&index, goal),
                Task::Backup => self.schedule.back_up_after(self.daily_backup.start_if_due()),
            }
        }
    }
}
