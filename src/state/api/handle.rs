//! Sending requests to the layer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::connection::{ConnectOptions, Connection};
use super::parts::Parts;
use super::pending::{Pending, Reply};
use super::request::Request;
use super::rows::Rows;
use super::workers::Workers;
use crate::state::db::{Control, Progress, Role};
use crate::state::error::{Error, Result};
use crate::state::proxy::{Proxy, Setup};
use crate::state::recovery::{Recovery, RestorePlan, Restored, Snapshot};
use crate::state::remote::Shipper;
use crate::state::sidecar_db::{Lease, LeaseRequest, Record, Retention};
use crate::state::sqlite::{CheckpointMode, Checkpointed, Value};
use crate::state::stats::Status;
use crate::state::transcript::PastCall;
use crate::sys::mask::Mask;

/// Sends requests to a [`StateLayer`](super::StateLayer).
///
/// Sending never blocks. At most 11 worker threads serve all requests, however many are in
/// flight, and slow kinds such as backups have workers of their own. Requests run side by side,
/// so wait for a reply before sending a request that depends on it.
#[derive(Clone)]
pub struct Handle {
    workers: Arc<Workers>,
    timeout: Option<Duration>,
}

impl Handle {
    pub(super) fn new(parts: Arc<Parts>) -> Self {
        Self { workers: Arc::new(Workers::new(parts)), timeout: None }
    }

    /// A handle that gives each request a deadline, this long after it is sent. So does each
    /// [`Connection`] that it opens.
    ///
    /// Passing the deadline works as [`Pending::cancel`] does, but the error is
    /// [`TimedOut`](crate::state::Error::TimedOut).
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { workers: self.workers.clone(), timeout: Some(timeout) }
    }

    /// Opens a SQL connection. `state.db` stays open until the last one is dropped.
    pub fn connect(&self, options: ConnectOptions) -> Pending<Connection> {
        self.send(|reply| Request::Connect { options, timeout: self.timeout, reply })
    }

    /// Runs one query on a pooled read-only connection. More than one statement is refused.
    pub fn query(&self, sql: impl Into<String>, parameters: Vec<Value>) -> Pending<Rows> {
        self.send(|reply| Request::Query { sql: sql.into(), parameters, reply })
    }

    /// Checkpoints the WAL. TRUNCATE takes its turn in the write queue.
    pub fn checkpoint(&self, mode: CheckpointMode) -> Pending<Checkpointed> {
        self.send(|reply| Request::Checkpoint { mode, reply })
    }

    /// Optimises the full-text indexes, rebuilds the file, and returns its free space.
    pub fn vacuum(&self) -> Pending<()> {
        self.send(Request::Vacuum)
    }

    /// Counters and warnings. This is answered even during a shutdown.
    pub fn status(&self) -> Pending<Status> {
        self.send(Request::Status)
    }

    /// A session's active messages as Claude-shaped JSONL, from one snapshot.
    pub fn transcript(&self, session: impl Into<String>) -> Pending<String> {
        self.transcript_as_of(session.into(), None)
    }

    /// Writes a session's transcript to a private file, by atomic replace, and gives its path.
    pub fn publish_transcript(&self, session: impl Into<String>) -> Pending<PathBuf> {
        self.send(|reply| Request::PublishTranscript { session: session.into(), reply })
    }

    /// Takes a compression-veto lease, or renews the holder's lease on that session.
    pub fn take_lease(&self, request: LeaseRequest) -> Pending<Lease> {
        self.send(|reply| Request::TakeLease { request, reply })
    }

    /// Makes a live lease last for `ttl` from now.
    pub fn renew_lease(&self, id: impl Into<String>, ttl: Duration) -> Pending<Lease> {
        self.send(|reply| Request::RenewLease { id: id.into(), ttl, reply })
    }

    /// Ends a live lease.
    pub fn release_lease(&self, id: impl Into<String>) -> Pending<()> {
        self.send(|reply| Request::ReleaseLease { id: id.into(), reply })
    }

    /// The live leases of one session, or of all.
    pub fn leases(&self, session: Option<String>) -> Pending<Vec<Lease>> {
        self.send(|reply| Request::Leases { session, reply })
    }

    /// Takes a snapshot of `state.db` while writers go on. A damaged database is refused.
    pub fn backup(&self) -> Pending<Snapshot> {
        self.send(|reply| Request::Backup { progress: None, reply })
    }

    /// Like [`backup`](Self::backup), and sends each step to `progress` unless that is full.
    pub fn backup_with_progress(&self, progress: Sender<Progress>) -> Pending<Snapshot> {
        self.send(|reply| Request::Backup { progress: Some(progress), reply })
    }

    /// The home's snapshots, newest first.
    pub fn snapshots(&self) -> Pending<Vec<Snapshot>> {
        self.send(Request::Snapshots)
    }

    /// Says what restoring a snapshot would change, and changes nothing.
    pub fn plan_restore(&self, snapshot: impl Into<PathBuf>) -> Pending<RestorePlan> {
        self.send(|reply| Request::PlanRestore { snapshot: snapshot.into(), reply })
    }

    /// Checks a snapshot and puts it in place of `state.db`, which is kept as a snapshot itself.
    /// Open connections go on with the restored data.
    pub fn restore(&self, snapshot: impl Into<PathBuf>) -> Pending<Restored> {
        self.send(|reply| Request::Restore { snapshot: snapshot.into(), reply })
    }

    pub(crate) fn transcript_as_of(&self, session: String, as_of: Option<i64>) -> Pending<String> {
        self.send(|reply| Request::Transcript { session, as_of, reply })
    }

    pub(crate) fn past_calls(
        &self,
        session: Option<String>,
        limit: usize,
    ) -> Pending<Vec<PastCall>> {
        self.send(|reply| Request::PastCalls { session, limit, reply })
    }

    pub(crate) fn append_record(
        &self,
        log: String,
        body: Vec<u8>,
        keep: Retention,
    ) -> Pending<i64> {
        self.send(|reply| Request::AppendRecord { log, body, keep, reply })
    }

    pub(crate) fn records(
        &self,
        log: String,
        before: Option<i64>,
        limit: usize,
    ) -> Pending<Vec<Record>> {
        self.send(|reply| Request::Records { log, before, limit, reply })
    }

    pub(crate) fn remove_record(&self, log: String, id: i64) -> Pending<()> {
        self.send(|reply| Request::RemoveRecord { log, id, reply })
    }

    pub(crate) fn check_integrity(&self) -> Pending<Vec<String>> {
        self.send(Request::CheckIntegrity)
    }

    /// A proxy for the daemon, whose own thread drives it: a hop per statement would cost
    /// as much as the socket does.
    pub(crate) fn proxy(&self, setup: Setup) -> Result<Proxy> {
        let parts = self.workers.parts();
        parts.db.set_nul_ends_trigrams(setup.nul_ends_trigrams);
        Proxy::open(&parts.proxies, Role::Client, setup)
    }

    /// For the daemon, which runs the history's commands on their clients' own threads.
    pub(crate) fn recovery(&self) -> &Recovery {
        &self.workers.parts().recovery
    }

    /// Clears what still holds these sessions, or this text, once no row of `state.db` does: its free
    /// pages and search indexes, the transcripts, and our logs. Returns how many entries those lost.
    pub(crate) fn scrub(&self, sessions: &[String], text: &Mask) -> Result<usize> {
        let Parts { db, transcripts, sidecar_db, .. } = self.workers.parts();
        if db.file().path().exists() {
            self.vacuum().wait().map_err(|error| {
                Error::Unavailable(format!(
                    "cannot vacuum state.db ({error}), so the history is unchanged"
                ))
            })?;
        }
        sessions.iter().try_for_each(|session| transcripts.remove(session))?;
        // An entry of either log names its session so.
        let field = |id: &String| format!("\"session\":{}", serde_json::Value::from(id.as_str()));
        let owners = Mask::of_all(&Vec::from_iter(sessions.iter().map(field)));
        sidecar_db.erase_records(|body| owners.finds(body) || text.finds(body))
    }

    pub(crate) fn shipper(&self) -> &Shipper {
        &self.workers.parts().shipper
    }

    pub(crate) fn clients(&self) -> usize {
        self.workers.parts().db.stats().snapshot().clients
    }

    /// Whether state.db is open, for a client or for the layer itself.
    pub(crate) fn has_the_file(&self) -> bool {
        self.workers.parts().db.file().may_be_open()
    }

    pub(crate) fn has_the_write_turn(&self, control: &Control) -> bool {
        self.workers.parts().db.queue().is_held_by(control)
    }

    fn send<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Pending<T> {
        let (reply, pending) = Pending::new(self.timeout);
        self.workers.submit(request(reply), |error| pending.refuse_unless_started(error));
        pending
    }
}
