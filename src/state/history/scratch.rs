//! A database that nobody else uses, for changes that a crash may leave half done.

use std::ops::Deref;
use std::path::Path;

use rusqlite::Connection;
use tempfile::TempPath;

use crate::state::db::{Cancel, Control, Database, Role};
use crate::state::error::Result;
use crate::state::sqlite::{Access, Conn};

pub fn open(db: &Database, path: &Path, nul_ends_trigrams: bool, cancel: &Cancel) -> Result<Conn> {
    let control = Control::new(db.lifecycle(), Role::Command, cancel.clone());
    let conn = Conn::open(path, Access::ReadWrite, control)?;
    conn.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384",
    )?;
    conn.set_prepared_statement_cache_capacity(128);
    if nul_ends_trigrams {
        conn.end_trigrams_at_nul()?;
    }
    Ok(conn)
}

/// Some rows of a moment, in tables of their own names. The file goes when this is dropped.
pub struct Extract {
    pub(super) conn: Conn,
    pub(super) _file: TempPath,
}

impl Deref for Extract {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.conn
    }
}
