//! One client's SQL connection, on the thread that serves that client.

mod admin;
mod bulk;
mod commit;
mod execute;
mod pragma;
mod request;
mod run;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;

pub use request::{Begin, Job, Misuse, Outcome, Parameters, Request};

use super::actor::{Activity, Actor, Phase, Probe};
use super::core::Core;
use super::error::{Error, Result};
use super::file::{Open, User};
use super::seat::Seat;
use super::settle::CommitRecord;
use super::sqlite::Access;
use pragma::Settings;

/// Takes a statement's rows as they come. It must not block, or it would pin the WAL.
pub trait RowSink {
    fn row(&mut self, values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()>;
}

/// How a session starts.
#[derive(Default)]
pub struct Setup {
    pub access: Access,
    pub busy_timeout: Duration,
    /// PRAGMA statements that an earlier session of this client ran, by name.
    pub settings: Vec<(String, String)>,
    /// Whether the client's own SQLite stops making trigrams at a NUL.
    pub nul_ends_trigrams: bool,
    /// Whether the client can outlive this process, and so needs a commit record.
    pub remote: bool,
    pub gone: Option<Probe>,
}

pub struct Session {
    core: Arc<Core>,
    user: Option<User>,
    seat: Arc<Seat>,
    access: Access,
    nul_ends_trigrams: bool,
    settings: Settings,
    record: Option<CommitRecord>,
    /// Whether SAVEPOINT began the open transaction, so that a RELEASE may commit it.
    began_with_savepoint: bool,
}

impl Session {
    pub fn open(core: &Arc<Core>, setup: Setup) -> Result<Self> {
        if core.signals.reached(Phase::Draining) {
            return Err(Error::ShuttingDown);
        }
        core.stats.update(|status| status.clients += 1);
        let mut session = Self {
            core: core.clone(),
            user: Some(core.file.enter()),
            seat: core.file.new_seat(false, setup.gone),
            access: setup.access,
            nul_ends_trigrams: setup.nul_ends_trigrams,
            settings: Settings::new(setup.busy_timeout, setup.settings),
            record: None,
            began_with_savepoint: false,
        };
        let seat = session.seat.clone();
        let mut place = seat.lock();
        place.open = Some(session.connect()?);
        drop(place);
        if setup.access != Access::ReadOnly {
            // A file that goes missing later is an error, not a reason to start an empty one.
            session.access = Access::ReadWrite;
            if setup.remote {
                let record = CommitRecord::create(&core.home);
                session.record =
                    record.inspect_err(|error| tracing::warn!(%error, "no commit record")).ok();
            }
        }
        core.maintenance.note_activity(false);
        Ok(session)
    }

    pub fn record(&self) -> Option<&CommitRecord> {
        self.record.as_ref()
    }

    pub fn actor(&self) -> &Arc<Actor> {
        &self.seat.actor
    }

    /// Carries out one request. Its rows go to `rows`, even if it then fails.
    pub fn serve(&mut self, request: Request, rows: &mut dyn RowSink) -> Outcome {
        self.core.file.check();
        let seat = self.seat.clone();
        let mut place = seat.lock();
        seat.actor.interrupted.store(false, SeqCst);
        seat.actor.set_activity(Activity::Running);
        let mut outcome = Outcome { trace: request.trace.then(Vec::new), ..Outcome::default() };
        let result = self.attend(&mut place, request, rows, &mut outcome);
        outcome.error = result.err().inspect(|error| self.core.note_damage(error));
        outcome.in_transaction = place.in_transaction();
        if let Some(open) = &place.open {
            outcome.last_rowid = open.conn.last_insert_rowid();
            outcome.total_changes = open.conn.total_changes();
        }
        seat.actor.set_activity(Activity::Idle(Instant::now()));
        outcome
    }

    fn connect(&mut self) -> Result<Open> {
        let mut open = self.core.file.open(&self.seat, self.access)?;
        open.needs_trigram_rule = self.nul_ends_trigrams;
        self.seat.actor.wait_for_locks(Instant::now() + self.settings.busy_timeout, false);
        self.settings.replay(&open.conn)?;
        Ok(open)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.seat.lock().abort();
        // If this is the last user, the last close takes this connection along with the rest.
        self.user = None;
        self.core.file.vacate(&self.seat);
        self.core.stats.update(|status| status.clients -= 1);
    }
}
