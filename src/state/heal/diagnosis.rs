//! Telling damage from a false alarm, and from a database that the user put in place.

use std::path::Path;

use crate::hermes::schema;
use crate::state::db::{Cancel, Case, Database, Sign};
use crate::state::error::{Error, Result};
use crate::state::history::{History, Reach};
use crate::state::recovery::check_file;
use crate::state::sqlite::{self, Access, TableKind, Tables, looks_overwritten, quoted};

pub enum Diagnosis {
    /// The main file and its WAL are sound together.
    Sound,
    /// The main file is a sound database, to which the WAL does not belong.
    Replaced,
    /// It passes every check, but is not what was committed, and nothing shows why.
    Doubtful(String),
    /// Commits are gone, although what is left may pass every check.
    Lost(String),
    /// A check fails, and says this.
    Damaged(String),
}

pub fn diagnose(db: &Database, history: &History, case: &Case) -> Result<Diagnosis> {
    if case.is_missing_or_empty() {
        let what = if case.path.exists() { "was cut to 0 bytes" } else { "was deleted" };
        return Ok(Diagnosis::Lost(format!("state.db {what} while open")));
    }
    if case.sign == Sign::SplitWal {
        return Ok(Diagnosis::Lost(case.sign.to_string()));
    }
    let first_problem =
        |path: &Path| Ok::<_, Error>(check_file(db, path, &Cancel::default())?.into_iter().next());
    let without_wal = sqlite::uri(&case.path, "immutable=1");
    let is_sound_alone = || first_problem(without_wal.as_ref()).map(|found| found.is_none());
    // Another process's commits may be in the WAL, and it may add to them at any moment.
    let is_shared = case.is_open_elsewhere().map_err(Error::io("look at", &case.path))?;

    if case.is_another_database() && is_sound_alone()? {
        return Ok(Diagnosis::Replaced);
    }
    if !is_shared {
        if case.wal_is_spent() {
            // SQLite would replay it from its start, over a file that may have changed.
            case.discard_wal().map_err(Error::io("remove", &case.wal()))?;
        } else if case.wal_is_broken().map_err(Error::io("read", &case.wal()))? {
            return Ok(Diagnosis::Lost(Sign::BrokenWal.to_string()));
        }
    }
    Ok(match first_problem(&case.path)? {
        None if !is_shared && history.reach() == Reach::Complete => compare(history, case)?,
        None => Diagnosis::Sound,
        Some(_) if case.sign == Sign::WrittenOver && is_sound_alone()? => Diagnosis::Replaced,
        Some(problem) => Diagnosis::Damaged(problem),
    })
}

/// SQLite's checks miss bytes that were overwritten inside a value. The history does not.
fn compare(history: &History, case: &Case) -> Result<Diagnosis> {
    let conn = sqlite::open(&case.path, Access::ReadOnly)?;
    Ok(if history.agrees_with(&conn)? {
        Diagnosis::Sound
    } else if schema::last_message_id(&conn)? == history.last_message_id()?
        && has_overwritten_text(&conn)?
    {
        Diagnosis::Lost("text in state.db was overwritten".into())
    } else if case.sign == Sign::WrittenOver && case.wal_is_spent() {
        Diagnosis::Replaced
    } else {
        Diagnosis::Doubtful("rows of state.db differ from what was committed".into())
    })
}

fn has_overwritten_text(conn: &rusqlite::Connection) -> Result<bool> {
    for (table, _) in Tables::read(conn)?.iter().filter(|(_, kind)| *kind == TableKind::Rows) {
        let mut query = conn.prepare(&format!("SELECT * FROM {}", quoted(table)))?;
        let (columns, mut rows) = (query.column_count(), query.query([])?);
        while let Some(row) = rows.next()? {
            if (0..columns).any(|column| looks_overwritten(&row.get_ref_unwrap(column))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether every table passes its check, apart from those of the search indexes.
pub fn rows_are_whole(database: &Path) -> bool {
    let check = || -> Result<bool> {
        let conn = sqlite::open(database, Access::ReadOnly)?;
        let sql = "SELECT integrity_check = 'ok' FROM pragma_integrity_check(?)";
        let passes = |table| conn.query_row(sql, [table], |row| row.get(0)) == Ok(true);
        let tables = Tables::read(&conn)?;
        let mut own = tables.iter().filter(|(_, kind)| *kind == TableKind::Rows);
        Ok(own.all(|(table, _)| passes(table)))
    };
    check().unwrap_or(false)
}
