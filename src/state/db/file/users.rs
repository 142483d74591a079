//! Whether a Hermes still counts on the files, even while it has no connection to this process.
//!
//! Hermes stops writing for good if the WAL or the shared memory gets another inode. Its
//! connections outlive a daemon, so those files must too. Each holds a shared lock on a marker.

use std::fs::File;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::hermes::home::Home;
use crate::state::sqlite;

pub struct Users(PathBuf);

impl Users {
    pub fn of(home: &Home) -> Self {
        Self(home.cache_dir().join("users"))
    }

    pub fn any(&self) -> bool {
        File::open(&self.0).is_ok_and(|marker| {
            let taken = fs2::FileExt::try_lock_exclusive(&marker);
            taken.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
        })
    }

    /// For a connection that is about to close: if it is the last, it empties the WAL as ever,
    /// but leaves the files to those who count on them.
    pub fn before_closing(&self, conn: &Connection) {
        if self.any()
            && let Err(error) = sqlite::keep_wal_files(conn)
        {
            tracing::warn!(%error, "cannot keep the WAL in place");
        }
    }
}
