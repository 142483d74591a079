//! The requests that the state layer serves.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::actor::Phase;
use super::backup::{Progress, RestorePlan, Restored, Snapshot, SnapshotKind};
use super::connection::{ConnectOptions, Connection, Rows};
use super::core::Core;
use super::error::{Error, Result};
use super::pending::Pending;
use super::session::{Session, Setup};
use super::sqlite::{CheckpointMode, Checkpointed};
use super::stats::Status;
use super::store::{Lease, LeaseRequest, Record, Retention};
use super::transcript::{self, PastCall, TranscriptError};
use super::value::Value;

/// Sends requests to a [`StateLayer`](super::StateLayer). Requests run side by side, so
/// wait for a reply before sending a request that depends on it.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<Core>);

impl Handle {
    /// Opens a SQL connection. `state.db` stays open until the last one is dropped.
    pub fn connect(&self, options: ConnectOptions) -> Pending<Connection> {
        self.send(move |core| Connection::open(core, options))
    }

    /// Runs one query on a pooled read-only connection.
    pub fn query(&self, sql: impl Into<String>, parameters: Vec<Value>) -> Pending<Rows> {
        let sql = sql.into();
        self.send(move |core| core.query(&sql, parameters))
    }

    /// Checkpoints the WAL. TRUNCATE takes its turn in the writer queue.
    pub fn checkpoint(&self, mode: CheckpointMode) -> Pending<Checkpointed> {
        self.send(move |core| core.existing_session()?.checkpoint(mode))
    }

    /// Optimises the full-text indexes, rebuilds the file, and returns its free space.
    pub fn vacuum(&self) -> Pending<()> {
        self.send(|core| core.existing_session()?.vacuum())
    }

    /// Counters and warnings. This is answered even during a shutdown.
    pub fn status(&self) -> Pending<Status> {
        self.send_always(|core| Ok(core.status()))
    }

    /// A session's active messages as Claude-shaped JSONL, from one snapshot.
    pub fn transcript(&self, session: impl Into<String>) -> Pending<String> {
        self.transcript_as_of(session.into(), None)
    }

    /// Writes a session's transcript to a private file, by atomic replace, and gives its path.
    pub fn publish_transcript(&self, session: impl Into<String>) -> Pending<PathBuf> {
        let session = session.into();
        self.send(move |core| {
            core.transcripts.publish(&session, || core.transcript(&session, None))
        })
    }

    /// Takes a compression-veto lease, or renews the holder's lease on that session.
    pub fn take_lease(&self, request: LeaseRequest) -> Pending<Lease> {
        self.send(move |core| core.store.take_lease(&request))
    }

    /// Makes a live lease last for `ttl` from now.
    pub fn renew_lease(&self, id: impl Into<String>, ttl: Duration) -> Pending<Lease> {
        let id = id.into();
        self.send(move |core| core.store.renew_lease(&id, ttl))
    }

    /// Ends a live lease.
    pub fn release_lease(&self, id: impl Into<String>) -> Pending<()> {
        let id = id.into();
        self.send(move |core| core.store.release_lease(&id))
    }

    /// The live leases of one session, or of all.
    pub fn leases(&self, session: Option<String>) -> Pending<Vec<Lease>> {
        self.send(move |core| core.store.leases(session.as_deref()))
    }

    pub(crate) fn transcript_as_of(&self, session: String, as_of: Option<i64>) -> Pending<String> {
        self.send(move |core| core.transcript(&session, as_of))
    }

    pub(crate) fn past_calls(
        &self,
        session: Option<String>,
        limit: usize,
    ) -> Pending<Vec<PastCall>> {
        self.send(move |core| {
            Ok(core
                .read(|conn| transcript::past_calls(conn, session.as_deref(), limit))?
                .unwrap_or_default())
        })
    }

    pub(crate) fn append_record(
        &self,
        log: String,
        body: Vec<u8>,
        keep: Retention,
    ) -> Pending<i64> {
        self.send(move |core| core.store.append_record(&log, &body, keep))
    }

    pub(crate) fn records(
        &self,
        log: String,
        before: Option<i64>,
        limit: usize,
    ) -> Pending<Vec<Record>> {
        self.send(move |core| core.store.records(&log, before, limit))
    }

    pub(crate) fn remove_record(&self, log: String, id: i64) -> Pending<()> {
        self.send(move |core| core.store.remove_record(&log, id))
    }

    pub(crate) fn check_integrity(&self) -> Pending<Vec<String>> {
        self.send(|core| core.check_integrity())
    }

    pub(crate) fn backup(&self, progress: Sender<Progress>) -> Pending<Snapshot> {
        self.send(move |core| core.back_up(SnapshotKind::Manual, &|step| _ = progress.send(step)))
    }

    pub(crate) fn plan_restore(&self, snapshot: PathBuf) -> Pending<RestorePlan> {
        self.send(move |core| core.plan_restore(&snapshot))
    }

    pub(crate) fn restore(&self, snapshot: PathBuf) -> Pending<Restored> {
        self.send(move |core| core.restore(&snapshot))
    }

    /// A session for the daemon, whose own thread drives it: a hop per statement would cost
    /// as much as the socket does.
    pub(crate) fn session(&self, setup: Setup) -> Result<Session> {
        self.0.nul_ends_trigrams.store(setup.nul_ends_trigrams, SeqCst);
        Session::open(&self.0, setup)
    }

    pub(crate) fn clients(&self) -> usize {
        self.0.stats.snapshot().clients
    }

    fn send<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Core>) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.send_always(|core| {
            if core.signals.reached(Phase::Draining) {
                Err(Error::ShuttingDown)
            } else {
                work(core)
            }
        })
    }

    /// Each request gets a thread, so that a long one holds up no other.
    fn send_always<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Core>) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let ((reply, pending), core) = (Pending::new(), self.0.clone());
        let refusal = reply.clone();
        if let Err(cause) = std::thread::Builder::new()
            .name("request".into())
            .spawn(move || reply.send(work(&core)))
        {
            let _ = refusal.send(Err(Error::no_thread(cause)));
        }
        pending
    }
}

impl Core {
    fn transcript(&self, session: &str, as_of: Option<i64>) -> Result<String> {
        let built = self.read(|conn| transcript::build(conn, session, as_of))?;
        built.ok_or_else(|| TranscriptError::UnknownSession(session.into()).into())
    }

    fn status(&self) -> Status {
        let mut warnings = self.store.warnings();
        if let Err(Error::Unavailable(why)) = self.read(transcript::check_schema) {
            warnings.push(why);
        }
        warnings.extend(self.backups.warning());
        let mut status = self.stats.snapshot();
        warnings.append(&mut status.warnings);
        status.writes.waiting = self.signals.writers_waiting.load(SeqCst);
        Status { warnings, merges_pending: self.maintenance.merges_pending(), ..status }
    }
}
