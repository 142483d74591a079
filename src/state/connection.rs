//! A SQL connection for Rust programs: a thread of its own, behind a channel.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Sender, unbounded};
use rusqlite::types::ValueRef;

use super::core::Core;
use super::error::{Error, Result};
use super::pending::Pending;
use super::session::{Job, Misuse, Request, RowSink, Session, Setup};
use super::sqlite::Access;
use super::value::Value;

/// How to open a [`Connection`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// Whether it may write, and create the database.
    pub access: Access,
    /// How long it waits for a holder of the write lock that is doing nothing. 5 s by default.
    pub busy_timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { access: Access::Create, busy_timeout: Duration::from_secs(5) }
    }
}

/// The result of a statement.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rows {
    /// The names of the columns.
    pub columns: Vec<String>,
    /// Every row.
    pub rows: Vec<Vec<Value>>,
    /// The rows that an INSERT, UPDATE or DELETE changed.
    pub changes: u64,
    /// The rowid of the connection's latest insert.
    pub last_rowid: i64,
}

impl Rows {
    pub(super) fn named(self, columns: &[u8]) -> Self {
        Self {
            columns: String::from_utf8_lossy(columns)
                .split_terminator('\0')
                .map(Into::into)
                .collect(),
            ..self
        }
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()> {
        self.rows.push(values.map(Value::copy_of).collect());
        Ok(())
    }
}

/// One SQLite connection to `state.db`. Its requests run in order, in autocommit mode
/// unless it runs `BEGIN`. Dropping it waits for them, and rolls back an open transaction.
pub struct Connection {
    jobs: Option<Sender<(Job, Sender<Result<Rows>>)>>,
    thread: Option<JoinHandle<()>>,
}

impl Connection {
    pub(super) fn open(core: &Arc<Core>, options: ConnectOptions) -> Result<Self> {
        let mut session = core.local_session(options)?;
        let (jobs, inbox) = unbounded::<(Job, Sender<Result<Rows>>)>();
        let thread = thread::Builder::new().name("sql".into()).spawn(move || {
            for (job, reply) in inbox {
                let _ = reply.send(session.collect(Request::new(job)));
            }
        });
        Ok(Self { jobs: Some(jobs), thread: Some(thread.map_err(Error::no_thread)?) })
    }

    /// Runs one statement, with its parameters by position.
    pub fn execute(&self, sql: impl Into<String>, parameters: Vec<Value>) -> Pending<Rows> {
        self.send(Job::Execute(sql.into(), Some(parameters)))
    }

    /// Runs statements one after another, up to the first error. Rows are discarded.
    pub fn script(&self, sql: impl Into<String>) -> Pending<Rows> {
        self.send(Job::Script(sql.into()))
    }

    fn send(&self, job: Job) -> Pending<Rows> {
        let (reply, pending) = Pending::new();
        let _ = self.jobs.as_ref().map(|jobs| jobs.send((job, reply)));
        pending
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Core {
    /// A session for maintenance on request, which never creates the database.
    pub fn existing_session(self: &Arc<Self>) -> Result<Session> {
        if !self.file.path().exists() {
            return Err(self.no_database());
        }
        self.local_session(ConnectOptions {
            access: Access::ReadWrite,
            ..ConnectOptions::default()
        })
    }

    pub fn no_database(&self) -> Error {
        Error::NotFound(format!(
            "there is no {} yet; Hermes makes it on its first run",
            self.file.path().display()
        ))
    }

    /// A session for a caller in this process.
    pub fn local_session(self: &Arc<Self>, options: ConnectOptions) -> Result<Session> {
        let ConnectOptions { access, busy_timeout } = options;
        let nul_ends_trigrams = self.nul_ends_trigrams.load(SeqCst);
        Session::open(self, Setup { access, busy_timeout, nul_ends_trigrams, ..Setup::default() })
    }
}

impl Session {
    /// Runs a job and gathers its result in memory.
    pub(super) fn collect(&mut self, request: Request) -> Result<Rows> {
        let mut rows = Rows::default();
        let outcome = self.serve(request, &mut rows);
        if let Some(error) = outcome.error {
            return Err(error);
        }
        match outcome.misuse {
            None => {}
            Some(Misuse::Parameters(_, names)) => {
                return Err(Error::Invalid(format!(
                    "the statement has {} parameters",
                    names.len()
                )));
            }
            Some(_) => {
                return Err(Error::Invalid("`execute` takes one statement; use `script`".into()));
            }
        }
        Ok(Rows {
            changes: outcome.changes.unwrap_or(0),
            last_rowid: outcome.last_rowid,
            ..rows.named(&outcome.columns)
        })
    }
}
