//! Reading and writing a database that Hermes may have open.
//!
//! Closing a descriptor drops this process's own locks on a file, and nobody else's. So nothing
//! here opens the file by hand while it has a connection to it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ffi};

use super::store::Store;
use crate::hermes::contents::COUNT_TASKS;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access};
use crate::sys::files;

pub const MAGIC: &[u8; 16] = b"SQLite format 3\0";
const READ_PATIENCE: Duration = Duration::from_secs(1);
pub const WRITE_PATIENCE: Duration = Duration::from_secs(30);

/// What changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    pub bytes: u64,
    /// The time of its last change, which no program can set, in microseconds since 1970.
    pub changed: i64,
}

impl From<&Metadata> for Stamp {
    fn from(about: &Metadata) -> Self {
        let changed = about.ctime().saturating_mul(1_000_000) + about.ctime_nsec() / 1000;
        Self { inode: about.ino(), bytes: about.len(), changed }
    }
}

/// The stamps of a database, its WAL and its rollback journal.
pub fn stamps(path: &Path) -> [Option<Stamp>; 3] {
    let stamp = |suffix| files::companion(path, suffix).metadata().ok().as_ref().map(Stamp::from);
    ["", "-wal", "-journal"].map(stamp)
}

/// Runs `work` on a read-only connection, which neither checkpoints nor removes a WAL.
fn read<T>(path: &Path, work: impl Fn(&Connection) -> Result<T>) -> Result<T> {
    let before = stamps(path);
    // SQLite would remove the WAL of an empty file.
    if before[0].is_some_and(|main| main.bytes == 0) {
        return Err(Error::damage("it is empty"));
    }
    // A reader would make a WAL and leave it behind, so a database at rest is read without locks.
    if let [_, None, None] = before {
        let name = sqlite::uri(path, "immutable=1");
        let outcome = sqlite::open(name.as_ref(), Access::ReadOnly).and_then(|conn| work(&conn));
        if stamps(path) == before {
            return outcome;
        }
    }
    let conn = sqlite::open(path, Access::ReadOnly)?;
    conn.busy_timeout(READ_PATIENCE)?;
    work(&conn)
}

fn require_sound(conn: &Connection) -> Result<()> {
    conn.pragma_update(None, "ignore_check_constraints", true)?;
    let check = || -> Result<Vec<String>> {
        let mut statement = conn.prepare("PRAGMA integrity_check")?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    };
    let lines = match check() {
        // A collation or a tokenizer that only its own program has.
        Err(error) if error.is(ffi::SQLITE_ERROR) && error.to_string().contains("no such") => {
            return Ok(());
        }
        Err(error) if error.is(ffi::SQLITE_ERROR) => return Err(Error::damage(&error.to_string())),
        other => other?,
    };
    // SQLite's releases split text into words differently, and such an index holds nothing of its own.
    let problem = lines.iter().find(|line| *line != "ok" && !line.to_lowercase().contains("fts"));
    problem.map_or(Ok(()), |problem| Err(Error::damage(problem.lines().last().unwrap_or_default())))
}

/// What is wrong with a database, if anything is.
pub fn check(path: &Path) -> Result<Option<String>> {
    match read(path, require_sound) {
        Err(error) if error.is_damage() => Ok(Some(error.to_string())),
        other => other.map(|()| None),
    }
}

/// A sound copy of a database, with how many tasks it has if it is a board.
pub fn copy(path: &Path, store: &Store) -> Result<(Vec<u8>, u64)> {
    let file = read(path, |source| {
        let file = store.scratch(&[])?;
        copy_pages(source, &mut open_scratch(&file)?)?;
        Ok(file)
    })?;
    let conn = open_copy(&file)?;
    require_sound(&conn)?;
    let tasks = conn.query_row(COUNT_TASKS, [], |row| row.get::<_, u32>(0)).unwrap_or(0);
    Ok((fs::read(&file).map_err(Error::io("read", &file))?, tasks.into()))
}

pub fn open_copy(path: &Path) -> Result<Connection> {
    sqlite::open(sqlite::uri(path, "immutable=1").as_ref(), Access::ReadOnly)
}

fn open_scratch(path: &Path) -> Result<Connection> {
    let conn = sqlite::open(path, Access::ReadWrite)?;
    conn.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    Ok(conn)
}

pub fn open_to_write(path: &Path) -> Result<Connection> {
    let conn = sqlite::open(path, Access::ReadWrite)?;
    conn.busy_timeout(WRITE_PATIENCE)?;
    Ok(conn)
}

/// Replaces all that `target` holds in one transaction, which its other users see as any other.
pub fn write_into(target: &Path, bytes: &[u8], store: &Store) -> Result<()> {
    let source = store.scratch(bytes)?;
    copy_pages(&open_copy(&source)?, &mut open_to_write(target)?)
}

/// Makes every connection drop the pages that it has cached, as any commit does.
pub fn commit_nothing(path: &Path) -> Result<()> {
    let conn = open_to_write(path)?;
    conn.execute_batch("BEGIN IMMEDIATE")?;
    let version: i32 = conn.pragma_query_value(None, "user_version", |row| row.get(0))?;
    conn.pragma_update(None, "user_version", version)?;
    Ok(conn.execute_batch("COMMIT")?)
}

fn copy_pages(source: &Connection, target: &mut Connection) -> Result<()> {
    let step = Backup::new(source, target)?.step(-1);
    // The connection has no text for a backup's error.
    match step.map_err(|error| match error.sqlite_error() {
        Some(failure) => sqlite::error_of(failure.extended_code.get()),
        None => error.into(),
    })? {
        StepResult::Done => Ok(()),
        _ => Err(Error::locked()),
    }
}
