//! Syncing a database's files through SQLite's own descriptors.

use std::ffi::c_int;

use rusqlite::{Connection, ffi};

use super::{check, error_of};
use crate::state::error::Result;

/// Has a connection's checkpoints use `F_FULLFSYNC` on macOS, whose `fsync` leaves the data in the
/// drive's cache.
///
/// The layer's own connections checkpoint on behalf of every client, including those of an
/// earlier daemon, so they take the strictest setting that a client can have.
pub fn sync_checkpoints_fully(db: &Connection) -> Result<()> {
    Ok(db.execute_batch("PRAGMA checkpoint_fullfsync = ON")?)
}

/// Starts the main file's pages on their way to the disk. This needs no lock.
pub fn sync_database(db: &Connection) -> Result<()> {
    sync_file(db, ffi::SQLITE_FCNTL_FILE_POINTER, ffi::SQLITE_SYNC_NORMAL)
}

/// Syncs the file that a `*_POINTER` operation names. A file that is not open is an error.
pub(super) fn sync_file(db: &Connection, operation: c_int, flags: c_int) -> Result<()> {
    let not_open = || error_of(ffi::SQLITE_IOERR_FSYNC);
    let file = file_of(db, operation).ok_or_else(not_open)?;
    // SAFETY: the file is open, so it has methods, and no call on the connection can close it
    // before this function returns.
    check(unsafe { (*(*file).pMethods).xSync.ok_or_else(not_open)?(file, flags) })
}

/// The file that a `*_POINTER` operation names, if it is open. The next statement may close it.
pub(super) fn file_of(db: &Connection, operation: c_int) -> Option<*mut ffi::sqlite3_file> {
    // SAFETY: the handle is live for as long as `db` is borrowed.
    unsafe { super::version::open_file(db.handle(), operation) }.map(|(file, _)| file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_open_does_not_count_as_synced() {
        let db = Connection::open_in_memory().unwrap();
        let result = sync_file(&db, ffi::SQLITE_FCNTL_JOURNAL_POINTER, ffi::SQLITE_SYNC_NORMAL);
        assert!(result.unwrap_err().is(ffi::SQLITE_IOERR));
    }
}
