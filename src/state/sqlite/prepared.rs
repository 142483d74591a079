//! Compiled statements with what the layer knows about them, and their cache.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;

use super::classify::{self, StatementKind};
use super::statement::Detached;
use super::{Conn, Pragma, Statement};
use crate::state::error::Result;

const CACHED_STATEMENTS: usize = 64;
/// Longer statements have generated `IN` lists, and are unlikely to come again.
const CACHED_SQL_BYTES: usize = 16 << 10;

pub struct Prepared<'conn> {
    pub statement: Statement<'conn>,
    pub kind: StatementKind,
    pub pragma: Option<Pragma>,
    /// Whether it takes the main database's write lock.
    pub writes: bool,
    /// See [`classify::is_dml`].
    pub is_dml: bool,
    /// Whether it needs [`Conn::with_plain_timeout`].
    pub reads_busy_timeout: bool,
}

/// A connection's statements by their text. One is taken out while it runs.
#[derive(Default)]
pub(super) struct StatementCache(RefCell<HashMap<String, Cached>>);

struct Cached {
    handle: Detached,
    kind: StatementKind,
    writes: bool,
    is_dml: bool,
}

impl<'conn> Prepared<'conn> {
    /// Compiles the first statement of `sql`; see [`Statement::prepare`].
    pub fn new(conn: &'conn Conn, sql: &CStr) -> Result<(Option<Self>, usize)> {
        conn.callbacks.take_parsed();
        let (statement, used) = Statement::prepare(conn, sql)?;
        let Some(mut statement) = statement else { return Ok((None, used)) };
        let parsed = conn.callbacks.take_parsed();
        let text = String::from_utf8_lossy(&sql.to_bytes()[..used]);
        let kind = StatementKind::of(&text);
        let pragma = parsed.pragma.filter(|_| kind == StatementKind::Pragma);
        let writes = match (&kind, &pragma) {
            _ if statement.is_read_only() => false,
            (StatementKind::Explain | StatementKind::VacuumInto, _) => false,
            (StatementKind::Vacuum, _) => true,
            // Listing the program of one of these would reset `changes()`.
            (StatementKind::Change { .. } | StatementKind::Optimize(_), _) => parsed.changes_main,
            // It takes its own locks, and only if it changes the mode.
            (_, Some(pragma)) if pragma.name == "journal_mode" => false,
            // Some pragmas act while they are compiled, so they must not be compiled again.
            (StatementKind::Pragma, _) => true,
            _ => statement.takes_write_lock()?,
        };
        let (is_dml, reads_busy_timeout) = (classify::is_dml(&text), parsed.reads_busy_timeout);
        Ok((Some(Self { statement, kind, pragma, writes, is_dml, reads_busy_timeout }), used))
    }

    /// Takes a statement out of the connection's cache, with its key.
    pub fn from_cache(conn: &'conn Conn, sql: &str) -> Option<(String, Self)> {
        let (sql, cached) = conn.statements.0.borrow_mut().remove_entry(sql)?;
        let Cached { handle, kind, writes, is_dml } = cached;
        // SAFETY: `into_cache` puts a statement only in the cache of its own connection.
        let statement = unsafe { Statement::attach(handle, conn) };
        Some((
            sql,
            Self { statement, kind, pragma: None, writes, is_dml, reads_busy_timeout: false },
        ))
    }

    /// Keeps the statement for the next time that `sql` comes, if it can be used again.
    pub fn into_cache(self, sql: String) {
        let Self { statement, kind, writes, is_dml, reads_busy_timeout, .. } = self;
        // Whether DDL writes depends on the schema of the moment.
        let lasting = match kind {
            StatementKind::Begin
            | StatementKind::Commit
            | StatementKind::Rollback
            | StatementKind::Change { .. } => true,
            StatementKind::Other => statement.is_read_only(),
            _ => false,
        };
        if lasting && !reads_busy_timeout && sql.len() <= CACHED_SQL_BYTES {
            let (handle, conn) = statement.detach();
            let mut cache = conn.statements.0.borrow_mut();
            if cache.len() >= CACHED_STATEMENTS {
                cache.clear();
            }
            cache.insert(sql, Cached { handle, kind, writes, is_dml });
        }
    }
}
