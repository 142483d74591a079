//! The thread that checkpoints and merges indexes, so that writers need not.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::actor::Phase;
use super::checkpoint::{Occasion, Wish};
use super::core::Core;
use super::error::Result;
use super::merge::{Index, Slice};
use super::queue::Patience;
use super::schedule::{QUIET, Task};
use super::seat::or_open;
use super::sqlite::{Access, CheckpointMode, Conn};
use super::wal::RESTART_FRAMES;
use super::writeback;

/// A WAL file that has grown past this is cut back.
const WAL_FILE_LIMIT: u64 = 48 << 20;
/// For how long a file that is slow to cut back is reused, unless writers pause.
const LATEST_CUT: Duration = Duration::from_secs(60);
/// How long maintenance waits for a turn before it tries again later.
const TURN_TIMEOUT: Duration = Duration::from_secs(2);

impl Core {
    /// The maintenance thread's whole life.
    pub fn maintain(self: &Arc<Self>) {
        while let Some(task) = self.maintenance.next() {
            self.file.check();
            if !self.file.in_use() || self.signals.reached(Phase::Draining) {
                continue;
            }
            match task {
                Task::Checkpoint => {
                    if let Err(error) = self.as_keeper(|conn| self.tend_wal(conn)) {
                        self.note_failure("background checkpoint", &error);
                    }
                }
                Task::Merge(index) => self.tend_index(&index),
                Task::Backup => self.maintenance.back_up_after(self.tend_backups()),
            }
        }
    }

    /// Runs `work` on the maintenance connection.
    pub fn as_keeper<T>(&self, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        let seat = &self.file.keeper;
        let mut place = seat.lock();
        let open = or_open(&mut place.open, || self.file.open(seat, Access::ReadWrite))?;
        seat.actor.wait_for_locks(Instant::now() + QUIET, true);
        // A connection finds the WAL only by reading.
        open.conn.uninterrupted(|| open.conn.execute_batch("PRAGMA schema_version"))?;
        work(&open.conn)
    }

    fn tend_wal(&self, conn: &Conn) -> Result<()> {
        let seat = &self.file.keeper;
        let wish = |mode| Wish::new(mode, Occasion::Background, QUIET);
        let copy = || self.checkpoint(seat, conn, false, wish(CheckpointMode::Passive));
        if self.wal.backlog() >= RESTART_FRAMES {
            writeback::alongside(self.file.path(), copy)?;
        } else if self.wal.backlog() > 0 || self.wal.is_held_back() {
            copy()?;
        }
        if self.wal.is_held_back() {
            self.maintenance.note_activity(false);
            return Ok(());
        }
        let bytes = self.file.wal_bytes();
        let awaits_pause = self.wal.long_for(bytes).is_some_and(|time| time < LATEST_CUT)
            && self.queue.quiet_for() < QUIET;
        if bytes > WAL_FILE_LIMIT && !awaits_pause {
            self.checkpoint(seat, conn, false, wish(CheckpointMode::Truncate))?;
        } else if self.wal.frames() >= RESTART_FRAMES && self.wal.backlog() > 0 {
            // The WAL starts over only if a writer finds all of it copied, which never
            // happens while writers follow one another without a gap.
            let patience = Patience { timeout: TURN_TIMEOUT, outlasts_work: false };
            if let Ok(_turn) = self.queue.wait(seat, patience) {
                self.checkpoint(seat, conn, true, wish(CheckpointMode::Passive))?;
            }
        }
        let is_all_copied = || {
            let done = self.run_checkpoint(conn, None, CheckpointMode::Passive);
            done.is_ok_and(|done| !done.busy && done.frames >= 0 && done.frames == done.copied)
        };
        if self.wal.backlog() > 0 || !self.file.note_at_rest(is_all_copied) || awaits_pause {
            // A reader is in the way, more was written, or the file has yet to be cut back.
            self.maintenance.note_activity(false);
        }
        Ok(())
    }

    /// Does one slice. While clients write, FTS5's own merging keeps the segments few, so
    /// slices come slowly; the merge of everything into one segment waits for a pause.
    fn tend_index(&self, index: &Index) {
        let quiet = self.queue.quiet_for() >= QUIET;
        let unfinished = self.as_keeper(|conn| {
            let slice =
                |slice| self.merge_slice(&self.file.keeper, conn, index, slice, TURN_TIMEOUT);
            let worked = slice(Slice::Continue)?;
            // Starting over after each write would rewrite the whole index again and again.
            if worked || self.maintenance.merge_started() {
                return Ok(worked);
            }
            let unfinished = !quiet || slice(Slice::StartOver)?;
            self.maintenance.set_merge_started(quiet);
            Ok(unfinished)
        });
        let passing = [rusqlite::ffi::SQLITE_BUSY, rusqlite::ffi::SQLITE_INTERRUPT];
        let pause = match unfinished {
            Ok(true) if quiet => Some(Duration::ZERO),
            Ok(true) => Some(QUIET),
            Ok(false) => None,
            Err(error) if passing.iter().any(|code| error.is(*code)) => Some(TURN_TIMEOUT),
            Err(error) => {
                self.note_failure("merging a full-text index", &error);
                None
            }
        };
        self.maintenance.merge_again(index, pause);
    }
}
