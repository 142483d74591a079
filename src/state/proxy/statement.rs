//! Running one statement: its turn at the write lock, its rows, and what follows it.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use rusqlite::ffi;

use super::{Outcome, Proxy, Request, RowSink};
use crate::state::db::{WaitLimit, WriteTurn};
use crate::state::error::{Error, Result};
use crate::state::sqlite::classify::StatementKind;
use crate::state::sqlite::{Access, Conn, Prepared};

/// A request in progress, with the connection that it runs on.
pub(super) struct Execution<'a> {
    pub proxy: &'a mut Proxy,
    pub conn: &'a Conn,
    pub turn: &'a mut Option<WriteTurn>,
    pub request: &'a Request,
    pub outcome: &'a mut Outcome,
    /// A shutdown had begun before this request, which is part of no transaction.
    pub is_new_work: bool,
    /// Part of this request may have committed, so it must not be sent again.
    pub may_have_committed: bool,
}

impl<'a> Execution<'a> {
    pub fn new(
        proxy: &'a mut Proxy,
        conn: &'a Conn,
        turn: &'a mut Option<WriteTurn>,
        request: &'a Request,
        outcome: &'a mut Outcome,
    ) -> Self {
        Self { proxy, conn, turn, request, outcome, is_new_work: false, may_have_committed: false }
    }

    /// Compiles the first statement of `sql`, and returns it with the bytes that it took up.
    pub fn compile(&mut self, sql: &CStr) -> Result<(Option<Prepared<'a>>, usize)> {
        self.proxy.restart_lock_timeout();
        Prepared::new(self.conn, sql)
    }

    /// Runs a bound statement to its end. Returns the number of rows that it changed.
    pub fn statement(
        &mut self,
        sql: &str,
        prepared: &mut Prepared,
        rows: &mut dyn RowSink,
    ) -> Result<u64> {
        self.proxy.restart_lock_timeout();
        if prepared.writes
            || matches!(prepared.kind, StatementKind::Begin | StatementKind::Savepoint)
        {
            self.proxy.services.recovery.history.before_write(self.conn);
        }
        if matches!(prepared.kind, StatementKind::Begin | StatementKind::Savepoint)
            || (prepared.writes && matches!(prepared.kind, StatementKind::Change { .. }))
        {
            self.conn.learn_shadow_tables();
        }
        let result = self.dispatch(sql, prepared, rows);
        prepared.statement.reset();
        if result.is_ok() {
            self.conn.capture_savepoint(&prepared.kind, sql);
        }
        let finished = self.end_turn();
        match result.and_then(|changes| finished.map(|()| changes)) {
            // The client learns from its commit record whether it may ask the next daemon.
            Err(error) if self.is_cut_short(&error) && prepared.kind != StatementKind::Vacuum => {
                Err(Error::ShuttingDown)
            }
            other => other,
        }
    }

    fn is_cut_short(&self, error: &Error) -> bool {
        error.is(ffi::SQLITE_INTERRUPT) && self.proxy.db().is_shutting_down()
    }

    fn dispatch(
        &mut self,
        sql: &str,
        prepared: &mut Prepared,
        rows: &mut dyn RowSink,
    ) -> Result<u64> {
        if let Some(pragma) = &prepared.pragma
            && self.intercept(sql, pragma, rows)?
        {
            return Ok(0);
        }
        let autocommit = !self.conn.in_transaction();
        if autocommit
            && self.proxy.access != Access::ReadOnly
            && self.take_over_merging(sql, &prepared.kind)?
        {
            // One change is FTS5's answer when nothing is left to merge, so the caller stops.
            return Ok(1);
        }
        if autocommit {
            self.proxy.began_with_savepoint = prepared.kind == StatementKind::Savepoint;
        }
        if prepared.writes {
            // A transaction outwaits a holder that is at work; a lone statement does not.
            let is_lone = autocommit && prepared.kind != StatementKind::Begin;
            self.take_turn(if is_lone { WaitLimit::Timeout } else { WaitLimit::IdleTimeout })?;
        }
        match prepared.kind {
            StatementKind::Commit if self.conn.holds_write_lock() => {
                self.commit(|this| this.step(prepared, rows))
            }
            StatementKind::Change { .. } if autocommit && prepared.writes => {
                self.autocommit(prepared, rows)
            }
            StatementKind::Vacuum if autocommit => self.vacuum(prepared),
            StatementKind::Begin | StatementKind::CreateIfMissing => self.step(prepared, rows),
            _ => {
                let may_commit = match prepared.kind {
                    StatementKind::Release => {
                        self.proxy.began_with_savepoint && self.conn.holds_write_lock()
                    }
                    _ => autocommit && prepared.writes,
                };
                if may_commit {
                    self.announce_without_witness()?;
                }
                let changes = self.step(prepared, rows)?;
                self.note_setting(sql, prepared);
                Ok(changes)
            }
        }
    }

    /// Waits for the write turn, for as long as `limit` makes of the busy timeout.
    pub fn take_turn(&mut self, limit: fn(Duration) -> WaitLimit) -> Result<()> {
        if self.turn.is_some() || self.proxy.access == Access::ReadOnly {
            return Ok(());
        }
        // A reader that turns writer does not wait in SQLite either: its snapshot would go stale.
        let timeout =
            if self.conn.holds_snapshot() { Duration::ZERO } else { self.proxy.timeout() };
        let (db, arrived) = (self.proxy.db(), Instant::now());
        *self.turn = Some(db.queue().wait(&self.proxy.slot, limit(timeout))?);
        // A script that has committed a part may finish, since it cannot be sent again.
        if db.is_shutting_down() && !self.conn.in_transaction() && !self.may_have_committed {
            return Err(Error::ShuttingDown);
        }
        if arrived.elapsed() > timeout {
            // That wait was for a holder at work, and leaves the whole timeout for SQLite's lock.
            self.proxy.control().wait_for_locks(Instant::now() + timeout);
        }
        self.conn.changed_rows().borrow_mut().clear();
        Ok(())
    }

    /// Reads a statement to its end at once, so that no client can pin the WAL with it.
    pub fn step(&mut self, prepared: &mut Prepared, rows: &mut dyn RowSink) -> Result<u64> {
        let (conn, statement) = (self.conn, &mut prepared.statement);
        let reported = conn.changed_rows().borrow().reported();
        let timeout = self.proxy.timeout();
        let mut step_all = || {
            while let Some(row) = statement.step()? {
                rows.row(&mut row.values())?;
            }
            Ok(())
        };
        let result: Result<()> = conn.traced(self.outcome.trace.as_mut(), || match prepared.kind {
            StatementKind::Commit | StatementKind::Rollback | StatementKind::Release => {
                conn.uninterrupted(step_all)
            }
            _ if prepared.reads_busy_timeout => conn.with_plain_timeout(timeout, step_all),
            _ => step_all(),
        });
        self.outcome.columns = statement.column_names();
        statement.reset();
        if !statement.is_read_only() && prepared.kind != StatementKind::Begin {
            let mut changes = conn.changed_rows().borrow_mut();
            match prepared.kind {
                StatementKind::Change { replaces } => {
                    let unreported =
                        prepared.writes && conn.changes() > changes.reported() - reported;
                    changes.note_statement(unreported, replaces);
                }
                _ => changes.note_other_statement(),
            }
        }
        conn.capture_statement(prepared, result.is_ok());
        result.map(|()| conn.changes())
    }
}
