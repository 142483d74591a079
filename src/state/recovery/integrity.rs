//! Checking a database from end to end, its full-text indexes included.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::state::db::{Cancel, Control, Database, Role};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access, Conn, IndexGap, TableKind, Tables};

/// How long a read of the whole database waits for another process's lock.
pub const READ_TIMEOUT: Duration = Duration::from_secs(5);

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
    if let Some(first) = problems.first() {
        db.damage().record(first);
        return Ok(problems);
    }
    let conn = db.file().open(&slot, Access::ReadOnly)?;
    slot.control().wait_for_locks(Instant::now() + READ_TIMEOUT);
    let gaps = gaps_of(&conn)?;
    db.damage().clear();
    gaps.first().inspect(|gap| db.damage().warn(gap));
    Ok(gaps)
}

/// The rows that the search indexes of a copy lack. That harms no message, so such a copy is
/// still worth keeping and restoring, and [`check_file`] lets it pass.
pub fn index_gaps(db: &Database, path: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    let control = Control::new(db.lifecycle(), Role::Command, cancel.clone());
    gaps_of(&Conn::open(path, Access::ReadOnly, control)?)
}

fn gaps_of(conn: &Conn) -> Result<Vec<String>> {
    match IndexGap::all(conn) {
        Ok(gaps) => Ok(gaps.iter().map(ToString::to_string).collect()),
        // Such as the view that an index is made from being gone.
        Err(error @ Error::Sqlite { code: rusqlite::ffi::SQLITE_ERROR, .. }) => {
            Ok(vec![format!("an FTS5 index cannot be compared with its rows: {error}")])
        }
        Err(error) => Err(error),
    }
}

/// What is wrong with a database that nobody else uses.
pub fn check_file(db: &Database, path: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    under_either_trigram_rule(db, |nul_ends_trigrams| {
        let control = Control::new(db.lifecycle(), Role::Command, cancel.clone());
        integrity_check(&Conn::open(path, Access::ReadOnly, control)?, nul_ends_trigrams)
    })
}

/// What is wrong with one table or its ordinary indexes, if anything is.
pub fn problem_in_table(conn: &Connection, table: &str) -> Result<Option<String>> {
    let sql = "SELECT nullif(integrity_check, 'ok') FROM pragma_integrity_check(?)";
    match conn.query_row(sql, [table], |row| row.get(0)).map_err(Error::from) {
        Err(error) if error.is_damage() => Ok(Some(error.to_string())),
        other => other,
    }
}

/// The first problem in any table but those of the search indexes.
pub fn problem_in_rows(conn: &Connection) -> Result<Option<String>> {
    let tables = Tables::read(conn)?;
    let own =
        tables.iter().filter(|(_, kind)| matches!(kind, TableKind::Rows | TableKind::Unusual));
    own.filter_map(|(table, _)| problem_in_table(conn, table).transpose()).next().transpose()
}

pub fn rows_are_whole(database: &Path) -> bool {
    matches!(
        sqlite::open(database, Access::ReadOnly).and_then(|conn| problem_in_rows(&conn)),
        Ok(None)
    )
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
