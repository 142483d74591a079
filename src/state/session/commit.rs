//! Committing: announced beforehand, and synced after the next writer has been let in.

use rusqlite::ffi;

use super::run::Run;
use super::{Job, RowSink};
use crate::state::error::{Error, Result};
use crate::state::settle::{Intent, Verdict};
use crate::state::sqlite::Prepared;
use crate::testing::pause;

/// Ends the process if a panic leaves a commit record pending: only a new daemon settles one.
struct InFlight;

impl Drop for InFlight {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

impl Run<'_> {
    /// Runs `commit` so that its outcome can be found out if this process dies.
    pub fn commit<T>(&mut self, commit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // The record can replace a whole reply only for one statement without rows.
        if !matches!(self.request.job, Job::Execute(..)) || !self.outcome.columns.is_empty() {
            self.announce_unsettleable()?;
            return commit(self);
        }
        let _in_flight = self.session.record.as_ref().map(|record| {
            let conn = &self.open.conn;
            let intent = conn.uninterrupted(|| Intent::of(conn, &conn.observed().changes.borrow()));
            record.announce(self.request.number, Some(&intent));
            InFlight
        });
        pause::point("commit-before");
        let result = self.still_wanted().and_then(|()| commit(self));
        pause::point("commit-after");
        if let Some(record) = &self.session.record {
            record.conclude(if result.is_ok() { Verdict::Landed } else { Verdict::NotLanded });
        }
        result
    }

    /// Announces a commit that leaves no witness, such as one of DDL or in a script.
    pub fn announce_unsettleable(&mut self) -> Result<()> {
        if let Some(record) = self.session.record.as_ref().filter(|_| !self.unrepeatable) {
            record.announce(self.request.number, None);
        }
        self.unrepeatable = true;
        self.still_wanted()
    }

    /// A client that gives up on us hangs up and then reads its record. We write the record
    /// and then look for a hang-up, so one of the two always sees the other.
    fn still_wanted(&self) -> Result<()> {
        let actor = &self.session.seat.actor;
        if actor.is_abandoned() || actor.is_stale() { Err(Error::locked()) } else { Ok(()) }
    }

    /// Runs a change outside any transaction, inside one of our own, so that it has a witness.
    pub fn autocommit(&mut self, prepared: &Prepared, rows: &mut dyn RowSink) -> Result<u64> {
        self.open.conn.execute_batch("BEGIN")?;
        let changed = self.step(prepared, rows);
        // ON CONFLICT FAIL keeps what came before the error.
        let keeps =
            changed.as_ref().map_or_else(|error| error.is(ffi::SQLITE_CONSTRAINT), |_| true);
        let end = |run: &mut Self| {
            Ok(run.open.conn.uninterrupted(|| run.open.conn.execute_batch("COMMIT"))?)
        };
        let ended = match &changed {
            _ if !keeps || !self.open.conn.in_transaction() => Ok(()),
            Ok(_) => self.commit(end),
            Err(_) => self.announce_unsettleable().and_then(|()| end(self)),
        };
        self.open.conn.roll_back();
        changed.and_then(|changes| ended.map(|()| changes))
    }

    /// Ends the turn once the write lock is free, and makes a commit durable.
    ///
    /// Under `synchronous=FULL` SQLite syncs the WAL while it holds the write lock. We make
    /// the same call just afterwards, and still before the client hears of its commit.
    pub fn finish(&mut self) -> Result<()> {
        let conn = &self.open.conn;
        if conn.holds_write_lock() {
            return Ok(());
        }
        let committed = self.session.core.note_commit(&self.session.seat, conn);
        *self.turn = None;
        if committed && self.open.syncs_late {
            pause::point("commit-sync");
            if let Err(error) = conn.sync_wal() {
                // The commit is visible, so an error would have Hermes store it again. Later
                // commits are left to SQLite, which fails them whole if the disk stays bad.
                tracing::error!(%error, "cannot sync a commit");
                let warning = format!("a commit could not be synced ({error}); check the disk");
                self.session.core.stats.update(|status| status.warnings = vec![warning]);
                return self.sync_in_commit();
            }
            return Ok(());
        }
        let is_full = || conn.query_row("PRAGMA main.synchronous", [], |row| row.get(0)) == Ok(2);
        if committed && !conn.in_transaction() && is_full() {
            self.open.syncs_late = conn.execute_batch("PRAGMA main.synchronous = NORMAL").is_ok();
        }
        Ok(())
    }

    /// Hands syncing back to SQLite, before anything that shows or depends on the setting.
    pub fn sync_in_commit(&mut self) -> Result<()> {
        if self.open.syncs_late && !self.open.conn.in_transaction() {
            self.open.conn.execute_batch("PRAGMA main.synchronous = FULL")?;
            self.open.syncs_late = false;
        }
        Ok(())
    }
}
