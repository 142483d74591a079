//! What a salvage must know of Hermes, where a damaged file no longer tells it.

use std::ops::Range;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

use super::MESSAGES;
use super::conversation::SESSIONS;

pub const SESSION_OF_MESSAGE: &str = "session_id";
pub const TIME_OF_MESSAGE: &str = "timestamp";

/// From 2001 to 2100, in Unix seconds.
const LIKELY_TIMES: Range<f64> = 1e9..4.1e9;

/// For the two tables that must exist, if their own definitions are lost. Hermes adds the columns
/// that it misses when it opens the database.
pub const STAND_INS: [(&str, &str); 2] = [
    (
        SESSIONS,
        "CREATE TABLE sessions (
            id TEXT PRIMARY KEY, source TEXT NOT NULL, parent_session_id TEXT,
            started_at REAL NOT NULL, message_count INTEGER DEFAULT 0, title TEXT)",
    ),
    (
        MESSAGES,
        "CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL REFERENCES sessions(id),
            role TEXT NOT NULL, content TEXT, tool_call_id TEXT, tool_calls TEXT, tool_name TEXT,
            effect_disposition TEXT, timestamp REAL NOT NULL, token_count INTEGER,
            finish_reason TEXT, reasoning TEXT, reasoning_content TEXT, reasoning_details TEXT,
            codex_reasoning_items TEXT, codex_message_items TEXT, platform_message_id TEXT,
            observed INTEGER DEFAULT 0, active INTEGER NOT NULL DEFAULT 1,
            compacted INTEGER NOT NULL DEFAULT 0, api_content TEXT)",
    ),
];

/// Every version's messages begin with these columns.
const ALWAYS: &str = "id session_id role content tool_call_id tool_calls tool_name";
/// A database that Hermes 0.19 or later made goes on with these, and then has one of the endings.
const MIDDLE: &str = "effect_disposition timestamp token_count finish_reason reasoning \
                      reasoning_content reasoning_details codex_reasoning_items \
                      codex_message_items platform_message_id observed";
/// `-` is a column that the stand-in lacks.
const ENDINGS: [&str; 2] = ["- active compacted api_content", "active compacted api_content"];

/// The ways in which a record could be a message, the fullest first: each value with its column.
pub fn message_layouts<'a>(values: &[ValueRef<'a>]) -> Vec<Vec<(&'static str, ValueRef<'a>)>> {
    let named = |parts: &[&'static str]| -> Vec<_> {
        let names = parts.iter().flat_map(|part| part.split_whitespace());
        names.zip(values.iter().copied()).filter(|(name, _)| *name != "-").collect()
    };
    let Some(time) = values.iter().skip(named(&[ALWAYS]).len()).find(|it| is_time(it)) else {
        return Vec::new();
    };
    let least = [named(&[ALWAYS]), vec![(TIME_OF_MESSAGE, *time)]].concat();
    ENDINGS.iter().map(|ending| named(&[ALWAYS, MIDDLE, ending])).chain([least]).collect()
}

/// Whether a record has the shape of a message, in any version.
pub fn is_message(values: &[ValueRef]) -> bool {
    matches!(values, [ValueRef::Null, ValueRef::Text(_), ValueRef::Text(_), ..])
        && !message_layouts(values).is_empty()
}

fn is_time(value: &ValueRef) -> bool {
    match value {
        ValueRef::Real(seconds) => LIKELY_TIMES.contains(seconds),
        ValueRef::Integer(seconds) => LIKELY_TIMES.contains(&(*seconds as f64)),
        _ => false,
    }
}

/// Whether this could be an id, and not one that was overwritten.
pub fn is_session_id(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
}

pub fn lacks_session(conn: &Connection, id: &str) -> Result<bool> {
    Ok(!conn.prepare_cached("SELECT 1 FROM sessions WHERE id = ?")?.exists([id])?)
}

/// Makes a session for messages whose own is lost. Hermes's recovery gives those this source too.
pub fn remake_session(conn: &Connection, id: &str, started: Option<ValueRef>) -> Result<()> {
    let started = started.filter(is_time).unwrap_or(ValueRef::Real(LIKELY_TIMES.start));
    let sql = "INSERT INTO sessions (id, source, started_at) VALUES (?, 'recovered', ?)";
    conn.execute(sql, (id, started)).map(drop)
}

pub fn count_messages(conn: &Connection, sessions: &[String]) -> Result<()> {
    let sql = "UPDATE sessions SET message_count =
                   (SELECT count(*) FROM messages WHERE session_id = ?1) WHERE id = ?1";
    sessions.iter().try_for_each(|id| conn.execute(sql, [id]).map(drop))
}

/// Gives a message whose time was overwritten its session's, since Hermes cannot show any other.
pub fn mend_time(conn: &Connection, id: i64) -> Result<()> {
    let sql = "UPDATE messages
               SET timestamp = (SELECT started_at FROM sessions WHERE id = session_id)
               WHERE id = ? AND timestamp NOT BETWEEN ? AND ?";
    conn.execute(sql, (id, LIKELY_TIMES.start, LIKELY_TIMES.end)).map(drop)
}
