//! Checkpoints as SQLite runs them.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use rusqlite::{Connection, ffi};
use serde::{Deserialize, Serialize};

use super::{Conn, check, error_of};
use crate::state::error::Result;

/// The only checkpoint modes that ever run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CheckpointMode {
    /// Copy what can be copied without waiting for anyone.
    Passive,
    /// Copy everything and empty the WAL file.
    Truncate,
}

impl CheckpointMode {
    /// The mode that runs when a client names one. Like SQLite, take an unknown name for PASSIVE.
    /// `None` for NOOP, which only reports.
    pub(crate) fn for_request(name: Option<&str>) -> Option<Self> {
        match name.unwrap_or_default().to_ascii_lowercase().as_str() {
            "noop" => None,
            "full" | "restart" | "truncate" => Some(Self::Truncate),
            _ => Some(Self::Passive),
        }
    }
}

/// What a checkpoint did.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpointed {
    /// The mode that ran.
    pub mode: CheckpointMode,
    /// Whether a reader or writer kept it from finishing.
    pub busy: bool,
    /// Frames in the WAL afterwards; -1 if the database has no WAL.
    pub frames: i64,
    /// How many of those are in the main file too.
    pub copied: i64,
}

impl Conn {
    /// Checkpoints one schema, or all.
    pub fn checkpoint(&self, schema: Option<&str>, mode: CheckpointMode) -> Result<Checkpointed> {
        let raw_mode = match mode {
            CheckpointMode::Passive => ffi::SQLITE_CHECKPOINT_PASSIVE,
            CheckpointMode::Truncate => ffi::SQLITE_CHECKPOINT_TRUNCATE,
        };
        let (busy, frames, copied) = self.call_checkpoint(schema, raw_mode)?;
        Ok(Checkpointed { mode, busy, frames, copied })
    }

    /// What a checkpoint would report, with nothing copied: busy, the frames, and those copied.
    pub fn report_on_wal(&self, schema: Option<&str>) -> Result<(bool, i64, i64)> {
        self.call_checkpoint(schema, ffi::SQLITE_CHECKPOINT_NOOP)
    }

    /// This is the only place where a mode reaches SQLite.
    fn call_checkpoint(&self, schema: Option<&str>, raw_mode: c_int) -> Result<(bool, i64, i64)> {
        let schema =
            schema.map(CString::new).transpose().map_err(|_| error_of(ffi::SQLITE_MISUSE))?;
        let (mut frames, mut copied) = (-1, -1);
        let name = schema.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the handle is live, `name` is null or terminated, and both outputs are writable.
        let code = unsafe {
            ffi::sqlite3_wal_checkpoint_v2(self.raw(), name, raw_mode, &mut frames, &mut copied)
        };
        match code & 0xff {
            ffi::SQLITE_OK | ffi::SQLITE_BUSY => {
                Ok((code != ffi::SQLITE_OK, frames.into(), copied.into()))
            }
            _ => Err(error_of(code)),
        }
    }
}

/// If this connection is the last to close, it leaves the WAL empty and the shared memory in place.
///
/// Call it right before closing: it would also keep the WAL through a change of journal mode.
pub fn keep_wal_files(db: &Connection) -> Result<()> {
    // Without a limit the WAL would keep its frames, and be replayed over a file put in its place.
    db.execute_batch("PRAGMA main.journal_size_limit = 0")?;
    let (operation, mut on): (_, c_int) = (ffi::SQLITE_FCNTL_PERSIST_WAL, 1);
    // SAFETY: the handle is live, and this operation reads and writes one int.
    check(unsafe {
        ffi::sqlite3_file_control(db.handle(), c"main".as_ptr(), operation, (&raw mut on).cast())
    })
}
