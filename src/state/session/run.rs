//! Running one statement: its turn at the write lock, its rows, and what follows it.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::{Outcome, Request, RowSink, Session};
use crate::state::actor::Phase;
use crate::state::error::{Error, Result};
use crate::state::file::Open;
use crate::state::merge::Index;
use crate::state::queue::{Patience, Turn};
use crate::state::sqlite::classify::Kind;
use crate::state::sqlite::{Access, Prepared};

/// Discards rows.
pub struct NoRows;

impl RowSink for NoRows {
    fn row(&mut self, _: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()> {
        Ok(())
    }
}

/// A request in progress.
pub struct Run<'a> {
    pub session: &'a mut Session,
    pub open: &'a mut Open,
    pub turn: &'a mut Option<Turn>,
    pub request: &'a Request,
    pub outcome: &'a mut Outcome,
    /// A shutdown had begun before this request, which is part of no transaction.
    pub is_new_work: bool,
    /// Part of this request may have committed, so it must not be sent again.
    pub unrepeatable: bool,
}

impl Run<'_> {
    pub fn timeout(&self) -> Duration {
        self.session.settings.busy_timeout
    }

    pub fn compile(&mut self, sql: &CStr) -> Result<(Option<Prepared>, usize)> {
        self.session.seat.actor.wait_for_locks(Instant::now() + self.timeout(), false);
        let start = String::from_utf8_lossy(&sql.to_bytes()[..sql.count_bytes().min(256)]);
        if Kind::of(&start) == Kind::Pragma {
            self.sync_in_commit()?;
        }
        if self.open.needs_trigram_rule {
            match self.open.conn.end_trigrams_at_nul() {
                // No index can be used until a repair, and the statement says what stock would.
                Err(error) if error.is_damage() => {}
                other => other.map(|()| self.open.needs_trigram_rule = false)?,
            }
        }
        Prepared::new(&self.open.conn, sql)
    }

    /// Runs a bound statement to its end. Returns the number of rows that it changed.
    pub fn statement(
        &mut self,
        sql: &str,
        prepared: &Prepared,
        rows: &mut dyn RowSink,
    ) -> Result<u64> {
        self.session.seat.actor.wait_for_locks(Instant::now() + self.timeout(), false);
        let result = self.dispatch(sql, prepared, rows);
        prepared.statement.reset();
        let finished = self.finish();
        match result.and_then(|changes| finished.map(|()| changes)) {
            // The client learns from its commit record whether it may ask the next daemon.
            Err(error) if self.is_cut_short(&error) && prepared.kind != Kind::Vacuum => {
                Err(Error::ShuttingDown)
            }
            other => other,
        }
    }

    fn is_cut_short(&self, error: &Error) -> bool {
        error.is(ffi::SQLITE_INTERRUPT) && self.session.core.signals.reached(Phase::Draining)
    }

    fn dispatch(&mut self, sql: &str, prepared: &Prepared, rows: &mut dyn RowSink) -> Result<u64> {
        if let Some(pragma) = &prepared.pragma
            && self.intercept(sql, pragma, rows)?
        {
            return Ok(0);
        }
        let autocommit = !self.open.conn.in_transaction();
        if let Kind::Optimize(name) = &prepared.kind
            && autocommit
            && self.session.access != Access::ReadOnly
            && let Some(index) = Index::find(&self.open.conn, name)?
        {
            return self.optimize(index).map(|()| 1);
        }
        if autocommit {
            self.session.began_with_savepoint = prepared.kind == Kind::Savepoint;
        }
        if prepared.writes {
            self.take_turn(!autocommit || prepared.kind == Kind::Begin)?;
        }
        match prepared.kind {
            Kind::Commit if self.open.conn.holds_write_lock() => {
                self.commit(|run| run.step(prepared, rows))
            }
            Kind::Change { .. } if autocommit && prepared.writes => self.autocommit(prepared, rows),
            Kind::Vacuum if autocommit => self.vacuum(prepared),
            Kind::Begin | Kind::CreateIfMissing => self.step(prepared, rows),
            _ => {
                let may_commit = match prepared.kind {
                    Kind::Release => {
                        self.session.began_with_savepoint && self.open.conn.holds_write_lock()
                    }
                    _ => autocommit && prepared.writes,
                };
                if may_commit {
                    self.announce_unsettleable()?;
                }
                let changes = self.step(prepared, rows)?;
                self.note_setting(sql, prepared);
                Ok(changes)
            }
        }
    }

    pub fn take_turn(&mut self, for_transaction: bool) -> Result<()> {
        if self.turn.is_some() || self.session.access == Access::ReadOnly {
            return Ok(());
        }
        // A reader that turns writer does not wait in SQLite either: its snapshot would go stale.
        let timeout = if self.open.conn.holds_snapshot() { Duration::ZERO } else { self.timeout() };
        let (core, arrived) = (&self.session.core, Instant::now());
        *self.turn = Some(
            core.queue
                .wait(&self.session.seat, Patience { timeout, outlasts_work: for_transaction })?,
        );
        if core.signals.reached(Phase::Draining) && !self.open.conn.in_transaction() {
            return Err(Error::ShuttingDown);
        }
        if arrived.elapsed() > timeout {
            // That wait was for a holder at work, and leaves the whole timeout for SQLite's lock.
            self.session.seat.actor.wait_for_locks(Instant::now() + timeout, false);
        }
        self.open.conn.observed().changes.take();
        Ok(())
    }

    /// Reads a statement to its end at once, so that no client can pin the WAL with it.
    pub fn step(&mut self, prepared: &Prepared, rows: &mut dyn RowSink) -> Result<u64> {
        let (conn, statement) = (&self.open.conn, &prepared.statement);
        let reported = conn.observed().changes.borrow().reported();
        let mut step_all = || {
            while statement.step(conn)? {
                rows.row(&mut statement.columns())?;
            }
            Ok(())
        };
        let result: Result<()> = conn.traced(self.outcome.trace.as_mut(), || match prepared.kind {
            Kind::Commit | Kind::Rollback | Kind::Release => conn.uninterrupted(step_all),
            _ => step_all(),
        });
        self.outcome.columns = statement.column_names();
        statement.reset();
        if !statement.is_read_only() && prepared.kind != Kind::Begin {
            let mut changes = conn.observed().changes.borrow_mut();
            match prepared.kind {
                Kind::Change { replaces } => {
                    let unreported =
                        prepared.writes && conn.changes() > changes.reported() - reported;
                    changes.note_statement(unreported, replaces);
                }
                _ => changes.note_statement(true, false),
            }
        }
        result.map(|()| conn.changes())
    }
}
