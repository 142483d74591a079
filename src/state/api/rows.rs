//! A statement's result, gathered in memory.

use std::ffi::CString;

use rusqlite::types::ValueRef;

use crate::state::error::{Error, Result};
use crate::state::proxy::{Job, Misuse, Proxy, Request, RowSink};
use crate::state::sqlite::{Conn, Statement, Value, classify};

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
    /// Runs a job on a proxy.
    pub(super) fn of_job(proxy: &mut Proxy, job: Job) -> Result<Self> {
        let mut rows = Self::default();
        let outcome = proxy.serve(Request::new(job), &mut rows);
        match (outcome.error, outcome.misuse) {
            (Some(error), _) => Err(error),
            (_, Some(Misuse::Parameters(_, names))) => {
                Err(Error::Invalid(format!("the statement has {} parameters", names.len())))
            }
            (_, Some(_)) => {
                Err(Error::Invalid("`execute` takes one statement; use `script`".into()))
            }
            (None, None) => Ok(Self {
                columns: split_names(&outcome.columns),
                changes: outcome.changes.unwrap_or(0),
                last_rowid: outcome.last_rowid,
                ..rows
            }),
        }
    }

    /// Runs one query on a connection of the read pool.
    pub(super) fn of_query(conn: &Conn, sql: &str, parameters: &[Value]) -> Result<Self> {
        let invalid =
            |why: &str| Error::Invalid(format!("cannot run this as a pooled query: {why}"));
        let text = CString::new(sql).map_err(|_| invalid("it contains a NUL character"))?;
        let (statement, used) = Statement::prepare(conn, &text)?;
        if classify::continues_after(sql, used) {
            return Err(invalid("it is more than one statement"));
        }
        // BEGIN or ATTACH would leave its mark on the connection's next user.
        let statement = statement.filter(|statement| statement.column_count() > 0);
        let mut statement = statement.ok_or_else(|| invalid("it returns no columns"))?;
        if statement.parameter_count() != parameters.len() {
            return Err(invalid(&format!("it has {} parameters", statement.parameter_count())));
        }
        statement.bind(parameters)?;
        let mut rows = Self::default();
        while let Some(row) = statement.step()? {
            rows.row(&mut row.values())?;
        }
        Ok(Self { columns: split_names(&statement.column_names()), ..rows })
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()> {
        self.rows.push(values.map(Value::copy_of).collect());
        Ok(())
    }
}

fn split_names(columns: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(columns).split_terminator('\0').map(Into::into).collect()
}
