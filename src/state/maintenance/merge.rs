//! Optimising a full-text index in short slices, with writers let in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::ffi;

use crate::state::checkpoint::Checkpointer;
use crate::state::db::{Database, Slot, WaitLimit};
use crate::state::error::{Error, Result};
use crate::state::history::History;
use crate::state::schedule::{MergeGoal, QUIET, Schedule, TURN_TIMEOUT};
use crate::state::sqlite::{Conn, FtsIndex};

/// Index pages written per slice. FTS5 ends a slice only between two terms.
const SLICE_PAGES: i64 = 64;

/// Whether a slice carries on with merges that are due, or starts one of all segments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slice {
    Continue,
    StartOver,
}

pub struct Merger {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    checkpointer: Arc<Checkpointer>,
    history: Arc<History>,
}

impl Merger {
    pub fn new(
        db: Arc<Database>,
        schedule: Arc<Schedule>,
        checkpointer: Arc<Checkpointer>,
        history: Arc<History>,
    ) -> Arc<Self> {
        Arc::new(Self { db, schedule, checkpointer, history })
    }

    /// Merges all of an index's present segments into one, as `'optimize'` would.
    pub fn optimize(
        &self,
        slot: &Arc<Slot>,
        conn: &Conn,
        index: &FtsIndex,
        timeout: Duration,
    ) -> Result<()> {
        let mut slice = Slice::StartOver;
        while self.slice(slot, conn, index, slice, timeout)? {
            if slot.control().must_stop() {
                return Err(Error::interrupted());
            }
            slice = Slice::Continue;
        }
        Ok(())
    }

    /// Does one slice, and plans the next. While clients write, FTS5's own merging keeps the
    /// segments few, so slices come slowly; the merge of everything into one waits for a pause.
    pub(super) fn in_background(&self, index: &FtsIndex, goal: MergeGoal) {
        let quiet = self.db.queue().quiet_for() >= QUIET;
        let unfinished = self.db.with_maintenance_connection(|slot, conn| {
            self.history.watch(conn);
            let slice = |slice| self.slice(slot, conn, index, slice, TURN_TIMEOUT);
            let worked = slice(Slice::Continue)?;
            // Starting over after each write would rewrite the whole index again and again.
            if worked || goal == MergeGoal::WhatIsDue || self.schedule.merge_started() {
                return Ok(worked);
            }
            let unfinished = !quiet || slice(Slice::StartOver)?;
            self.schedule.set_merge_started(quiet);
            Ok(unfinished)
        });
        let pause = match unfinished {
            Ok(true) if quiet => Some(Duration::ZERO),
            Ok(true) => Some(QUIET),
            Ok(false) => None,
            Err(error) if error.is(ffi::SQLITE_BUSY) || error.is(ffi::SQLITE_INTERRUPT) => {
                Some(TURN_TIMEOUT)
            }
            Err(error) => {
                self.db.note_failure("merging a full-text index", &error);
                None
            }
        };
        self.schedule.merge_again(index, pause);
    }

    /// Merges for one write turn. Returns whether there was anything to do.
    fn slice(
        &self,
        slot: &Arc<Slot>,
        conn: &Conn,
        index: &FtsIndex,
        slice: Slice,
        timeout: Duration,
    ) -> Result<bool> {
        crate::testing::pause::point("merge");
        let (queue, control) = (self.db.queue(), slot.control());
        let _turn;
        if control.is_background() {
            _turn = queue.wait(slot, WaitLimit::Timeout(timeout))?;
            control.wait_for_locks_unless_writers_queue(Instant::now() + timeout);
        } else {
            _turn = queue.wait(slot, WaitLimit::IdleTimeout(timeout))?;
            control.wait_for_locks(Instant::now() + timeout);
        }
        let pages = if slice == Slice::StartOver { -SLICE_PAGES } else { SLICE_PAGES };
        // No row changes, but the history must know whose commit this is.
        self.history.before_write(conn);
        let worked = index.merge(conn, pages)?;
        self.history.after_write(conn);
        self.checkpointer.after_merge_slice(slot, conn, timeout)?;
        self.db.stats().update(|status| status.merge_slices += u64::from(worked));
        Ok(worked)
    }
}
