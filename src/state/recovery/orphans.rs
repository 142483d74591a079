//! Sessions that a restore removed while a running Hermes may still be writing to them.
//!
//! Hermes creates a session's row once, so each later message would fail its foreign key.
//! The row comes back only when that happens; until then the restored data stays exact.
//!
//! A Hermes outlives daemons, so the rows are kept in a file, until a daemon starts and finds
//! that no Hermes runs.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::hermes::home::Home;
use crate::hermes::schema::SessionRow;
use crate::state::error::{Error, Result};
use crate::state::sqlite::Value;
use crate::sys::files;

/// For each restore.
const MAX_SESSIONS: u32 = 200;

/// Whoever changes it must be the one backup or restore that runs.
pub struct Orphans(PathBuf);

impl Orphans {
    pub fn of(home: &Home) -> Self {
        Self(home.cache_dir().join("orphans.json"))
    }

    /// Notes the newest unfinished sessions of `present` that `snapshot` lacks.
    pub fn note(&self, present: &Connection, snapshot: &Connection) -> Result<()> {
        let mut orphans = self.read();
        for session in SessionRow::unfinished(present, MAX_SESSIONS)? {
            if !session.is_in(snapshot)? {
                orphans.retain(|other| other.id != session.id);
                orphans.push(session);
            }
        }
        self.write(&orphans)
    }

    /// Puts back the session that one of a failed statement's values names. False if none does.
    pub fn put_back(&self, conn: &Connection, values: &[Value]) -> bool {
        let is_named = |session: &SessionRow| {
            values.iter().any(|value| matches!(value, Value::Text(id) if *id == session.id))
        };
        self.read().into_iter().filter(is_named).any(|session| session.insert(conn).is_ok())
    }

    /// Drops the sessions whose id `is_gone` picks.
    pub fn remove(&self, is_gone: impl Fn(&str) -> bool) -> Result<()> {
        let mut orphans = self.read();
        orphans.retain(|session| !is_gone(&session.id));
        self.write(&orphans)
    }

    fn read(&self) -> Vec<SessionRow> {
        let Ok(bytes) = fs::read(&self.0) else { return Vec::new() };
        serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tracing::warn!(%error, path = %self.0.display(), "cannot read the removed sessions");
            Vec::new()
        })
    }

    fn write(&self, orphans: &[SessionRow]) -> Result<()> {
        let written = match orphans {
            [] if !self.0.exists() => Ok(()),
            [] => fs::remove_file(&self.0),
            // No Hermes outlives a power cut, so this needs no sync.
            _ => (serde_json::to_vec(orphans).map_err(Into::into))
                .and_then(|json| files::replace_unsynced(&self.0, &json, files::PRIVATE)),
        };
        written.map_err(Error::io("write", &self.0))
    }
}
