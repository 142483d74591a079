//! One client's SQL connection, on the thread that serves that client.
//!
//! A [`Request`] goes from [`Proxy::serve`] through `jobs` (which statements, in which order)
//! to `statement` (the write turn and the rows) and `commit`. `pragma` and `bulk` hold the
//! statements that get special treatment.

mod bulk;
mod commands;
mod commit;
mod jobs;
mod pragma;
mod request;
mod retry;
mod statement;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub use request::{Begin, Job, Misuse, Outcome, Parameters, Request, RowSink};

use super::checkpoint::Checkpointer;
use super::commit_record::CommitRecord;
use super::db::{Activity, Cancel, Control, Database, KeepOpen, OpenConnection, Role, Slot};
use super::error::{Error, Result};
use super::maintenance::Merger;
use super::recovery::Recovery;
use super::schedule::Schedule;
use super::sqlite::Access;
use pragma::Settings;

/// The parts of the layer that every proxy uses.
pub struct Services {
    db: Arc<Database>,
    schedule: Arc<Schedule>,
    checkpointer: Arc<Checkpointer>,
    merger: Arc<Merger>,
    recovery: Arc<Recovery>,
    /// How many proxies are open and have not begun to close.
    proxies: AtomicUsize,
}

impl Services {
    pub fn new(
        db: Arc<Database>,
        schedule: Arc<Schedule>,
        checkpointer: Arc<Checkpointer>,
        merger: Arc<Merger>,
        recovery: Arc<Recovery>,
    ) -> Arc<Self> {
        let proxies = AtomicUsize::new(0);
        Arc::new(Self { db, schedule, checkpointer, merger, recovery, proxies })
    }
}

/// How a proxy starts.
#[derive(Default)]
pub struct Setup {
    pub access: Access,
    pub busy_timeout: Duration,
    /// PRAGMA statements that an earlier proxy of this client ran, by name.
    pub settings: Vec<(String, String)>,
    /// Whether the client's own SQLite stops making trigrams at a NUL.
    pub nul_ends_trigrams: bool,
    /// Whether the client can outlive this process, and so needs a commit record.
    pub remote: bool,
    pub cancel: Cancel,
}

pub struct Proxy {
    services: Arc<Services>,
    keep_open: Option<KeepOpen>,
    slot: Arc<Slot>,
    access: Access,
    nul_ends_trigrams: bool,
    settings: Settings,
    record: Option<CommitRecord>,
    /// Whether SAVEPOINT began the open transaction, so that a RELEASE may commit it.
    began_with_savepoint: bool,
    /// When the files were last checked for this client.
    checked_at: Instant,
}

impl Proxy {
    pub(super) fn open(services: &Arc<Services>, role: Role, setup: Setup) -> Result<Self> {
        let db = &services.db;
        if db.is_shutting_down() {
            return Err(Error::ShuttingDown);
        }
        db.stats().update(|status| status.clients += 1);
        services.proxies.fetch_add(1, SeqCst);
        let mut proxy = Self {
            services: services.clone(),
            keep_open: Some(db.file().keep_open()),
            slot: db.file().new_slot(role, setup.cancel),
            access: setup.access,
            nul_ends_trigrams: setup.nul_ends_trigrams,
            settings: Settings::new(setup.busy_timeout, setup.settings),
            record: None,
            began_with_savepoint: false,
            checked_at: Instant::now(),
        };
        proxy.slot.clone().lock().connect(|| proxy.connect())?;
        if setup.access != Access::ReadOnly {
            // A file that goes missing later is an error, not a reason to start an empty one.
            proxy.access = Access::ReadWrite;
            if setup.remote {
                let record = CommitRecord::create(db.home());
                proxy.record =
                    record.inspect_err(|error| tracing::warn!(%error, "no commit record")).ok();
            }
        }
        services.schedule.checkpoint_soon();
        services.recovery.keeper.client_arrived(setup.remote.then_some(setup.nul_ends_trigrams));
        Ok(proxy)
    }

    pub fn record(&self) -> Option<&CommitRecord> {
        self.record.as_ref()
    }

    pub fn control(&self) -> &Arc<Control> {
        self.slot.control()
    }

    /// Runs a request on the files as they are.
    fn attempt(&mut self, request: &Request, rows: &mut dyn RowSink) -> Outcome {
        let slot = self.slot.clone();
        let mut state = slot.lock();
        slot.control().begin_request();
        let mut outcome = Outcome { trace: request.trace.then(Vec::new), ..Outcome::default() };
        let result = self.run_job(&mut state, request, rows, &mut outcome);
        outcome.error = result.err().inspect(|error| self.db().damage().note(error));
        outcome.in_transaction = state.in_transaction();
        if let Some(conn) = state.conn() {
            outcome.last_rowid = conn.last_insert_rowid();
            outcome.total_changes = conn.total_changes();
        }
        slot.control().set_activity(Activity::Idle(Instant::now()));
        outcome
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.slot.lock().in_transaction()
    }

    /// Rolls back what is left of a transaction, and refuses statements up to a ROLLBACK.
    pub(super) fn lose_transaction(&self) {
        let mut state = self.slot.lock();
        state.abort();
        state.set_lost_transaction(true);
    }

    fn db(&self) -> &Database {
        &self.services.db
    }

    fn timeout(&self) -> Duration {
        self.settings.busy_timeout()
    }

    /// Gives the next statement the whole busy timeout for SQLite's locks.
    fn restart_lock_timeout(&self) {
        self.control().wait_for_locks(Instant::now() + self.timeout());
    }

    /// Opens a connection with the client's settings, at first or after the layer closed one.
    fn connect(&mut self) -> Result<OpenConnection> {
        let conn = self.db().file().open(&self.slot, self.access)?;
        conn.set_late_sync(true);
        if self.nul_ends_trigrams {
            conn.end_trigrams_at_nul()?;
        }
        self.restart_lock_timeout();
        self.settings.replay(&conn)?;
        self.services.recovery.history.watch(&conn);
        Ok(conn)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.slot.lock().abort();
        if self.services.proxies.fetch_sub(1, SeqCst) == 1 {
            self.services.recovery.keeper.before_last_close();
        }
        // If nobody else keeps the file open, the last close takes this connection with the rest.
        self.keep_open = None;
        self.db().file().close_slot(&self.slot);
        self.db().stats().update(|status| status.clients -= 1);
    }
}
