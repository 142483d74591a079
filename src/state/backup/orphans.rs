//! Sessions that a restore removed while a running Hermes may still be writing to them.
//!
//! Hermes creates a session's row once, so each later message would fail its foreign key.
//! The row comes back only when that happens; until then the restored data stays exact.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Mutex;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::state::Value;
use crate::state::error::Result;
use crate::state::sqlite::{Conn, Statement, quoted};
use crate::sys::sync::lock;

const MAX_SESSIONS: u32 = 200;
/// These describe rows that the restore took away.
const FORGOTTEN: [&str; 4] = ["message_count", "tool_call_count", "parent_session_id", "title"];

type Columns = Vec<(String, Value)>;

#[derive(Default)]
pub struct Orphans(Mutex<HashMap<String, Columns>>);

impl Orphans {
    /// Notes the newest unfinished sessions of `present` that `snapshot` lacks.
    pub fn note(&self, present: &Connection, snapshot: &Connection) -> Result<()> {
        let mut query = present
            .prepare("SELECT * FROM sessions WHERE ended_at IS NULL ORDER BY rowid DESC LIMIT ?")?;
        let mut rows = query.query([MAX_SESSIONS])?;
        while let Some(row) = rows.next()? {
            let id: String = row.get("id")?;
            if !snapshot.prepare_cached("SELECT 1 FROM sessions WHERE id = ?")?.exists([&id])? {
                let mut columns = Columns::new();
                for (index, name) in row.as_ref().column_names().enumerate() {
                    let value = row.get_ref(index)?;
                    if value != ValueRef::Null && !FORGOTTEN.contains(&name) {
                        columns.push((name.into(), Value::copy_of(value)));
                    }
                }
                lock(&self.0).insert(id, columns);
            }
        }
        Ok(())
    }

    /// Puts back the session that one of a failed statement's values names. False if none does.
    pub fn adopt(&self, conn: &Conn, values: &[Value]) -> bool {
        let orphans = lock(&self.0);
        let named = values
            .iter()
            .find_map(|value| if let Value::Text(id) = value { orphans.get(id) } else { None });
        let Some(columns) = named else { return false };
        // The snapshot may be from a Hermes with fewer columns.
        let columns: Vec<_> = columns
            .iter()
            .filter(|(name, _)| conn.column_exists(None::<&str>, "sessions", name) == Ok(true))
            .collect();
        let names: Vec<_> = columns.iter().map(|(name, _)| quoted(name)).collect();
        let sql = format!(
            "INSERT INTO sessions ({}) VALUES ({})",
            names.join(", "),
            vec!["?"; names.len()].join(", ")
        );
        let values: Vec<_> = columns.iter().map(|(_, value)| value.clone()).collect();
        let insert = CString::new(sql).ok().and_then(|sql| Statement::prepare(conn, &sql).ok()?.0);
        insert.is_some_and(|insert| insert.bind(&values).and_then(|()| insert.step(conn)).is_ok())
    }
}
