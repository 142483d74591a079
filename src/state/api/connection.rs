//! A SQL connection for Rust programs: a thread of its own, behind a channel.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Sender, unbounded};

use super::pending::{Pending, Reply};
use super::rows::Rows;
use crate::state::db::CurrentCancel;
use crate::state::error::{Error, Result};
use crate::state::proxy::{Job, Proxy};
use crate::state::sqlite::{Access, Value};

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

/// One SQLite connection to `state.db`. Its requests run in order, in autocommit mode
/// unless it runs `BEGIN`. Dropping it waits for them, and rolls back an open transaction.
///
/// Cancelling a request inside a transaction rolls the transaction back, and later requests fail
/// with "database is locked" up to a `ROLLBACK`. Outside one, a cancelled script keeps what its
/// earlier statements committed.
pub struct Connection {
    jobs: Option<Sender<(Job, Reply<Rows>)>>,
    thread: Option<JoinHandle<()>>,
    timeout: Option<Duration>,
}

impl Connection {
    /// Gives a proxy its thread. The proxy must follow `current`.
    pub(super) fn start(
        mut proxy: Proxy,
        current: CurrentCancel,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let (jobs, inbox) = unbounded::<(Job, Reply<Rows>)>();
        let thread = thread::Builder::new().name("sql".into()).spawn(move || {
            for (job, reply) in inbox {
                let was_in_transaction = proxy.in_transaction();
                let was_wanted =
                    reply.answer(|cancel| current.during(cancel, || Rows::of_job(&mut proxy, job)));
                // The requests behind this one would commit the transaction without it.
                if !was_wanted && (was_in_transaction || proxy.in_transaction()) {
                    proxy.lose_transaction();
                }
            }
        });
        Ok(Self { jobs: Some(jobs), thread: Some(thread.map_err(Error::no_thread)?), timeout })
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
        let (reply, pending) = Pending::new(self.timeout);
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
