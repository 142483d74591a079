//! Every checkpoint that the layer runs: [`policy`] picks the mode, and [`Checkpointer`] runs it.

mod policy;
mod wal;
mod writeback;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::db::space::RESERVE_BYTES;
use super::db::{Database, Slot, WaitLimit};
use super::error::Result;
use super::schedule::{QUIET, Schedule, TURN_TIMEOUT};
use super::sqlite::{CheckpointMode, Checkpointed, Conn};
use crate::sys::files;
use crate::testing::pause;
use policy::{DUE_FRAMES, LARGE_FILE_BYTES, LOW_DISK_FILE_BYTES, RESTART_FRAMES, Situation};
use wal::WalTracker;

/// Why a client asks for a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckpointReason {
    #[default]
    Unstated,
    Close,
    BeforeVacuum,
}

/// A checkpoint that a client or a command asks for.
#[derive(Clone, Copy)]
pub struct CheckpointRequest<'a> {
    pub mode: CheckpointMode,
    pub reason: CheckpointReason,
    /// Whether the `pre_db_checkpoint` hook chose PASSIVE.
    pub hook_says_passive: bool,
    /// Whether it is Hermes's routine one, which the background may take over.
    pub is_routine: bool,
    pub backup_running: bool,
    /// The attached database that is meant; `None` for all.
    pub schema: Option<&'a str>,
    /// How long it may wait for the write lock, for readers and for another checkpoint.
    pub timeout: Duration,
}

/// The connection on which a checkpoint runs.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub slot: &'a Arc<Slot>,
    pub conn: &'a Conn,
    /// Whether it has the write turn already.
    pub has_turn: bool,
}

/// Runs checkpoints one at a time, and keeps track of the WAL's length.
pub struct Checkpointer {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    wal: WalTracker,
}

impl Checkpointer {
    pub fn new(db: Arc<Database>, schedule: Arc<Schedule>) -> Arc<Self> {
        Arc::new(Self { db, schedule, wal: WalTracker::default() })
    }

    /// Answers a request. If no checkpoint can run now, the answer is the one that SQLite gives
    /// while another connection checkpoints, and the background does the work.
    pub fn on_request(&self, caller: Caller, request: CheckpointRequest) -> Result<Checkpointed> {
        let situation = self.situation_of(&request);
        let done = self.run(caller, situation, request.schema, request.timeout)?;
        Ok(done.unwrap_or_else(|| {
            let mode = self.decide(situation).unwrap_or(request.mode);
            let put_off = Checkpointed { mode, busy: true, frames: -1, copied: -1 };
            match situation {
                // Nothing stood in its way, and each commit has planned the background's.
                Situation::Routine { asked: CheckpointMode::Passive, .. } => put_off,
                _ => self.conclude(situation, put_off),
            }
        }))
    }

    /// Follows up a statement, before its turn ends. Returns whether it committed to the WAL.
    pub fn after_commit(&self, slot: &Arc<Slot>, conn: &Conn) -> bool {
        let Some(frames) = conn.take_wal_frames() else { return false };
        self.wal.note_commit(frames);
        let (wal, is_upkeep) = (self.wal.length(), slot.control().is_upkeep());
        let situation = match wal.frames >= DUE_FRAMES && !is_upkeep && self.crowds_the_disk() {
            true => Situation::LowDisk { wal },
            false => Situation::AfterCommit { wal, is_upkeep },
        };
        let caller = Caller { slot, conn, has_turn: true };
        if let Err(error) = self.run(caller, situation, None, Duration::ZERO) {
            self.db.note_failure("checkpoint", &error);
        }
        // A checkpoint that is running has not taken its frames off the backlog yet.
        if self.wal.length().backlog >= DUE_FRAMES && !self.wal.is_checkpointing() {
            self.schedule.checkpoint_now();
        } else {
            self.schedule.checkpoint_soon();
        }
        true
    }

    /// Follows up a slice of index merging, before its turn ends.
    pub fn after_merge_slice(
        &self,
        slot: &Arc<Slot>,
        conn: &Conn,
        timeout: Duration,
    ) -> Result<()> {
        self.after_commit(slot, conn);
        let situation = Situation::AfterMergeSlice { wal: self.wal.length() };
        self.run(Caller { slot, conn, has_turn: true }, situation, None, timeout).map(drop)
    }

    /// Empties a WAL that holds a whole copy of the database, before the rewrite's turn ends.
    pub fn after_rewrite(&self, slot: &Arc<Slot>, conn: &Conn, timeout: Duration) -> Result<()> {
        let caller = Caller { slot, conn, has_turn: true };
        self.run(caller, Situation::AfterRewrite, None, timeout).map(drop)
    }

    pub fn at_shutdown(&self) -> Result<()> {
        self.db.with_maintenance_connection(|slot, conn| {
            let caller = Caller { slot, conn, has_turn: false };
            self.run(caller, Situation::Shutdown, None, Duration::ZERO).map(drop)
        })
    }

    /// Copies now what the last close would, so that closing leaves the main file as it is.
    pub fn before_last_close(&self, slot: &Arc<Slot>, conn: &Conn) -> Result<()> {
        let caller = Caller { slot, conn, has_turn: false };
        self.run(caller, Situation::BeforeLastClose, None, Duration::ZERO).map(drop)
    }

    /// One round of the maintenance thread. It plans another unless the WAL is left copied and short.
    pub fn in_background(&self) -> Result<()> {
        self.db.with_maintenance_connection(|slot, conn| {
            let caller = Caller { slot, conn, has_turn: false };
            self.copy_beside_writers(caller)?;
            let is_done = !self.wal.length().held_back && {
                let is_short = self.shorten(caller)?;
                self.wal.length().backlog == 0 && is_short
            };
            if !is_done {
                self.schedule.checkpoint_soon();
            }
            Ok(())
        })
    }

    fn copy_beside_writers(&self, caller: Caller) -> Result<()> {
        let wal = self.wal.length();
        let copy = || self.run(caller, Situation::Background { wal }, None, QUIET).map(drop);
        match wal.backlog >= RESTART_FRAMES {
            true => writeback::alongside(self.db.file().path(), copy),
            false => copy(),
        }
    }

    /// Holds writers up to have the WAL start over, if that is due. False if a cut was put off.
    fn shorten(&self, caller: Caller) -> Result<bool> {
        if self.crowds_the_disk() {
            let situation = Situation::LowDisk { wal: self.wal.length() };
            return self.run(caller, situation, None, QUIET).map(|_| true);
        }
        let file_bytes = self.db.file().wal_bytes();
        let situation = Situation::AfterBackgroundCopy {
            wal: self.wal.length(),
            file_bytes,
            slow_to_cut_for: self.wal.slow_to_cut_for(file_bytes),
            writers_paused: self.db.queue().quiet_for() >= QUIET,
        };
        match self.decide(situation) {
            Some(CheckpointMode::Truncate) => {
                return self.run(caller, situation, None, QUIET).map(|_| true);
            }
            Some(CheckpointMode::Passive) => {
                let limit = WaitLimit::Timeout(TURN_TIMEOUT);
                if let Ok(_turn) = self.db.queue().wait(caller.slot, limit) {
                    self.run(Caller { has_turn: true, ..caller }, situation, None, QUIET)?;
                }
            }
            None => {}
        }
        Ok(file_bytes <= LARGE_FILE_BYTES)
    }

    /// Whether the WAL's file takes room that the database may soon need.
    fn crowds_the_disk(&self) -> bool {
        let (file, wal_bytes) = (self.db.file(), self.db.file().wal_bytes());
        // Copying the WAL may take as much room again.
        wal_bytes > LOW_DISK_FILE_BYTES
            && files::free_bytes(file.path()).is_ok_and(|free| free < RESERVE_BYTES + wal_bytes)
    }

    fn situation_of(&self, request: &CheckpointRequest) -> Situation {
        let CheckpointRequest { mode: asked, hook_says_passive, backup_running, .. } = *request;
        let config = || self.db.config().checkpoint;
        match request.reason {
            CheckpointReason::Close => {
                let prefers_passive = hook_says_passive || config().passive_on_close();
                Situation::Close { asked, prefers_passive }
            }
            CheckpointReason::BeforeVacuum => {
                let prefers_passive = hook_says_passive || config().passive_before_vacuum();
                Situation::BeforeVacuum { asked, prefers_passive }
            }
            CheckpointReason::Unstated if request.is_routine => {
                let (wal, file_bytes) = (self.wal.length(), self.db.file().wal_bytes());
                Situation::Routine { asked, backup_running, wal, file_bytes }
            }
            CheckpointReason::Unstated => Situation::Asked(asked),
        }
    }

    fn decide(&self, situation: Situation) -> Option<CheckpointMode> {
        policy::decide(situation, self.db.is_shutting_down())
    }

    /// Runs the checkpoint that the policy picks. `None` if none ran.
    fn run(
        &self,
        Caller { slot, conn, has_turn }: Caller,
        situation: Situation,
        schema: Option<&str>,
        timeout: Duration,
    ) -> Result<Option<Checkpointed>> {
        let Some(mode) = self.decide(situation) else { return Ok(None) };
        let deadline = Instant::now() + timeout;
        if situation.is_asked() && !self.wal.falls_idle_by(deadline) {
            return Ok(None);
        }
        let passive = || self.call_sqlite(conn, schema, CheckpointMode::Passive);
        // TRUNCATE takes the write lock. Inside a transaction SQLite refuses it at once, so
        // there is nothing to queue for.
        let queues = mode == CheckpointMode::Truncate && !has_turn && !conn.holds_snapshot();
        if queues && self.wal.length().backlog > DUE_FRAMES {
            // Copy the bulk first, so that writers are held up only for the rest.
            passive()?;
        }
        let turn = queues.then(|| self.db.queue().wait(slot, WaitLimit::Timeout(timeout)));
        if pause::ENABLED {
            pause::point(&format!("checkpoint-{}", situation.name()));
        }
        slot.control().wait_for_locks_unless_writers_queue(deadline);
        // A shutdown may have begun during the wait.
        let done = match (self.decide(situation), &turn) {
            // As SQLite does when a writer is in the way: copy what can be copied, and say so.
            (Some(CheckpointMode::Truncate), Some(Err(_))) => {
                Checkpointed { busy: true, ..passive()? }
            }
            (latest, _) => self.call_sqlite(conn, schema, latest.unwrap_or(mode))?,
        };
        drop(turn);
        Ok(Some(self.conclude(situation, done)))
    }

    fn call_sqlite(
        &self,
        conn: &Conn,
        schema: Option<&str>,
        mode: CheckpointMode,
    ) -> Result<Checkpointed> {
        self.wal.measure(schema, || {
            let refused = Checkpointed { mode, busy: true, frames: -1, copied: -1 };
            self.db.file().guard_checkpoint(|| conn.checkpoint(schema, mode)).unwrap_or_else(|| {
                // The maintenance thread checks the file before each task.
                self.schedule.checkpoint_now();
                Ok(refused)
            })
        })
    }

    /// Logs and counts a checkpoint.
    fn conclude(&self, situation: Situation, done: Checkpointed) -> Checkpointed {
        tracing::debug!(context = situation.name(), mode = ?done.mode, done.busy, done.frames, done.copied, "checkpoint");
        if matches!(situation, Situation::BeforeLastClose) {
            // It is part of the last close, which is counted as one and needs no follow-up.
            return done;
        }
        self.db.stats().update(|status| {
            let counts = &mut status.checkpoints;
            match done.mode {
                _ if situation.is_automatic() => counts.background += 1,
                _ if done.busy => counts.busy += 1,
                // The database has no WAL, so nothing ran.
                _ if done.frames < 0 => {}
                CheckpointMode::Passive => counts.passive += 1,
                CheckpointMode::Truncate => counts.truncate += 1,
            }
        });
        if !situation.is_automatic() {
            // The background copies whatever this one had to leave.
            self.schedule.checkpoint_soon();
        }
        done
    }
}
