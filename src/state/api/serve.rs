//! What a worker does for each request.

use std::time::Duration;

use super::connection::{ConnectOptions, Connection};
use super::parts::Parts;
use super::pending::Reply;
use super::request::Request;
use super::rows::Rows;
use crate::state::db::{Cancel, CurrentCancel, Role, damage_warning};
use crate::state::error::{Error, Result};
use crate::state::proxy::{Proxy, Setup};
use crate::state::recovery::{self, Source};
use crate::state::sqlite::Access;
use crate::state::stats::Status;
use crate::state::transcript::{self, TranscriptError};

impl Parts {
    pub fn serve(&self, request: Request) {
        let Self { db, sidecar_db, recovery, .. } = self;
        match request {
            // The only request that is answered during and after a shutdown.
            Request::Status(reply) => _ = reply.answer(|cancel| Ok(self.status(cancel))),
            Request::Connect { options, timeout, reply } => {
                self.answer(reply, |_| self.connect(options, timeout))
            }
            Request::Snapshots(reply) => self.answer(reply, |_| Ok(recovery::snapshots(db.home()))),

            Request::Query { sql, parameters, reply } => self.answer(reply, |cancel| {
                let rows = db.read(cancel, |conn| Rows::of_query(conn, &sql, &parameters))?;
                rows.ok_or_else(|| db.missing())
            }),
            Request::Transcript { session, as_of, reply } => {
                self.answer(reply, |cancel| self.transcript(&session, as_of, cancel))
            }
            Request::PublishTranscript { session, reply } => self.answer(reply, |cancel| {
                self.transcripts.publish(&session, || self.transcript(&session, None, cancel))
            }),
            Request::PastCalls { session, limit, reply } => self.answer(reply, |cancel| {
                let session = session.as_deref();
                let calls = db.read(cancel, |conn| transcript::past_calls(conn, session, limit))?;
                Ok(calls.unwrap_or_default())
            }),

            Request::TakeLease { request, reply } => {
                self.answer(reply, |_| sidecar_db.take_lease(&request))
            }
            Request::RenewLease { id, ttl, reply } => {
                self.answer(reply, |_| sidecar_db.renew_lease(&id, ttl))
            }
            Request::ReleaseLease { id, reply } => {
                self.answer(reply, |_| sidecar_db.release_lease(&id))
            }
            Request::Leases { session, reply } => {
                self.answer(reply, |_| sidecar_db.leases(session.as_deref()))
            }
            Request::AppendRecord { log, body, keep, reply } => {
                self.answer(reply, |_| sidecar_db.append_record(&log, &body, keep))
            }
            Request::Records { log, before, limit, reply } => {
                self.answer(reply, |_| sidecar_db.records(&log, before, limit))
            }
            Request::RemoveRecord { log, id, reply } => {
                self.answer(reply, |_| sidecar_db.remove_record(&log, id))
            }

            Request::Checkpoint { mode, reply } => {
                self.answer(reply, |cancel| self.command_proxy(cancel)?.checkpoint(mode))
            }
            Request::Vacuum(reply) => {
                self.answer(reply, |cancel| self.command_proxy(cancel)?.vacuum())
            }
            Request::CheckIntegrity(reply) => {
                self.answer(reply, |cancel| {
                    recovery::check_against_snapshots(db)?;
                    match recovery::check_database(db, cancel)? {
                        // The check's finding has had the file healed.
                        found if !found.is_empty() && damage_warning(db.home()).is_none() => {
                            recovery::check_database(db, cancel)
                        }
                        found => Ok(found),
                    }
                })
            }
            Request::Backup { progress, reply } => self.answer(reply, |cancel| {
                // A caller that is slow to read misses steps, and does not hold the backup up.
                recovery
                    .backups
                    .back_up(cancel, &|step| _ = progress.as_ref().map(|to| to.try_send(step)))
            }),
            Request::PlanRestore { snapshot, reply } => {
                self.answer(reply, |cancel| recovery::plan_restore(recovery, &snapshot, cancel))
            }
            Request::Restore { snapshot, reply } => self.answer(reply, |cancel| {
                recovery::restore(recovery, Source::Snapshot(&snapshot), cancel, &|_| {})
            }),
        }
    }

    /// Answers with the result of `work`, unless a shutdown has begun.
    fn answer<T>(&self, reply: Reply<T>, work: impl FnOnce(&Cancel) -> Result<T>) {
        reply.answer(|cancel| match self.db.is_shutting_down() {
            true => Err(Error::ShuttingDown),
            false => work(cancel),
        });
    }

    fn status(&self, cancel: &Cancel) -> Status {
        let mut warnings = self.sidecar_db.warnings();
        let readable = self.db.read(cancel, |conn| transcript::check_schema(conn));
        if let Err(Error::Unavailable(why)) = readable {
            warnings.push(why);
        }
        warnings.extend(self.recovery.backups.warning());
        warnings.extend(self.recovery.catch_up.warning());
        let mut status = self.db.stats().snapshot();
        warnings.append(&mut status.warnings);
        status.writes.waiting = self.db.lifecycle().writers_waiting();
        Status { warnings, merges_pending: self.schedule.merges_pending(), ..status }
    }

    fn transcript(&self, session: &str, as_of: Option<i64>, cancel: &Cancel) -> Result<String> {
        let built = self.db.read(cancel, |conn| transcript::build(conn, session, as_of))?;
        built.ok_or_else(|| TranscriptError::UnknownSession(session.into()).into())
    }

    fn connect(&self, options: ConnectOptions, timeout: Option<Duration>) -> Result<Connection> {
        let current = CurrentCancel::default();
        let proxy = self.local_proxy(Role::Client, options, current.follow())?;
        Connection::start(proxy, current, timeout)
    }

    /// A proxy for a command, which never creates the database.
    fn command_proxy(&self, cancel: &Cancel) -> Result<Proxy> {
        self.db.require_file()?;
        let options = ConnectOptions { access: Access::ReadWrite, ..ConnectOptions::default() };
        self.local_proxy(Role::Command, options, cancel.clone())
    }

    fn local_proxy(&self, role: Role, options: ConnectOptions, cancel: Cancel) -> Result<Proxy> {
        let ConnectOptions { access, busy_timeout } = options;
        let nul_ends_trigrams = self.db.nul_ends_trigrams();
        let setup = Setup { access, busy_timeout, nul_ends_trigrams, cancel, ..Setup::default() };
        Proxy::open(&self.proxies, role, setup)
    }
}
