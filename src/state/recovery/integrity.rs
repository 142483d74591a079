//! Checking a database from end to end, its full-text indexes included.

use std::path::Path;
use std::time::Instant;

use super::READ_TIMEOUT;
use crate::state::db::{Cancel, Control, Database, Role};
use crate::state::error::Result;
use crate::state::sqlite::{Access, Conn};

/// What is wrong with `state.db`; nothing if it is sound.
pub fn check_database(db: &Database, cancel: &Cancel) -> Result<Vec<String>> {
    db.require_file()?;
    let _keep_open = db.file().keep_open();
    let slot = db.file().new_slot(Role::Background, cancel.clone());
    let problems = under_either_trigram_rule(db, |nul_ends_trigrams| {
        let conn = db.file().open(&slot, Access::ReadOnly)?;
        slot.control().wait_for_locks(Instant::now() + READ_TIMEOUT);
        integrity_check(&conn, nul_ends_trigrams)
    })?;
    match problems.first() {
        Some(first) => db.damage().record(first),
        None => db.damage().clear(),
    }
    Ok(problems)
}

/// What is wrong with a database that nobody else uses.
pub fn check_file(db: &Database, path: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    under_either_trigram_rule(db, |nul_ends_trigrams| {
        let control = Control::new(db.lifecycle(), Role::Command, cancel.clone());
        integrity_check(&Conn::open(path, Access::ReadOnly, control)?, nul_ends_trigrams)
    })
}

/// An index is sound if it matches either way of making trigrams (`sqlite/trigram.rs`).
fn under_either_trigram_rule(
    db: &Database,
    check: impl Fn(bool) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let check = |nul_ends_trigrams| match check(nul_ends_trigrams) {
        Err(error) if error.is_damage() => Ok(vec![error.to_string()]),
        other => other,
    };
    let likely = db.nul_ends_trigrams();
    let problems = check(likely)?;
    if problems.iter().any(|problem| problem.contains("FTS5")) && check(!likely)?.is_empty() {
        return Ok(Vec::new());
    }
    Ok(problems)
}

fn integrity_check(conn: &Conn, nul_ends_trigrams: bool) -> Result<Vec<String>> {
    if nul_ends_trigrams {
        conn.end_trigrams_at_nul()?;
    }
    let mut query = conn.prepare("PRAGMA integrity_check(5)")?;
    let lines =
        query.query_map([], |row| row.get::<_, String>(0))?.collect::<Result<Vec<_>, _>>()?;
    let problems = lines
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| *line != "ok" && !line.starts_with("***"));
    Ok(problems.map(Into::into).collect())
}
