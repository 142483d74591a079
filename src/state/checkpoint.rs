//! The checkpoint policy: which mode runs when, and how it shares the file with writers.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::actor::Phase;
use super::core::Core;
use super::error::{Error, Result};
use super::queue::Patience;
use super::seat::Seat;
use super::sqlite::{CheckpointMode, Checkpointed, Conn};
use super::wal::{DUE_FRAMES, OVERDUE_FRAMES, QUICKLY_CUT, RESTART_FRAMES};
use crate::testing::pause;

/// Why a checkpoint runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Occasion {
    #[default]
    Request,
    Close,
    BeforeVacuum,
    AfterVacuum,
    Shutdown,
    Background,
}

impl Occasion {
    fn name(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Close => "close",
            Self::BeforeVacuum => "vacuum",
            Self::AfterVacuum => "after-vacuum",
            Self::Shutdown => "shutdown",
            Self::Background => "background",
        }
    }
}

/// A request for a checkpoint.
#[derive(Clone, Copy)]
pub struct Wish<'a> {
    pub mode: CheckpointMode,
    pub occasion: Occasion,
    /// Whether the `pre_db_checkpoint` hook chose PASSIVE.
    pub hook_says_passive: bool,
    pub schema: Option<&'a str>,
    /// How long TRUNCATE may wait for the write lock and for readers.
    pub timeout: Duration,
}

impl Wish<'_> {
    pub fn new(mode: CheckpointMode, occasion: Occasion, timeout: Duration) -> Self {
        Self { mode, occasion, hook_says_passive: false, schema: None, timeout }
    }
}

impl Core {
    /// Applies the policy to a wish, runs the checkpoint, and counts it.
    pub fn checkpoint(
        &self,
        seat: &Arc<Seat>,
        conn: &Conn,
        has_turn: bool,
        wish: Wish,
    ) -> Result<Checkpointed> {
        let (mode, began) = (self.choose(&wish), Instant::now());
        let own = matches!(
            wish.occasion,
            Occasion::Background | Occasion::Shutdown | Occasion::AfterVacuum
        );
        if !own && !self.wal.falls_idle_by(began + wish.timeout) {
            return Ok(self.leave_to_maintenance(&wish));
        }
        // Inside a transaction SQLite refuses at once, so there is nothing to queue for.
        let queues = mode == CheckpointMode::Truncate && !has_turn && !conn.holds_snapshot();
        if queues && self.wal.backlog() > DUE_FRAMES {
            // Copy the bulk first, so that writers are held up only for the rest.
            self.run_checkpoint(conn, wish.schema, CheckpointMode::Passive)?;
        }
        let patience = Patience { timeout: wish.timeout, outlasts_work: false };
        let turn = queues.then(|| self.queue.wait(seat, patience)).transpose();
        if pause::ENABLED {
            pause::point(&format!("checkpoint-{}", wish.occasion.name()));
        }
        seat.actor.wait_for_locks(began + wish.timeout, true);
        let done = match turn {
            _ if self.signals.reached(Phase::Draining) => {
                self.run_checkpoint(conn, wish.schema, CheckpointMode::Passive)?
            }
            Ok(_turn) => self.run_checkpoint(conn, wish.schema, mode)?,
            // As SQLite does when a writer is in the way: copy what can be copied, and say so.
            Err(_) => Checkpointed {
                busy: true,
                ..self.run_checkpoint(conn, wish.schema, CheckpointMode::Passive)?
            },
        };
        self.count(wish.occasion, &done);
        if wish.occasion != Occasion::Background {
            // Maintenance must see the files at rest again, to notice an overwrite.
            self.maintenance.note_activity(false);
        }
        Ok(done)
    }

    /// Whether a checkpoint now would wait for a backup, or have much to copy or to free.
    pub fn checkpoint_would_be_long(&self) -> bool {
        self.backups.is_running()
            || self.wal.backlog() >= RESTART_FRAMES
            || self.file.wal_bytes() > QUICKLY_CUT
    }

    /// Answers as SQLite does while another connection checkpoints.
    pub fn leave_to_maintenance(&self, wish: &Wish) -> Checkpointed {
        let done = Checkpointed { mode: self.choose(wish), busy: true, frames: -1, copied: -1 };
        self.count(wish.occasion, &done);
        self.maintenance.note_activity(false);
        done
    }

    fn choose(&self, wish: &Wish) -> CheckpointMode {
        let passive = match wish.occasion {
            _ if self.signals.reached(Phase::Draining) => true,
            Occasion::Close => {
                wish.hook_says_passive || self.config().checkpoint.passive_on_close()
            }
            Occasion::BeforeVacuum => {
                wish.hook_says_passive || self.config().checkpoint.passive_before_vacuum()
            }
            _ => false,
        };
        if passive { CheckpointMode::Passive } else { wish.mode }
    }

    pub fn run_checkpoint(
        &self,
        conn: &Conn,
        schema: Option<&str>,
        mode: CheckpointMode,
    ) -> Result<Checkpointed> {
        self.wal.measure(schema, || {
            self.file.note_checkpoint();
            conn.checkpoint(schema, mode)
        })
    }

    fn count(&self, occasion: Occasion, done: &Checkpointed) {
        tracing::debug!(context = occasion.name(), mode = ?done.mode, done.busy, done.frames, done.copied, "checkpoint");
        self.stats.update(|status| {
            let counts = &mut status.checkpoints;
            match done.mode {
                _ if occasion == Occasion::Background => counts.background += 1,
                _ if done.busy => counts.busy += 1,
                // The database has no WAL, so nothing ran.
                _ if done.frames < 0 => {}
                CheckpointMode::Passive => counts.passive += 1,
                CheckpointMode::Truncate => counts.truncate += 1,
            }
        });
    }

    /// Follows up a commit, before its turn ends. Returns whether it added to the WAL.
    pub fn note_commit(&self, seat: &Arc<Seat>, conn: &Conn) -> bool {
        let Some(frames) = conn.observed().wal_frames.take() else { return false };
        self.wal.note_commit(frames);
        if frames >= OVERDUE_FRAMES
            && !self.wal.is_held_back()
            && !seat.actor.expendable.load(SeqCst)
        {
            let wish = Wish::new(CheckpointMode::Passive, Occasion::Background, Duration::ZERO);
            if let Err(error) = self.checkpoint(seat, conn, true, wish) {
                self.note_failure("checkpoint", &error);
            }
        }
        self.maintenance.note_activity(self.wal.backlog() >= DUE_FRAMES);
        true
    }

    /// Logs a failure that no caller is waiting to hear of.
    pub fn note_failure(&self, work: &str, error: &Error) {
        self.note_damage(error);
        if !matches!(error, Error::ShuttingDown) && !error.is(rusqlite::ffi::SQLITE_INTERRUPT) {
            tracing::warn!(%error, "{work} failed");
        }
    }
}
