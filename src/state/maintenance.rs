//! The thread that checkpoints and merges indexes, so that writers need not.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::actor::Phase;
use super::checkpoint::{CheckpointMode, Occasion, RESTART_FRAMES, Wish};
use super::core::Core;
use super::error::Result;
use super::merge::{Index, Slice};
use super::queue::Patience;
use super::sqlite::{Access, Conn};
use crate::sync::lock;

/// How soon a commit reaches the main file, whose mtime `hermes mcp serve` watches.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(500);
/// A WAL file that has grown past this is cut back.
const WAL_FILE_LIMIT: u64 = 48 << 20;
/// How long writers must have paused before an index is merged at full speed.
const QUIET: Duration = Duration::from_millis(250);
/// How long maintenance waits for a turn before it tries again later.
const TURN_TIMEOUT: Duration = Duration::from_secs(2);
/// A command that is over sooner than this does not start a daily backup.
const FIRST_BACKUP_DELAY: Duration = Duration::from_secs(10);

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
    backup: Option<Instant>,
    /// A set, so asking again while one is pending adds nothing.
    indexes: Vec<Index>,
    /// Whether the merge of all segments has begun on the first of those.
    started: bool,
    stopped: bool,
}

enum Task {
    Checkpoint,
    Merge(Index),
    Backup,
}

impl Schedule {
    /// Asks for a checkpoint, at once or soon, and resumes merges that a last close cancelled.
    pub fn note_activity(&self, urgent: bool) {
        let (mut due, now) = (lock(&self.due), Instant::now());
        let at = if urgent { now } else { now + CHECKPOINT_DELAY };
        if due.checkpoint.is_none_or(|planned| at < planned) {
            due.checkpoint = Some(at);
            due.merge.get_or_insert(now + QUIET);
            due.backup.get_or_insert(now + FIRST_BACKUP_DELAY);
            self.changed.notify_one();
        }
    }

    pub fn merge_later(&self, index: Index) {
        let mut due = lock(&self.due);
        if !due.indexes.contains(&index) {
            due.indexes.push(index);
        }
        due.merge.get_or_insert_with(Instant::now);
        self.changed.notify_one();
    }

    /// Has the next client's arrival bring a backup that was cancelled.
    pub fn back_up_soon(&self) {
        lock(&self.due).backup = None;
    }

    pub fn merges_pending(&self) -> usize {
        lock(&self.due).indexes.len()
    }

    pub fn stop(&self) {
        lock(&self.due).stopped = true;
        self.changed.notify_one();
    }

    /// Sleeps until something is due. With nothing planned, nothing wakes it.
    fn next(&self) -> Option<Task> {
        let mut due = lock(&self.due);
        while !due.stopped {
            let now = Instant::now();
            if due.checkpoint.take_if(|at| *at <= now).is_some() {
                return Some(Task::Checkpoint);
            }
            if due.backup.take_if(|at| *at <= now).is_some() {
                return Some(Task::Backup);
            }
            match due.indexes.first().cloned() {
                Some(index) if due.merge.take_if(|at| *at <= now).is_some() => {
                    return Some(Task::Merge(index));
                }
                Some(_) => {}
                None => due.merge = None,
            }
            due = match [due.checkpoint, due.merge, due.backup].into_iter().flatten().min() {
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
                Task::Backup => {
                    let again = self.tend_backups();
                    lock(&self.maintenance.due).backup = Some(Instant::now() + again);
                }
            }
        }
    }

    /// Runs `work` on the maintenance connection.
    pub fn as_keeper<T>(&self, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        let seat = &self.file.keeper;
        let mut place = seat.lock();
        let open = match &mut place.open {
            Some(open) => open,
            empty => empty.insert(self.file.open(seat, Access::ReadWrite)?),
        };
        seat.actor.wait_for_locks(Instant::now() + QUIET, true);
        // A connection finds the WAL only by reading.
        open.conn.uninterrupted(|| open.conn.execute_batch("PRAGMA schema_version"))?;
        work(&open.conn)
    }

    fn tend_wal(&self, conn: &Conn) -> Result<()> {
        let seat = &self.file.keeper;
        let wish = |mode| Wish::new(mode, Occasion::Background, QUIET);
        if self.wal.backlog() > 0 || self.wal.is_held_back() {
            self.checkpoint(seat, conn, false, wish(CheckpointMode::Passive))?;
        }
        if self.wal.is_held_back() {
            self.maintenance.note_activity(false);
            return Ok(());
        }
        if self.file.wal_bytes() > WAL_FILE_LIMIT {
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
        if self.wal.backlog() > 0 || !self.file.note_at_rest(is_all_copied) {
            // A reader is in the way, or more was written.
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
            if worked || lock(&self.maintenance.due).started {
                return Ok(worked);
            }
            let unfinished = !quiet || slice(Slice::StartOver)?;
            lock(&self.maintenance.due).started = quiet;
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
        let mut due = lock(&self.maintenance.due);
        if pause.is_none() {
            due.indexes.retain(|pending| pending != index);
            due.started = false;
        }
        due.merge = Some(Instant::now() + pause.unwrap_or_default());
    }
}
