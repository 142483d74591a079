//! The thread that checkpoints and merges indexes, so that writers need not.

mod merge;

use std::sync::Arc;

pub use merge::Merger;

use super::checkpoint::Checkpointer;
use super::db::Database;
use super::schedule::{Schedule, Task};

/// What the maintenance thread works with.
pub struct Maintenance {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    checkpointer: Arc<Checkpointer>,
    merger: Arc<Merger>,
}

impl Maintenance {
    pub fn new(
        db: Arc<Database>,
        schedule: Arc<Schedule>,
        checkpointer: Arc<Checkpointer>,
        merger: Arc<Merger>,
    ) -> Self {
        Self { db, schedule, checkpointer, merger }
    }

    /// Does each task as it falls due, until the schedule is stopped.
    pub fn run(self) {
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
            }
        }
    }
}
