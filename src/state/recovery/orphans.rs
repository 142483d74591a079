//! Sessions that a restore removed while a running Hermes may still be writing to them.
//!
//! Hermes creates a session's row once, so each later message would fail its foreign key.
//! The row comes back only when that happens; until then the restored data stays exact.

use std::collections::HashMap;
use std::sync::Mutex;

use rusqlite::Connection;

use crate::hermes::schema::SessionRow;
use crate::state::error::Result;
use crate::state::sqlite::Value;
use crate::sys::sync::lock;

const MAX_SESSIONS: u32 = 200;

#[derive(Default)]
pub struct Orphans(Mutex<HashMap<String, SessionRow>>);

impl Orphans {
    /// Notes the newest unfinished sessions of `present` that `snapshot` lacks.
    pub fn note(&self, present: &Connection, snapshot: &Connection) -> Result<()> {
        for session in SessionRow::unfinished(present, MAX_SESSIONS)? {
            if !session.is_in(snapshot)? {
                lock(&self.0).insert(session.id.clone(), session);
            }
        }
        Ok(())
    }

    /// Puts back the session that one of a failed statement's values names. False if none does.
    pub fn put_back(&self, conn: &Connection, values: &[Value]) -> bool {
        let orphans = lock(&self.0);
        let named = values
            .iter()
            .find_map(|value| if let Value::Text(id) = value { orphans.get(id) } else { None });
        named.is_some_and(|session| session.insert(conn).is_ok())
    }
}
