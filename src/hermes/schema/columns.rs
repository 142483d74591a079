//! Which columns this `state.db` has.
//!
//! Hermes adds missing columns at open whatever `schema_version` says, so the
//! columns decide and the version is never read.

use rusqlite::Connection;

use super::ReadError;

/// Without one of these a transcript would silently lack part of the conversation.
const REQUIRED: [&str; 6] = ["id", "session_id", "role", "content", "tool_calls", "tool_call_id"];

pub struct Schema {
    messages: Vec<String>,
    sessions: Vec<String>,
}

impl Schema {
    /// Reads the columns. `None` is a database in which Hermes has stored no session yet.
    pub fn read(conn: &Connection) -> Result<Option<Self>, ReadError> {
        let schema =
            Self { messages: columns(conn, "messages")?, sessions: columns(conn, "sessions")? };
        let problem = if schema.messages.is_empty() {
            if is_new(conn, &schema)? {
                return Ok(None);
            }
            "it has no table `messages`".to_owned()
        } else if let Some(name) = REQUIRED.iter().find(|name| !has(&schema.messages, name)) {
            format!("the table `messages` has no column `{name}`")
        } else {
            return Ok(Some(schema));
        };
        Err(ReadError::Unreadable(problem))
    }

    /// A column of `messages` for use in SQL, or `NULL` if this Hermes lacks it.
    pub fn message_column(&self, name: &'static str) -> &'static str {
        if has(&self.messages, name) { name } else { "NULL" }
    }

    /// A column of `sessions` for use in SQL, or `NULL` if this Hermes lacks it.
    pub fn session_column(&self, name: &'static str) -> &'static str {
        if has(&self.sessions, name) { name } else { "NULL" }
    }

    pub fn has_sessions(&self) -> bool {
        has(&self.sessions, "id")
    }

    /// SQL that is true of an active message. Hermes turns a NULL into 1 at its next open.
    pub fn is_active(&self) -> String {
        format!("({} IS NOT 0)", self.message_column("active"))
    }

    /// SQL that is true of a message that compaction put away.
    pub fn is_compacted(&self) -> String {
        format!("({} IS 1)", self.message_column("compacted"))
    }
}

fn has(columns: &[String], name: &str) -> bool {
    columns.iter().any(|column| column.eq_ignore_ascii_case(name))
}

fn columns(conn: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    conn.prepare_cached("SELECT name FROM pragma_table_xinfo(?1)")?
        .query_map([table], |row| row.get(0))?
        .collect()
}

/// Hermes creates `schema_version`, `sessions` and `messages` in turn, each in its own commit.
fn is_new(conn: &Connection, schema: &Schema) -> rusqlite::Result<bool> {
    let sql = if schema.has_sessions() {
        "SELECT NOT EXISTS (SELECT 1 FROM sessions)"
    } else {
        "SELECT NOT EXISTS (SELECT 1 FROM sqlite_schema
                            WHERE type = 'table' AND name <> 'schema_version')"
    };
    conn.query_row(sql, [], |row| row.get(0))
}
