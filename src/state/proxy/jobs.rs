//! How a request unfolds into statements.
//!
//! The order of compiling, beginning and binding follows Python's `sqlite3`, since it
//! decides which error comes first and whether a transaction is open afterwards.

use std::ffi::{CStr, CString};

use super::request::NoRows;
use super::statement::Execution;
use super::{Begin, Job, Misuse, Outcome, Parameters, Proxy, Request, RowSink};
use crate::state::db::SlotState;
use crate::state::error::{Error, Result};
use crate::state::sqlite::classify::{self, StatementKind};
use crate::state::sqlite::{Prepared, Value};

fn terminated(sql: &str) -> Result<CString> {
    CString::new(sql).map_err(|_| Error::Invalid("the SQL contains a NUL character".into()))
}

impl Proxy {
    pub(super) fn run_job(
        &mut self,
        state: &mut SlotState,
        request: &Request,
        rows: &mut dyn RowSink,
        outcome: &mut Outcome,
    ) -> Result<()> {
        if state.has_lost_transaction() {
            // Whatever else ran now would commit as half a transaction.
            let rolls_back = matches!(&request.job, Job::Execute(sql, _) if StatementKind::of(sql) == StatementKind::Rollback);
            state.set_lost_transaction(!rolls_back);
            return if rolls_back { Ok(()) } else { Err(Error::locked()) };
        }
        // During a shutdown only a checkpoint may start, so that Hermes can close its database.
        let is_new_work = self.db().is_shutting_down() && !state.in_transaction();
        if is_new_work && !matches!(request.job, Job::Execute(..)) {
            return Err(Error::ShuttingDown);
        }
        let (conn, turn) = state.connect(|| self.connect())?;
        crate::testing::pause::point("request");
        let mut run =
            Execution { is_new_work, ..Execution::new(self, conn, turn, request, outcome) };
        match &request.job {
            Job::Execute(sql, parameters) => {
                let mut execute = || run.execute(sql, std::slice::from_ref(parameters), rows);
                match &request.evaluator {
                    Some(evaluator) => conn.with_functions(&request.functions, evaluator, execute),
                    None => execute(),
                }
            }
            Job::ExecuteMany(sql, parameters) => run.execute(sql, parameters, &mut NoRows),
            Job::Script(sql) => run.script(&terminated(sql)?),
            Job::CopyTo(path) => run.copy_to(path),
            Job::CopyFrom(path) => self.copy_from(path, (conn, turn), request, outcome),
        }
    }
}

impl<'a> Execution<'a> {
    fn execute(&mut self, sql: &str, sets: &'a [Parameters], rows: &mut dyn RowSink) -> Result<()> {
        let Some((sql, mut prepared)) = self.prepare(sql)? else { return Ok(()) };
        let result = self.execute_prepared(&sql, &mut prepared, sets, rows);
        prepared.into_cache(sql);
        result
    }

    fn execute_prepared(
        &mut self,
        sql: &str,
        prepared: &mut Prepared<'a>,
        sets: &'a [Parameters],
        rows: &mut dyn RowSink,
    ) -> Result<()> {
        if self.is_new_work
            && prepared.pragma.as_ref().is_none_or(|pragma| pragma.name != "wal_checkpoint")
        {
            return Err(Error::ShuttingDown);
        }
        if matches!(self.request.job, Job::ExecuteMany(..)) && prepared.statement.is_read_only() {
            self.outcome.misuse = Some(Misuse::RepeatedQuery);
            return Ok(());
        }
        if let Some(begin) =
            self.request.begin.filter(|_| prepared.is_dml && !self.conn.in_transaction())
        {
            self.begin(begin)?;
        }
        self.outcome.changes = prepared.is_dml.then_some(0);
        for (index, set) in sets.iter().enumerate() {
            let Some(values) =
                set.as_ref().filter(|values| values.len() == prepared.statement.parameter_count())
            else {
                self.outcome.misuse =
                    Some(Misuse::Parameters(index, prepared.statement.parameter_names()));
                break;
            };
            prepared.statement.bind(values)?;
            let changes = match self.statement(sql, prepared, rows) {
                Err(error) if self.puts_back_session(&error, values) => {
                    prepared.statement.bind(values)?;
                    self.statement(sql, prepared, rows)?
                }
                other => other?,
            };
            self.outcome.changes = self.outcome.changes.map(|sum| sum + changes);
        }
        Ok(())
    }

    /// Whether the statement failed for want of a session that a restore removed, and now has it.
    fn puts_back_session(&self, error: &Error, values: &[Value]) -> bool {
        matches!(error, Error::Sqlite { code: rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY, .. })
            && self.conn.holds_write_lock()
            && self.proxy.services.recovery.backups.put_back_session(self.conn, values)
    }

    fn begin(&mut self, begin: Begin) -> Result<()> {
        let sql = match begin {
            Begin::Deferred => "BEGIN ",
            Begin::Immediate => "BEGIN IMMEDIATE",
            Begin::Exclusive => "BEGIN EXCLUSIVE",
        };
        let Some((sql, mut prepared)) = self.prepare(sql)? else { return Ok(()) };
        let result = self.statement(&sql, &mut prepared, &mut NoRows);
        prepared.into_cache(sql);
        result.map(drop)
    }

    fn prepare(&mut self, sql: &str) -> Result<Option<(String, Prepared<'a>)>> {
        if let Some(cached) = Prepared::from_cache(self.conn, sql) {
            return Ok(Some(cached));
        }
        let (prepared, used) = self.compile(&terminated(sql)?)?;
        if classify::continues_after(sql, used) {
            self.outcome.misuse = Some(Misuse::SeveralStatements);
            return Ok(None);
        }
        if prepared.is_none() {
            self.outcome.misuse = match &self.request.job {
                Job::Execute(_, Some(values)) if values.is_empty() => None,
                Job::Execute(..) => Some(Misuse::Parameters(0, Vec::new())),
                _ => Some(Misuse::RepeatedQuery),
            };
        }
        Ok(prepared.map(|prepared| (sql.to_owned(), prepared)))
    }

    fn script(&mut self, mut rest: &CStr) -> Result<()> {
        while !rest.is_empty() {
            let (prepared, used) = self.compile(rest)?;
            if let Some(mut prepared) = prepared {
                self.statement(
                    &String::from_utf8_lossy(&rest.to_bytes()[..used]),
                    &mut prepared,
                    &mut NoRows,
                )?;
            }
            rest = &rest[used.max(1)..];
        }
        self.outcome.columns.clear();
        Ok(())
    }
}
