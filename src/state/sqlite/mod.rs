//! A SQLite connection with the callbacks and raw statements that a proxy needs.
//!
//! rusqlite hides things that Python's `sqlite3` shows, such as text that is not
//! UTF-8 and the tail of a statement. All `unsafe` code of the layer is in this folder.

mod callbacks;
mod checkpoint;
pub mod classify;
mod prepared;
mod statement;
mod trigram;

use std::ffi::{CStr, c_int};
use std::ops::Deref;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use rusqlite::{OpenFlags, ffi};

pub use callbacks::{Observed, Pragma};
pub use checkpoint::{CheckpointMode, Checkpointed};
pub use prepared::{Prepared, StatementCache};
pub use statement::Statement;

use super::actor::Actor;
use super::error::{Error, Result};

/// How a connection may use its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Read an existing database.
    ReadOnly,
    /// Read and write an existing database.
    ReadWrite,
    /// Read and write, creating the database if it is missing.
    #[default]
    Create,
}

/// Opens a database with the defaults of Python's `sqlite3`.
pub fn open(path: &Path, access: Access) -> Result<rusqlite::Connection> {
    let flags = match access {
        Access::ReadOnly => OpenFlags::SQLITE_OPEN_READ_ONLY,
        Access::ReadWrite => OpenFlags::SQLITE_OPEN_READ_WRITE,
        Access::Create => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
    };
    let db = rusqlite::Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        // rusqlite appends the path, in which Hermes might find a word that it reacts to.
        .map_err(|error| match error.sqlite_error() {
            Some(failure) => error_of(failure.extended_code.get()),
            None => error.into(),
        })?;
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    Ok(db)
}

/// Syncs the main file of a connection's database, which needs no lock.
pub fn sync_database(db: &rusqlite::Connection) -> Result<()> {
    sync_file(db, ffi::SQLITE_FCNTL_FILE_POINTER)
}

/// Syncs the file that a `*_POINTER` operation names, through SQLite's own descriptor.
fn sync_file(db: &rusqlite::Connection, operation: c_int) -> Result<()> {
    let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
    // SAFETY: both operations yield a file that this connection owns, and that
    // stays open for as long as no other call is made on the connection.
    let code = unsafe {
        ffi::sqlite3_file_control(db.handle(), c"main".as_ptr(), operation, (&raw mut file).cast());
        let methods = file.as_ref().and_then(|file| file.pMethods.as_ref());
        match methods.and_then(|methods| methods.xSync) {
            Some(sync) => sync(file, ffi::SQLITE_SYNC_NORMAL),
            None => ffi::SQLITE_OK,
        }
    };
    if code == ffi::SQLITE_OK { Ok(()) } else { Err(error_of(code)) }
}

/// The error for a result code, with SQLite's own words for it.
pub fn error_of(code: c_int) -> Error {
    // SAFETY: sqlite3_errstr returns a static string for any code.
    let message = unsafe { CStr::from_ptr(ffi::sqlite3_errstr(code)) };
    Error::sqlite(code, message.to_string_lossy())
}

/// A connection whose waits and long statements answer to an [`Actor`].
pub struct Conn {
    // Dropped before `observed`, which its callbacks point to.
    db: rusqlite::Connection,
    observed: Box<Observed>,
}

impl Deref for Conn {
    type Target = rusqlite::Connection;

    fn deref(&self) -> &Self::Target {
        &self.db
    }
}

impl Conn {
    /// Opens the file without reading it, so that a malformed one can be repaired.
    pub fn open(path: &Path, access: Access, actor: Arc<Actor>) -> Result<Self> {
        let conn = Self { db: open(path, access)?, observed: Box::new(Observed::new(actor)) };
        conn.db.set_prepared_statement_cache_capacity(32);
        callbacks::install(&conn);
        Ok(conn)
    }

    pub fn observed(&self) -> &Observed {
        &self.observed
    }

    /// The connection itself, for rusqlite's backup, which wants it exclusively.
    pub fn exclusive(&mut self) -> &mut rusqlite::Connection {
        &mut self.db
    }

    fn raw(&self) -> *mut ffi::sqlite3 {
        // SAFETY: the handle is only used while `self` lives, and is never closed through.
        unsafe { self.db.handle() }
    }

    pub fn in_transaction(&self) -> bool {
        !self.db.is_autocommit()
    }

    fn transaction_state(&self) -> c_int {
        // SAFETY: a live handle and a NUL-terminated name.
        unsafe { ffi::sqlite3_txn_state(self.raw(), c"main".as_ptr()) }
    }

    pub fn holds_write_lock(&self) -> bool {
        self.transaction_state() == ffi::SQLITE_TXN_WRITE
    }

    pub fn holds_snapshot(&self) -> bool {
        self.transaction_state() != ffi::SQLITE_TXN_NONE
    }

    /// Runs `work` with no interruption: SQLite can report one after a commit has landed.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.observed.shielded.replace(true);
        let result = work();
        self.observed.shielded.set(before);
        result
    }

    /// Ends the open transaction, if there is one, and keeps none of it.
    pub fn roll_back(&self) {
        if self.in_transaction()
            && let Err(error) = self.uninterrupted(|| self.db.execute_batch("ROLLBACK"))
        {
            tracing::error!(%error, "cannot roll back");
        }
    }

    /// Syncs the WAL, as a commit under `synchronous=FULL` does.
    pub fn sync_wal(&self) -> Result<()> {
        sync_file(&self.db, ffi::SQLITE_FCNTL_JOURNAL_POINTER)
    }

    fn last_error(&self) -> Error {
        // SAFETY: a live handle; the text is copied before the next call on it.
        unsafe {
            let message = CStr::from_ptr(ffi::sqlite3_errmsg(self.raw())).to_string_lossy();
            Error::sqlite(ffi::sqlite3_extended_errcode(self.raw()), message)
        }
    }
}

/// A name from the schema, quoted for use as an identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
