//! What it takes for Hermes to go on with a restored conversation as it was restored.

use rusqlite::{Connection, Result};

use super::conversation::SESSIONS;
use super::lineage::{Relation, SessionFacts};

fn facts(conn: &Connection, session: &str) -> Result<SessionFacts> {
    let mut facts = SessionFacts::default();
    let mut query = conn.prepare_cached("SELECT * FROM sessions WHERE id = ?")?;
    if let Some(row) = query.query([session])?.next()? {
        facts.update(&|column| row.get_ref(column).ok());
    }
    Ok(facts)
}

/// Each other session that continues one of these after a compression, with that one.
pub fn continuations(conn: &Connection, sessions: &[String]) -> Result<Vec<(String, String)>> {
    let mut children = conn.prepare("SELECT id FROM sessions WHERE parent_session_id = ?")?;
    let mut found = Vec::new();
    for parent in sessions {
        for child in children.query_map([parent], |row| row.get::<_, String>(0))? {
            let child = child?;
            let relation = facts(conn, &child)?.relation_to(&facts(conn, parent)?);
            if relation == Relation::Continuation && !sessions.contains(&child) {
                found.push((child, parent.clone()));
            }
        }
    }
    Ok(found)
}

/// Unlinks those of the [`continuations`] whose parent is now as it was before its compression,
/// and returns them. Hermes would otherwise resume them in its place.
pub fn split_off(conn: &Connection, continuations: Vec<(String, String)>) -> Result<Vec<String>> {
    let mut done = Vec::new();
    for (child, parent) in continuations {
        if !facts(conn, &parent)?.was_compressed {
            conn.execute("UPDATE sessions SET parent_session_id = NULL WHERE id = ?", [&child])?;
            done.push(child);
        }
    }
    Ok(done)
}

/// Pins the sessions if Hermes would prune them, as they have ended and were last used before
/// `cutoff`, in seconds since 1970. Returns whether it did.
pub fn pin_if_old(conn: &Connection, sessions: &[String], cutoff: f64) -> Result<bool> {
    let is_old = "SELECT ended_at IS NOT NULL AND ?2 > max(started_at,
                      (SELECT ifnull(max(timestamp), 0) FROM messages WHERE session_id = ?1))
                  FROM sessions WHERE id = ?1";
    let is_old = |id: &String| conn.query_row(is_old, (id, cutoff), |row| row.get(0)) == Ok(true);
    if !conn.column_exists(Some("main"), SESSIONS, "pinned")? || !sessions.iter().all(is_old) {
        return Ok(false);
    }
    for session in sessions {
        conn.execute("UPDATE sessions SET pinned = 1 WHERE id = ?", [session])?;
    }
    Ok(true)
}
