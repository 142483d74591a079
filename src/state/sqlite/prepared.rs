//! Compiled statements with what the layer knows about them, and their cache.

use std::collections::HashMap;
use std::ffi::CStr;

use super::classify::{self, Kind};
use super::{Conn, Pragma, Statement};
use crate::state::error::Result;

const CACHED_STATEMENTS: usize = 64;
/// Longer statements have generated `IN` lists, and are unlikely to come again.
const CACHED_SQL_BYTES: usize = 16 << 10;

pub struct Prepared {
    pub statement: Statement,
    pub kind: Kind,
    pub pragma: Option<Pragma>,
    /// Whether it takes the main database's write lock.
    pub writes: bool,
    pub is_dml: bool,
}

impl Prepared {
    /// Compiles the first statement of `sql`; see [`Statement::prepare`].
    pub fn new(conn: &Conn, sql: &CStr) -> Result<(Option<Self>, usize)> {
        conn.observed().pragma.take();
        conn.observed().changes_main.take();
        let (statement, used) = Statement::prepare(conn, sql)?;
        let Some(statement) = statement else { return Ok((None, used)) };
        let text = String::from_utf8_lossy(&sql.to_bytes()[..used]);
        let kind = Kind::of(&text);
        let pragma = conn.observed().pragma.take().filter(|_| kind == Kind::Pragma);
        let writes = match (&kind, &pragma) {
            _ if statement.is_read_only() => false,
            (Kind::Explain | Kind::VacuumInto, _) => false,
            (Kind::Vacuum, _) => true,
            // Listing the program of one of these would reset `changes()`.
            (Kind::Change { .. } | Kind::Optimize(_), _) => conn.observed().changes_main.get(),
            // It takes its own locks, and only if it changes the mode.
            (_, Some(pragma)) if pragma.name == "journal_mode" => false,
            // Some pragmas act while they are compiled, so they must not be compiled again.
            (Kind::Pragma, _) => true,
            _ => statement.takes_write_lock(conn)?,
        };
        Ok((Some(Self { statement, kind, pragma, writes, is_dml: classify::is_dml(&text) }), used))
    }
}

/// Statements by their text. One is taken out while it runs.
#[derive(Default)]
pub struct StatementCache(HashMap<String, Prepared>);

impl StatementCache {
    pub fn take(&mut self, sql: &str) -> Option<(String, Prepared)> {
        self.0.remove_entry(sql)
    }

    pub fn put(&mut self, sql: String, prepared: Prepared) {
        // Whether DDL writes depends on the schema of the moment.
        let lasting = match prepared.kind {
            Kind::Begin | Kind::Commit | Kind::Rollback | Kind::Change { .. } => true,
            Kind::Other => prepared.statement.is_read_only(),
            _ => false,
        };
        if lasting && sql.len() <= CACHED_SQL_BYTES {
            if self.0.len() >= CACHED_STATEMENTS {
                self.0.clear();
            }
            self.0.insert(sql, prepared);
        }
    }
}
