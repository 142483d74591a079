//! Telling damage from a false alarm, and from a database that the user put in place.

use std::path::Path;

use crate::state::db::{Cancel, Case, Database, Sign};
use crate::state::error::{Error, Result};
use crate::state::history::{Comparison, History, Reach};
use crate::state::recovery::check_file;
use crate::state::sqlite::{self, Access, TableKind, Tables};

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
        None if !is_shared => compare(history, case)?,
        None => Diagnosis::Sound,
        Some(_) if case.sign == Sign::WrittenOver && is_sound_alone()? => Diagnosis::Replaced,
        Some(problem) => Diagnosis::Damaged(problem),
    })
}

/// SQLite's checks miss bytes that were overwritten inside a value. The history does not.
fn compare(history: &History, case: &Case) -> Result<Diagnosis> {
    let reach = history.reach();
    if matches!(reach, Reach::Incomplete(_)) {
        return Ok(Diagnosis::Sound);
    }
    Ok(match history.compare(&sqlite::open(&case.path, Access::ReadOnly)?)? {
        Comparison::Overwritten => Diagnosis::Lost("text in state.db was overwritten".into()),
        Comparison::Same => Diagnosis::Sound,
        Comparison::Different if reach == Reach::Unconfirmed => Diagnosis::Sound,
        Comparison::Different if case.sign == Sign::WrittenOver && case.wal_is_spent() => {
            Diagnosis::Replaced
        }
        Comparison::Different => {
            Diagnosis::Doubtful("rows of state.db differ from what was committed".into())
        }
    })
}

/// Whether the rows differ from the history's in a way that does not look like damage.
pub fn has_other_rows(history: &History, case: &Case) -> Result<bool> {
    Ok(history.compare(&sqlite::open(&case.path, Access::ReadOnly)?)? == Comparison::Different)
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
