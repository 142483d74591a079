//! Syncing a database's files through SQLite's own descriptors.

use std::ffi::c_int;
use std::ptr;

use rusqlite::{Connection, ffi};

use super::{Conn, check, error_of};
use crate::state::error::Result;

/// How hard a sync tries. The two differ only on macOS, whose `fsync` leaves the data in the
/// drive's cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncKind {
    /// `fsync`.
    Normal,
    /// `F_FULLFSYNC`, which `PRAGMA fullfsync` asks for.
    Full,
}

impl Conn {
    /// The sync with which SQLite ends this connection's commits, if they are under
    /// `synchronous = FULL`.
    pub fn commit_sync(&self) -> Result<Option<SyncKind>> {
        let setting = |sql| self.query_row(sql, [], |row| row.get::<_, i64>(0));
        if setting("PRAGMA main.synchronous")? != 2 {
            return Ok(None);
        }
        Ok(Some(if setting("PRAGMA fullfsync")? == 0 { SyncKind::Normal } else { SyncKind::Full }))
    }

    /// Syncs the WAL, as a commit under `synchronous = FULL` does.
    pub fn sync_wal(&self, kind: SyncKind) -> Result<()> {
        sync_file(self, ffi::SQLITE_FCNTL_JOURNAL_POINTER, kind)
    }
}

/// Has a connection's checkpoints use [`SyncKind::Full`].
///
/// The layer's own connections checkpoint on behalf of every client, including those of an
/// earlier daemon, so they take the strictest setting that a client can have.
pub fn sync_checkpoints_fully(db: &Connection) -> Result<()> {
    Ok(db.execute_batch("PRAGMA checkpoint_fullfsync = ON")?)
}

/// Starts the main file's pages on their way to the disk. This needs no lock.
pub fn sync_database(db: &Connection) -> Result<()> {
    sync_file(db, ffi::SQLITE_FCNTL_FILE_POINTER, SyncKind::Normal)
}

/// Syncs the file that a `*_POINTER` operation names. A file that is not open is an error.
fn sync_file(db: &Connection, operation: c_int, kind: SyncKind) -> Result<()> {
    let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
    // SAFETY: the handle is live, and both operations write one pointer to their argument.
    check(unsafe {
        ffi::sqlite3_file_control(db.handle(), c"main".as_ptr(), operation, (&raw mut file).cast())
    })?;
    // SAFETY: `file` is null or belongs to the connection, as its methods do, and no call on the
    // connection can close it before this function returns.
    let sync = unsafe { file.as_ref().and_then(|file| file.pMethods.as_ref()?.xSync) };
    let sync = sync.ok_or_else(|| error_of(ffi::SQLITE_IOERR_FSYNC))?;
    let flags = match kind {
        SyncKind::Normal => ffi::SQLITE_SYNC_NORMAL,
        SyncKind::Full => ffi::SQLITE_SYNC_FULL,
    };
    // SAFETY: `sync` is the method of this very file, which is open, since it has methods.
    check(unsafe { sync(file, flags) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_open_does_not_count_as_synced() {
        let db = Connection::open_in_memory().unwrap();
        let result = sync_file(&db, ffi::SQLITE_FCNTL_JOURNAL_POINTER, SyncKind::Normal);
        assert!(result.unwrap_err().is(ffi::SQLITE_IOERR));
    }
}
