//! Reading Hermes's rows, whatever type their values have.

use std::borrow::Cow;
use std::path::PathBuf;

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, OptionalExtension, Row};

use super::columns::Schema;

/// What a transcript needs to know of a session.
#[derive(Default)]
pub struct Session {
    pub cwd: Option<PathBuf>,
    pub parent: Option<String>,
    /// Its prompts come from another agent, not from a person.
    pub is_subagent: bool,
}

/// A row of `messages`. NULL reads as empty text.
pub struct Message<'a> {
    pub id: i64,
    pub role: Cow<'a, str>,
    pub content: Cow<'a, str>,
    pub tool_calls: Cow<'a, str>,
    pub tool_call_id: Cow<'a, str>,
    pub tool_name: Cow<'a, str>,
    /// Overheard in a group chat, and not addressed to the agent.
    pub observed: bool,
    /// How Hermes's own screens show it. Empty for an ordinary message.
    pub display_kind: Cow<'a, str>,
}

pub fn session(conn: &Connection, schema: &Schema, id: &str) -> rusqlite::Result<Option<Session>> {
    if !schema.has_sessions() {
        return Ok(None);
    }
    let columns = ["cwd", "parent_session_id", "source", "model_config"];
    let columns = columns.map(|name| schema.session_column(name)).join(", ");
    let present = |value: Cow<str>| (!value.is_empty()).then(|| value.into_owned());
    conn.prepare_cached(&format!("SELECT {columns} FROM sessions WHERE id = ?1"))?
        .query_row([id], |row| {
            Ok(Session {
                cwd: present(text(row, 0)?).map(PathBuf::from),
                parent: present(text(row, 1)?),
                is_subagent: text(row, 2)? == "subagent"
                    || text(row, 3)?.contains("\"_delegate_from\""),
            })
        })
        .optional()
}

/// The ids of a session's active messages, in order.
///
/// Hermes's indexes order a session by timestamp. With `ORDER BY id`, SQLite
/// would either sort whole rows or scan the whole table.
pub fn active_ids(conn: &Connection, schema: &Schema, session: &str) -> rusqlite::Result<Vec<i64>> {
    let sql = format!("SELECT id FROM messages WHERE session_id = ?1 AND {}", schema.is_active());
    let mut ids: Vec<i64> = conn
        .prepare_cached(&sql)?
        .query_map([session], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    ids.sort_unstable();
    Ok(ids)
}

/// Looks up messages by id.
pub struct Messages<'conn>(CachedStatement<'conn>);

impl<'conn> Messages<'conn> {
    pub fn new(conn: &'conn Connection, schema: &Schema) -> rusqlite::Result<Self> {
        let sql = format!(
            "SELECT role, content, tool_calls, tool_call_id, {}, {} IS 1, {}
             FROM messages WHERE id = ?1",
            schema.message_column("tool_name"),
            schema.message_column("observed"),
            schema.message_column("display_kind"),
        );
        conn.prepare_cached(&sql).map(Self)
    }

    /// Lends a message to `visit` without copying its text.
    pub fn with<T>(&mut self, id: i64, visit: impl FnOnce(&Message) -> T) -> rusqlite::Result<T> {
        self.0.query_row([id], |row| {
            Ok(visit(&Message {
                id,
                role: text(row, 0)?,
                content: text(row, 1)?,
                tool_calls: text(row, 2)?,
                tool_call_id: text(row, 3)?,
                tool_name: text(row, 4)?,
                observed: row.get(5)?,
                display_kind: text(row, 6)?,
            }))
        })
    }
}

/// Any value as text. Hermes binds bytes and numbers as they come.
pub fn text<'row>(row: &'row Row, column: usize) -> rusqlite::Result<Cow<'row, str>> {
    Ok(match row.get_ref(column)? {
        ValueRef::Null => Cow::Borrowed(""),
        ValueRef::Integer(number) => number.to_string().into(),
        ValueRef::Real(number) => number.to_string().into(),
        // The strict check is several times faster on valid text.
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
        }
    })
}
