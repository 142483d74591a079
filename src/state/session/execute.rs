//! How a request unfolds into statements.
//!
//! The order of compiling, beginning and binding follows Python's `sqlite3`, since it
//! decides which error comes first and whether a transaction is open afterwards.

use std::ffi::{CStr, CString};

use super::run::{NoRows, Run};
use super::{Begin, Job, Misuse, Outcome, Parameters, Request, RowSink, Session};
use crate::state::Value;
use crate::state::actor::Phase;
use crate::state::error::{Error, Result};
use crate::state::seat::{Place, or_open};
use crate::state::sqlite::Prepared;
use crate::state::sqlite::classify::{self, Kind};

fn terminated(sql: &str) -> Result<CString> {
    CString::new(sql).map_err(|_| Error::Invalid("the SQL contains a NUL character".into()))
}

impl Session {
    pub(super) fn attend(
        &mut self,
        place: &mut Place,
        request: Request,
        rows: &mut dyn RowSink,
        outcome: &mut Outcome,
    ) -> Result<()> {
        if place.lost {
            // Whatever else ran now would commit as half a transaction.
            place.lost =
                !matches!(&request.job, Job::Execute(sql, _) if Kind::of(sql) == Kind::Rollback);
            return if place.lost { Err(Error::locked()) } else { Ok(()) };
        }
        // During a shutdown only a checkpoint may start, so that closing a SessionDB works.
        let is_new_work = self.core.signals.reached(Phase::Draining) && !place.in_transaction();
        if is_new_work && !matches!(request.job, Job::Execute(..)) {
            return Err(Error::ShuttingDown);
        }
        let Place { open, turn, .. } = place;
        let open = or_open(open, || self.connect())?;
        crate::testing::pause::point("request");
        let mut run = Run {
            session: self,
            open,
            turn,
            request: &request,
            outcome,
            is_new_work,
            unrepeatable: false,
        };
        match &request.job {
            Job::Execute(sql, parameters) => {
                run.execute(sql, std::slice::from_ref(parameters), rows)
            }
            Job::ExecuteMany(sql, parameters) => run.execute(sql, parameters, &mut NoRows),
            Job::Script(sql) => run.script(&terminated(sql)?),
            Job::CopyTo(path) => run.copy_to(path),
            Job::CopyFrom(path) => run.copy_from(path),
        }
    }
}

impl Run<'_> {
    fn execute(&mut self, sql: &str, sets: &[Parameters], rows: &mut dyn RowSink) -> Result<()> {
        let Some((sql, prepared)) = self.prepare(sql)? else { return Ok(()) };
        let result = self.execute_prepared(&sql, &prepared, sets, rows);
        self.open.statements.put(sql, prepared);
        result
    }

    fn execute_prepared(
        &mut self,
        sql: &str,
        prepared: &Prepared,
        sets: &[Parameters],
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
            self.request.begin.filter(|_| prepared.is_dml && !self.open.conn.in_transaction())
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
                Err(error) if self.adopts_orphan(&error, values) => {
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
    fn adopts_orphan(&self, error: &Error, values: &[Value]) -> bool {
        matches!(error, Error::Sqlite { code: rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY, .. })
            && self.open.conn.holds_write_lock()
            && self.session.core.backups.orphans.adopt(&self.open.conn, values)
    }

    fn begin(&mut self, begin: Begin) -> Result<()> {
        let sql = match begin {
            Begin::Deferred => "BEGIN ",
            Begin::Immediate => "BEGIN IMMEDIATE",
            Begin::Exclusive => "BEGIN EXCLUSIVE",
        };
        let Some((sql, prepared)) = self.prepare(sql)? else { return Ok(()) };
        let result = self.statement(&sql, &prepared, &mut NoRows);
        self.open.statements.put(sql, prepared);
        result.map(drop)
    }

    fn prepare(&mut self, sql: &str) -> Result<Option<(String, Prepared)>> {
        if let Some(cached) = self.open.statements.take(sql) {
            return Ok(Some(cached));
        }
        let (prepared, used) = self.compile(&terminated(sql)?)?;
        if !classify::skip_blanks(sql.get(used..).unwrap_or_default()).is_empty() {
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
            if let Some(prepared) = prepared {
                self.statement(
                    &String::from_utf8_lossy(&rest.to_bytes()[..used]),
                    &prepared,
                    &mut NoRows,
                )?;
            }
            rest = &rest[used.max(1)..];
        }
        self.outcome.columns.clear();
        Ok(())
    }
}
