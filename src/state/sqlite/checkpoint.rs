//! Checkpoints as SQLite runs them.

use std::ffi::{CStr, CString};
use std::ptr;

use rusqlite::ffi;
use serde::{Deserialize, Serialize};

use super::{Conn, error_of};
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
    /// The mode that runs when a client names one. SQLite's default is PASSIVE.
    pub(crate) fn for_request(name: Option<&str>) -> Self {
        if name.is_none_or(|name| name.eq_ignore_ascii_case("passive")) {
            Self::Passive
        } else {
            Self::Truncate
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
    /// Checkpoints one schema, or all. This is the only place where a mode reaches SQLite.
    pub fn checkpoint(&self, schema: Option<&str>, mode: CheckpointMode) -> Result<Checkpointed> {
        let schema =
            schema.map(CString::new).transpose().map_err(|_| error_of(ffi::SQLITE_MISUSE))?;
        let raw_mode = match mode {
            CheckpointMode::Passive => ffi::SQLITE_CHECKPOINT_PASSIVE,
            CheckpointMode::Truncate => ffi::SQLITE_CHECKPOINT_TRUNCATE,
        };
        let (mut frames, mut copied) = (-1, -1);
        let name = schema.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the handle is live, `name` is null or terminated, and both outputs are writable.
        let code = unsafe {
            ffi::sqlite3_wal_checkpoint_v2(self.raw(), name, raw_mode, &mut frames, &mut copied)
        };
        match code & 0xff {
            ffi::SQLITE_OK | ffi::SQLITE_BUSY => Ok(Checkpointed {
                mode,
                busy: code != ffi::SQLITE_OK,
                frames: frames.into(),
                copied: copied.into(),
            }),
            _ => Err(error_of(code)),
        }
    }
}
