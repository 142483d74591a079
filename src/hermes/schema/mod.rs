//! The tables of Hermes's `state.db`, and what their rows mean.
//!
//! Full-text indexes are not named here: the state layer finds them in SQLite's own schema.

pub mod calls;
mod columns;
pub mod conversation;
pub mod lineage;
pub mod ownership;
pub mod past;
pub mod reading;
pub mod results;
pub mod resuming;
pub mod rows;
pub mod runtime;
pub mod salvage;
pub mod search;
mod sessions;
pub mod text;

use rusqlite::Connection;

pub use columns::Schema;
pub use sessions::SessionRow;

/// The table of messages. It is AUTOINCREMENT, so a new row never has an id that was used before.
pub const MESSAGES: &str = "messages";

/// Why a session's rows cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("no session {0:?}")]
    UnknownSession(String),
    #[error("unknown schema: {0}")]
    Unreadable(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The number of sessions, the number of messages, and the newest message's time.
pub fn totals(conn: &Connection) -> rusqlite::Result<(i64, i64, Option<f64>)> {
    let sql = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages),
                      (SELECT CAST(timestamp AS REAL) FROM messages ORDER BY id DESC LIMIT 1)";
    conn.query_row(sql, [], |row| row.try_into())
}

/// The highest id that a message has ever had; 0 in a database without messages.
pub fn last_message_id(conn: &Connection) -> rusqlite::Result<i64> {
    if !conn.prepare("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'")?.exists([])? {
        return Ok(0);
    }
    let sql = "SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = ?";
    conn.query_row(sql, [MESSAGES], |row| row.get(0))
}

/// Whether `conn` has the newest message of `other`, under any id.
pub fn has_last_message_of(conn: &Connection, other: &Connection) -> rusqlite::Result<bool> {
    let mut last =
        other.prepare("SELECT session_id, timestamp FROM messages ORDER BY id DESC LIMIT 1")?;
    let mut rows = last.query([])?;
    let Some(row) = rows.next()? else { return Ok(true) };
    let sql = "SELECT 1 FROM messages WHERE session_id = ? AND timestamp IS ?";
    conn.prepare(sql)?.exists((row.get_ref(0)?, row.get_ref(1)?))
}

/// The highest id among the messages that are there; 0 if none is.
pub fn newest_message_id(conn: &Connection) -> rusqlite::Result<i64> {
    conn.query_row("SELECT ifnull(max(id), 0) FROM messages", [], |row| row.get(0))
}
