//! All the rows of one conversation: finding them, removing them, and carrying them over.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, params_from_iter};

use super::MESSAGES;
use crate::sys::sql::quoted;

pub const SESSIONS: &str = "sessions";
const USAGE: &str = "session_model_usage";
const PROMPTS: &str = "system_prompts";
/// Columns of a session that may hold the hash of a row in [`PROMPTS`].
const PROMPT_HASHES: [&str; 2] = ["system_prompt_hash", "tool_names"];

/// The column that says which conversation a row of `table` belongs to, if the table has it.
pub fn key_of(table: &str) -> &'static str {
    if table == SESSIONS { "id" } else { "session_id" }
}

/// How many rows the session has in `sessions`, and how many messages.
pub fn counts(conn: &Connection, id: &str) -> Result<(i64, i64)> {
    let sql = "SELECT (SELECT count(*) FROM sessions WHERE id = ?1),
                      (SELECT count(*) FROM messages WHERE session_id = ?1)";
    conn.query_row(sql, [id], |row| row.try_into())
}

/// Deletes the conversation's rows in these tables, and returns how many there were.
pub fn remove<'t>(
    conn: &Connection,
    id: &str,
    tables: impl Iterator<Item = &'t str>,
) -> Result<usize> {
    let mut tables: Vec<_> = tables.filter(|table| has(conn, table, key_of(table))).collect();
    // The triggers of the search index look at a deleted message's session.
    tables.sort_by_key(|table| *table == SESSIONS);
    let delete = |table| format!("DELETE FROM {} WHERE {} = ?", quoted(table), key_of(table));
    tables.into_iter().map(|table| conn.execute(&delete(table), [id])).sum()
}

/// Makes the conversation in `to` what it is in `from`, which may be of another Hermes version.
/// Locks, leases and routes stay as they are. `to` must not enforce foreign keys.
pub fn carry(from: &Connection, to: &Connection, id: &str) -> Result<()> {
    remove(to, id, [MESSAGES, USAGE, SESSIONS].into_iter())?;
    let texts = |column: &str| -> Result<Option<String>> {
        let sql = format!("SELECT CAST({column} AS TEXT) FROM sessions WHERE id = ?");
        if has(from, SESSIONS, column) {
            from.query_row(&sql, [id], |row| row.get(0))
        } else {
            Ok(None)
        }
    };
    let is_held = |table: &str, column: &str, value: &Option<String>| {
        to.prepare(&format!("SELECT 1 FROM {table} WHERE {column} = ?"))?.exists([value])
    };
    for column in PROMPT_HASHES.into_iter().filter(|_| has(to, PROMPTS, "hash")) {
        if let hash @ Some(key) = &texts(column)?
            && !is_held(PROMPTS, "hash", hash)?
        {
            copy_rows(from, to, PROMPTS, ("hash", key), &[])?;
        }
    }
    // Titles are unique, and a parent must exist.
    let mut left_out = Vec::new();
    if is_held(SESSIONS, "title", &texts("title")?)? {
        left_out.push("title");
    }
    if !is_held(SESSIONS, "id", &texts("parent_session_id")?)? {
        left_out.push("parent_session_id");
    }
    copy_rows(from, to, SESSIONS, ("id", id), &left_out)?;
    copy_rows(from, to, USAGE, ("session_id", id), &[])?;
    // Hermes's triggers work out the display order anew, from the new ids.
    let renumbered = if ids_are_taken(from, to, id)? { &["id", "display_order"][..] } else { &[] };
    copy_rows(from, to, MESSAGES, ("session_id", id), renumbered)
}

/// Whether other messages have the ids by now, as they can after a restore of the whole database.
fn ids_are_taken(from: &Connection, to: &Connection, session: &str) -> Result<bool> {
    let mut taken = to.prepare("SELECT 1 FROM messages WHERE id = ?")?;
    let mut ids = from.prepare("SELECT id FROM messages WHERE session_id = ?")?;
    for id in ids.query_map([session], |row| row.get::<_, i64>(0))? {
        if taken.exists([id?])? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has(conn: &Connection, table: &str, column: &str) -> bool {
    conn.column_exists(None::<&str>, table, column) == Ok(true)
}

/// Copies the rows that have this key, in the columns that both databases have.
fn copy_rows(
    from: &Connection,
    to: &Connection,
    table: &str,
    (key, value): (&str, &str),
    left_out: &[&str],
) -> Result<()> {
    if !has(from, table, key) || !has(to, table, key) {
        return Ok(());
    }
    let mut query =
        from.prepare(&format!("SELECT * FROM {table} WHERE {key} = ? ORDER BY rowid"))?;
    let (indexes, names): (Vec<_>, Vec<_>) = (query.column_names().enumerate())
        .filter(|(_, name)| !left_out.contains(name) && has(to, table, name))
        .map(|(index, name)| (index, quoted(name)))
        .unzip();
    let (marks, names) = (vec!["?"; names.len()].join(", "), names.join(", "));
    let mut insert = to.prepare(&format!("INSERT INTO {table} ({names}) VALUES ({marks})"))?;
    let mut rows = query.query([value])?;
    while let Some(row) = rows.next()? {
        let values: Vec<ValueRef> =
            indexes.iter().map(|index| row.get_ref(*index)).collect::<Result<_>>()?;
        insert.execute(params_from_iter(values))?;
    }
    Ok(())
}
