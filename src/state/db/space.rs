//! Checking for free space before work that needs a copy of the database.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use rusqlite::ffi;

use crate::state::error::{Error, Result};
use crate::sys::files::{self, FileId};

/// The last part of the disk, which is for Hermes's own writes.
pub const RESERVE_BYTES: u64 = 64 << 20;

fn bytes_of(conn: &rusqlite::Connection, page_count_pragma: &str) -> Result<u64> {
    let number = |pragma| conn.query_row(pragma, [], |row| row.get::<_, u32>(0).map(u64::from));
    Ok(number(page_count_pragma)? * number("PRAGMA page_size")?)
}

/// The size of a page-for-page copy.
pub fn total_bytes(conn: &rusqlite::Connection) -> Result<u64> {
    bytes_of(conn, "PRAGMA page_count")
}

/// Fails as SQLite does on a full disk, but before anything is written.
pub fn require(work: &str, folder: &Path, needed: u64) -> Result<()> {
    match files::free_bytes(folder) {
        // Hermes matches words in error texts, so no path may appear in this one.
        Ok(free) if free < needed => Err(Error::sqlite(
            ffi::SQLITE_FULL,
            format!(
                "database or disk is full: {work} needs {} and {} is free",
                HumanBytes(needed),
                HumanBytes(free)
            ),
        )),
        _ => Ok(()),
    }
}

/// VACUUM builds a temporary copy, and then writes all of it to the WAL.
pub fn require_for_vacuum(conn: &rusqlite::Connection, database: &Path) -> Result<()> {
    let size = total_bytes(conn)?.saturating_sub(bytes_of(conn, "PRAGMA freelist_count")?);
    let temporary = temporary_folder();
    let device = |path: &Path| FileId::of(path).map(|id| id.device);
    if device(database) == device(&temporary) {
        return require("VACUUM", database, 2 * size);
    }
    require("VACUUM", database, size)?;
    require("VACUUM, in the folder for temporary files,", &temporary, size)
}

/// The folder that SQLite picks for temporary files.
fn temporary_folder() -> PathBuf {
    let chosen =
        ["SQLITE_TMPDIR", "TMPDIR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    chosen
        .chain(["/var/tmp", "/usr/tmp"].map(PathBuf::from))
        .find(|folder| folder.is_dir())
        .unwrap_or("/tmp".into())
}
