//! Telling damage from a false alarm, and from a database that the user put in place.

use std::path::Path;

use crate::state::db::{Cancel, Case, Database, Sign};
use crate::state::error::{Error, Result};
use crate::state::recovery::check_file;
use crate::state::sqlite;

pub enum Diagnosis {
    /// The main file and its WAL are sound together.
    Sound,
    /// The main file is a sound database, to which the WAL does not belong.
    Replaced,
    /// Commits are gone, although what is left may pass every check.
    Lost(String),
    /// A check fails, and says this.
    Damaged(String),
}

pub fn diagnose(db: &Database, case: &Case) -> Result<Diagnosis> {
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
        None => Diagnosis::Sound,
        Some(_) if case.sign == Sign::WrittenOver && is_sound_alone()? => Diagnosis::Replaced,
        Some(problem) => Diagnosis::Damaged(problem),
    })
}
