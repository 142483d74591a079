//! When the maintenance thread's tasks fall due. Any part may plan one here.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::sqlite::FtsIndex;
use crate::sys::sync::lock;

/// How soon a commit reaches the main file, whose mtime `hermes mcp serve` watches.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(500);
/// How long writers must have paused before an index is merged at full speed.
pub const QUIET: Duration = Duration::from_millis(250);
/// How long maintenance waits for a write turn before it tries again later.
pub const TURN_TIMEOUT: Duration = Duration::from_secs(2);

/// The work that is waiting.
#[derive(Default)]
pub struct Schedule {
    due: Mutex<Due>,
    changed: Condvar,
}

#[derive(Default)]
struct Due {
    checkpoint: Option<Instant>,
    merge: Option<Instant>,
    /// A set, so asking again while one is pending adds nothing.
    indexes: Vec<(FtsIndex, MergeGoal)>,
    /// Whether the merge of all segments has begun on the first of those.
    started: bool,
    stopped: bool,
}

/// How far an index is to be merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MergeGoal {
    /// Until FTS5's `merge` command finds nothing to do.
    WhatIsDue,
    /// As FTS5's `optimize` command would.
    OneSegment,
}

pub enum Task {
    Checkpoint,
    Merge(FtsIndex, MergeGoal),
}

impl Schedule {
    pub fn checkpoint_now(&self) {
        self.checkpoint_after(Duration::ZERO);
    }

    pub fn checkpoint_soon(&self) {
        self.checkpoint_after(CHECKPOINT_DELAY);
    }

    /// The file is in use, so this also resumes the tasks that its last close cancelled.
    fn checkpoint_after(&self, delay: Duration) {
        let (mut due, now) = (lock(&self.due), Instant::now());
        let at = now + delay;
        if due.checkpoint.is_none_or(|planned| at < planned) {
            due.checkpoint = Some(at);
            due.merge.get_or_insert(now + QUIET);
            self.changed.notify_one();
        }
    }

    pub fn merge_later(&self, index: FtsIndex, goal: MergeGoal) {
        let mut due = lock(&self.due);
        if due.indexes.iter().all(|(pending, _)| *pending != index) {
            due.indexes.push((index, goal));
        }
        due.merge.get_or_insert_with(Instant::now);
        self.changed.notify_one();
    }

    /// Whether the merge of all segments has begun on the index that is being merged.
    pub fn merge_started(&self) -> bool {
        lock(&self.due).started
    }

    pub fn set_merge_started(&self, started: bool) {
        lock(&self.due).started = started;
    }

    /// Plans the next slice of `index` after `pause`. Without one, the next index has its turn.
    pub fn merge_again(&self, index: &FtsIndex, pause: Option<Duration>) {
        let mut due = lock(&self.due);
        if pause.is_none() {
            due.indexes.retain(|(pending, _)| pending != index);
            due.started = false;
        }
        due.merge = Some(Instant::now() + pause.unwrap_or_default());
    }

    pub fn merges_pending(&self) -> usize {
        lock(&self.due).indexes.len()
    }

    pub fn stop(&self) {
        lock(&self.due).stopped = true;
        self.changed.notify_one();
    }

    /// Sleeps until something is due. With nothing planned, nothing wakes it.
    pub fn next(&self) -> Option<Task> {
        let mut due = lock(&self.due);
        while !due.stopped {
            let now = Instant::now();
            if due.checkpoint.take_if(|at| *at <= now).is_some() {
                return Some(Task::Checkpoint);
            }
            match due.indexes.first().cloned() {
                Some((index, goal)) if due.merge.take_if(|at| *at <= now).is_some() => {
                    return Some(Task::Merge(index, goal));
                }
                Some(_) => {}
                None => due.merge = None,
            }
            due = match [due.checkpoint, due.merge].into_iter().flatten().min() {
                Some(at) => {
                    self.changed
                        .wait_timeout(due, at - now)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
                None => self.changed.wait(due).unwrap_or_else(PoisonError::into_inner),
            };
        }
        None
    }
}
