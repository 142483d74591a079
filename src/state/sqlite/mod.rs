//! The SQLite binding: a connection with the callbacks and raw statements that a proxy needs.
//!
//! rusqlite hides things that Python's `sqlite3` shows, such as text that is not UTF-8 and the
//! tail of a statement. All `unsafe` code of the layer is in this folder, and no function that
//! it exports can be called unsoundly.

mod callbacks;
mod capture;
mod changes;
mod checkpoint;
mod cjk;
pub mod classify;
mod conn;
mod coverage;
pub mod format;
mod frames;
mod fts;
mod functions;
mod prepared;
mod row_change;
mod statement;
mod sync;
mod tables;
mod tokenizers;
mod trigram;
mod value;
mod version;
mod vfs;

use std::ffi::c_int;
use std::path::Path;

use rusqlite::{OpenFlags, ffi};

pub use callbacks::{Pragma, Supervisor};
pub use capture::{Commit, Uncaptured};
pub use changes::Changes;
pub use checkpoint::{CheckpointMode, Checkpointed, keep_wal_files};
pub use conn::{Conn, CopyTarget};
pub use coverage::IndexGap;
pub use fts::FtsIndex;
pub use functions::{Evaluator, Signature};
pub use prepared::Prepared;
pub use row_change::{Action, RowChange, extend_hash, row_hash, take};
pub use statement::Statement;
pub use sync::{sync_checkpoints_fully, sync_database};
pub use tables::{TableKind, Tables};
pub use value::{StoredValue, Value, looks_overwritten};
pub use version::Version;

pub use crate::sys::sql::quoted;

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

/// Opens a database for the layer's own use.
pub fn open(path: &Path, access: Access) -> Result<rusqlite::Connection> {
    let db = open_as_python_does(path, access)?;
    sync_checkpoints_fully(&db)?;
    Ok(db)
}

/// A name for the database at `path` that carries options, such as `mode=ro`.
pub fn uri(path: &Path, options: &str) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?{options}")
}

/// Every connection starts here, so that each can write whatever index Hermes has made.
fn open_as_python_does(path: &Path, access: Access) -> Result<rusqlite::Connection> {
    let flags = match access {
        Access::ReadOnly => OpenFlags::SQLITE_OPEN_READ_ONLY,
        Access::ReadWrite => OpenFlags::SQLITE_OPEN_READ_WRITE,
        Access::Create => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
    };
    let db = rusqlite::Connection::open_with_flags_and_vfs(
        path,
        flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        vfs::name(),
    )
    // rusqlite appends the path, in which Hermes might find a word that it reacts to.
    .map_err(|error| match error.sqlite_error() {
        Some(failure) => error_of(failure.extended_code.get()),
        None => error.into(),
    })?;
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    cjk::register(&db)?;
    Ok(db)
}

/// The error for a result code, with SQLite's own words for it.
pub fn error_of(code: c_int) -> Error {
    Error::sqlite(code, ffi::code_to_str(code))
}

/// `Ok` for `SQLITE_OK`, and the error for any other result code.
fn check(code: c_int) -> Result<()> {
    if code == ffi::SQLITE_OK { Ok(()) } else { Err(error_of(code)) }
}
