//! Looking back: past tool calls, and which messages were active when each was made.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, params_from_iter};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calls::{self, StoredCall};
use super::columns::Schema;
use super::rows::{self, Messages};
use super::{ReadError, text};

/// A tool call from the history, under Hermes's own name and arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastCall {
    pub session: String,
    /// The assistant message that carries the call.
    pub message_id: i64,
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    /// Unix seconds.
    pub at: f64,
    /// The session's folder, if Hermes recorded one.
    pub cwd: Option<String>,
}

/// The newest `limit` calls, oldest first, without the copies that compaction makes.
pub fn past_calls(
    conn: &Connection,
    session: Option<&str>,
    limit: usize,
) -> Result<Vec<PastCall>, ReadError> {
    let snapshot = conn.unchecked_transaction()?;
    let schema = Schema::read(&snapshot)?;
    if let Some(id) = session
        && !schema.as_ref().map_or(Ok(false), |schema| exists(&snapshot, schema, id))?
    {
        return Err(ReadError::UnknownSession(id.to_owned()));
    }
    let Some(schema) = schema else { return Ok(Vec::new()) };

    let mut statement = snapshot.prepare(&format!(
        "SELECT id, session_id, tool_calls, coalesce(CAST({} AS REAL), 0.0) FROM messages
         WHERE role = 'assistant' AND tool_calls IS NOT NULL {} ORDER BY id DESC",
        schema.message_column("timestamp"),
        session.map_or("", |_| "AND id IN (SELECT id FROM messages WHERE session_id = ?1)"),
    ))?;
    let mut newest_first = statement.query(params_from_iter(session))?;
    let mut pasts = HashMap::new();
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(row) = newest_first.next()?
    {
        let (message_id, session) = (row.get(0)?, rows::text(row, 1)?);
        let past = match pasts.entry(session.to_string()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Past::read(&snapshot, &schema, &session)?),
        };
        if past.copies.contains(&message_id) {
            continue;
        }
        for (place, call) in calls::parse(&rows::text(row, 2)?).into_iter().enumerate().rev() {
            if !past.has_original_of(message_id, &call) {
                found.push(PastCall {
                    session: session.to_string(),
                    message_id,
                    call_id: call.id_or_place(message_id, place),
                    name: call.name,
                    arguments: call.arguments,
                    at: row.get(3)?,
                    cwd: past.cwd.clone(),
                });
            }
        }
    }
    found.truncate(limit);
    found.reverse();
    Ok(found)
}

fn exists(conn: &Connection, schema: &Schema, session: &str) -> rusqlite::Result<bool> {
    Ok(rows::session(conn, schema, session)?.is_some()
        || conn.prepare("SELECT 1 FROM messages WHERE session_id = ?1")?.exists([session])?)
}

/// The calls that a session may hold copies of: its compacted ones, and its parent's.
struct Past {
    cwd: Option<String>,
    /// The rows known to be copies. Older ones have no uid, or one of their own.
    copies: HashSet<i64>,
    by_call_id: HashMap<String, Vec<(i64, StoredCall)>>,
}

impl Past {
    fn read(conn: &Connection, schema: &Schema, session: &str) -> rusqlite::Result<Self> {
        let about = rows::session(conn, schema, session)?.unwrap_or_default();
        let mut statement = conn.prepare_cached(&format!(
            "SELECT id, tool_calls FROM messages WHERE session_id IN (?1, ?2)
             AND (session_id = ?2 OR (NOT {} AND {})) AND tool_calls IS NOT NULL",
            schema.is_active(),
            schema.is_compacted(),
        ))?;
        let parent = about.parent.filter(|_| !about.is_subagent);
        let mut originals = statement.query((session, &parent))?;
        let mut by_call_id: HashMap<_, Vec<_>> = HashMap::new();
        while let Some(row) = originals.next()? {
            for call in calls::parse(&rows::text(row, 1)?) {
                by_call_id.entry(call.id.clone()).or_default().push((row.get(0)?, call));
            }
        }
        let copied = copied_rows(conn, schema, session, parent.as_deref())?;
        Ok(Self {
            cwd: about.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
            copies: copied.into_iter().map(|(_, copy)| copy).collect(),
            by_call_id,
        })
    }

    /// An id alone proves nothing, since some providers count from zero in every message.
    fn has_original_of(&self, message_id: i64, call: &StoredCall) -> bool {
        let shortened = || call.arguments.to_string().contains("...[truncated]");
        self.by_call_id.get(&call.id).into_iter().flatten().any(|(id, original)| {
            *id < message_id
                && original.name == call.name
                && (original.arguments == call.arguments || shortened())
        })
    }
}

/// The id of each row that compaction carried forward, with the id of its copy.
///
/// From Hermes 0.22 the two share a `message_uid`, and the first has the flags of a rewound row.
fn copied_rows(
    conn: &Connection,
    schema: &Schema,
    session: &str,
    parent: Option<&str>,
) -> rusqlite::Result<Vec<(i64, i64)>> {
    let uid = schema.message_column("message_uid");
    let sql = format!(
        "SELECT * FROM (SELECT lag(id) OVER (PARTITION BY {uid} ORDER BY id) AS original, id
                        FROM messages WHERE session_id IN (?1, ?2) AND {uid} <> '')
         WHERE original IS NOT NULL"
    );
    conn.prepare_cached(&sql)?.query_map((session, parent), |row| row.try_into())?.collect()
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Active,
    Compacted,
    Rewound,
}

/// The messages that were active when `newest` was the last one, in order.
///
/// Hermes does not record when a row left. Rewound rows count as present only if they
/// lead up to `newest` without a gap, and a compacted stretch starts at its summary.
pub fn ids_as_of(
    conn: &Connection,
    schema: &Schema,
    session: &str,
    newest: i64,
) -> rusqlite::Result<Vec<i64>> {
    let sql = format!(
        "SELECT id, {}, {} FROM messages WHERE session_id = ?1 AND id <= ?2",
        schema.is_active(),
        schema.is_compacted()
    );
    let carried: HashSet<i64> =
        copied_rows(conn, schema, session, None)?.into_iter().map(|(id, _)| id).collect();
    let mut states: Vec<(i64, State)> = conn
        .prepare_cached(&sql)?
        .query_map((session, newest), |row| {
            let id = row.get(0)?;
            let state = match (row.get(1)?, row.get(2)? || carried.contains(&id)) {
                (true, _) => State::Active,
                (false, true) => State::Compacted,
                (false, false) => State::Rewound,
            };
            Ok((id, state))
        })?
        .collect::<Result<_, _>>()?;
    states.sort_unstable_by_key(|(id, _)| *id);

    let mut messages = Messages::new(conn, schema)?;
    let mut stretch = State::Rewound;
    let mut ids = Vec::new();
    for (id, state) in states.into_iter().rev() {
        if stretch == State::Rewound {
            stretch = state;
        }
        if state != stretch {
            continue;
        }
        ids.push(id);
        let is_summary = |row: &rows::Message| {
            row.role != "tool" && text::split(&text::plain(&row.content)).summary.is_some()
        };
        if state != State::Active && messages.with(id, is_summary)? {
            break;
        }
    }
    ids.reverse();
    Ok(ids)
}
