//! Committing: announced beforehand, and synced after the next writer has been let in.
//!
//! That is the *late sync* (`sqlite/vfs.rs`). It still comes before the client hears of its commit.

use rusqlite::ffi;

use super::statement::Execution;
use super::{Job, RowSink};
use crate::state::commit_record::{Intent, Verdict};
use crate::state::error::{Error, Result};
use crate::state::sqlite::Prepared;
use crate::testing::pause;

/// Ends the process if a panic leaves a commit record pending: only a new daemon settles one.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

impl Execution<'_> {
    /// Runs `commit` so that its outcome can be found out if this process dies.
    pub fn commit<T>(&mut self, commit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // The record can replace a whole reply only for one statement without rows.
        if !matches!(self.request.job, Job::Execute(..)) || !self.outcome.columns.is_empty() {
            self.announce_without_witness()?;
            return commit(self);
        }
        let _in_flight = self.proxy.record.as_ref().map(|record| {
            record.announce(self.request.number, Some(&Intent::of(self.conn)));
            AbortOnPanic
        });
        pause::point("commit-before");
        let result = self.still_wanted().and_then(|()| {
            pause::point("commit-decided");
            commit(self)
        });
        pause::point("commit-after");
        if let Some(record) = &self.proxy.record {
            record.conclude(if result.is_ok() { Verdict::Landed } else { Verdict::NotLanded });
        }
        result
    }

    /// Announces a commit that cannot be settled later, such as one of DDL or in a script.
    pub fn announce_without_witness(&mut self) -> Result<()> {
        if let Some(record) = self.proxy.record.as_ref().filter(|_| !self.may_have_committed) {
            record.announce(self.request.number, None);
        }
        self.may_have_committed = true;
        self.still_wanted()
    }

    /// A client that gives up on us hangs up and then reads its record. We write the record
    /// and then look for a hang-up, so one of the two always sees the other.
    fn still_wanted(&self) -> Result<()> {
        let control = self.proxy.control();
        if control.is_cancelled() || control.is_stale() { Err(Error::locked()) } else { Ok(()) }
    }

    /// Runs a change outside any transaction, inside one of our own, so that it has a witness.
    pub fn autocommit(&mut self, prepared: &mut Prepared, rows: &mut dyn RowSink) -> Result<u64> {
        let conn = self.conn;
        conn.execute_batch("BEGIN")?;
        let changed = self.step(prepared, rows);
        // ON CONFLICT FAIL keeps what came before the error.
        let keeps =
            changed.as_ref().map_or_else(|error| error.is(ffi::SQLITE_CONSTRAINT), |_| true);
        let end = || Ok(conn.uninterrupted(|| conn.execute_batch("COMMIT"))?);
        let ended = match &changed {
            _ if !keeps || !conn.in_transaction() => Ok(()),
            Ok(_) => self.commit(|_| end()),
            Err(_) => self.announce_without_witness().and_then(|()| end()),
        };
        conn.roll_back();
        changed.and_then(|changes| ended.map(|()| changes))
    }

    /// Follows every statement: once the write lock is free, it logs a commit, ends the turn and
    /// makes the commit durable. Every commit of a proxy passes through here.
    pub fn end_turn(&mut self) -> Result<()> {
        if self.conn.holds_write_lock() {
            return Ok(());
        }
        let proxy = &self.proxy;
        proxy.services.recovery.history.after_write(self.conn);
        let committed = proxy.services.checkpointer.after_commit(&proxy.slot, self.conn);
        *self.turn = None;
        if committed {
            pause::point("commit-sync");
            self.conn.set_late_sync(true);
        }
        self.sync_commits()
    }

    /// A commit that cannot be synced is an error, as on stock, although others can see it.
    fn sync_commits(&mut self) -> Result<()> {
        let Err(error) = self.conn.sync_commits() else { return Ok(()) };
        tracing::error!(%error, "cannot sync a commit");
        let warning = format!("a commit could not be synced ({error}); check the disk");
        self.proxy.db().stats().update(|status| status.warnings = vec![warning]);
        // The system may never write those frames again, and a power cut would then take the
        // later ones too. A checkpoint writes them afresh, to the main file.
        self.proxy.services.schedule.checkpoint_now();
        // SQLite fails a commit whole, if the disk stays bad.
        self.conn.set_late_sync(false);
        Err(error)
    }
}
