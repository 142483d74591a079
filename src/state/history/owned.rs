//! Following one conversation's rows through the log, which names most rows only by rowid.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::types::ValueRef;

use super::replay;
use crate::hermes::schema::conversation;
use crate::state::error::Result;
use crate::state::sqlite::{self, Access, Action, RowChange, TableKind, Tables, quoted};

pub struct OwnedRows<'a> {
    session: &'a str,
    /// By table: the column that names the session, and the session's rowids.
    tables: HashMap<String, (u16, HashSet<i64>)>,
}

impl<'a> OwnedRows<'a> {
    /// The rows that `session` has in a snapshot.
    pub fn in_snapshot(snapshot: &Path, session: &'a str) -> Result<Self> {
        let (conn, mut tables) = (sqlite::open(snapshot, Access::ReadOnly)?, HashMap::new());
        for (table, _) in Tables::read(&conn)?.iter().filter(|(_, kind)| *kind == TableKind::Rows) {
            let key = conversation::key_of(table);
            let mut columns = (0..).zip(replay::columns(&conn, table)?);
            let Some((column, _)) = columns.find(|(_, name)| name == key) else { continue };
            let mut query =
                conn.prepare(&format!("SELECT _rowid_ FROM {} WHERE {key} = ?", quoted(table)))?;
            let rowids = query.query_map([session], |row| row.get(0))?.collect::<Result<_, _>>()?;
            tables.insert(table.to_owned(), (column, rowids));
        }
        Ok(Self { session, tables })
    }

    /// Takes in the next change, and returns whether it is to one of the session's rows.
    pub fn follow(&mut self, change: &RowChange) -> bool {
        let Some((column, rowids)) = self.tables.get_mut(change.table) else { return false };
        let is_owned = match change.action {
            Action::Insert => {
                change.value(*column) == Some(ValueRef::Text(self.session.as_bytes()))
            }
            _ => rowids.remove(&change.rowid),
        };
        if is_owned && change.action != Action::Delete {
            rowids.insert(change.new_rowid);
        }
        is_owned
    }

    pub fn count(&self, table: &str) -> i64 {
        self.tables.get(table).map_or(0, |(_, rowids)| rowids.len() as i64)
    }
}
