//! Following some sessions' rows through the log, which names most rows only by their keys.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::hermes::schema::ownership::Ownership;
use crate::state::error::Result;
use crate::state::history::{RowSet, Schema, Table};
use crate::state::sqlite::{Action, RowChange};

pub struct OwnedRows {
    pub ownership: Ownership,
    pub rows: RowSet,
    /// The tables that `ownership` knows.
    tables: Vec<Table>,
}

impl OwnedRows {
    pub fn new(ownership: Ownership) -> Self {
        Self { ownership, rows: RowSet::new(), tables: Vec::new() }
    }

    /// Must be told each schema that the log has.
    pub fn use_schema(&mut self, schema: &Schema) -> Result<()> {
        if self.tables != schema.tables {
            let empty = Connection::open_in_memory()?;
            schema.tables.iter().try_for_each(|table| empty.execute(&table.sql, []).map(drop))?;
            self.ownership.read_schema(&empty)?;
            self.tables = schema.tables.clone();
        }
        Ok(())
    }

    /// For after `ownership` has read another database's schema.
    pub fn forget_schema(&mut self) {
        self.tables.clear();
    }

    /// Takes in the next change, and returns whether it is to one of the sessions' rows.
    pub fn follow(&mut self, change: &RowChange) -> bool {
        let Some(table) = self.tables.iter().find(|it| it.name == change.table) else {
            return false;
        };
        let was_owned =
            self.rows.get_mut(change.table).is_some_and(|keys| keys.remove(&change.rowid));
        let claim = self.ownership.claims(change.table, &|column| value_of(table, change, column));
        let is_owned = match change.action {
            Action::Insert => claim == Some(true),
            // A row with several links stays theirs when only one of those changes.
            _ => was_owned || claim == Some(true),
        };
        if is_owned && change.action != Action::Delete {
            self.rows.entry(change.table.into()).or_default().insert(change.new_rowid);
        }
        is_owned
    }
}

/// What a change sets in a column; `None` if it leaves that alone.
pub fn value_of<'v>(table: &Table, change: &RowChange<'v>, column: &str) -> Option<ValueRef<'v>> {
    change.value(table.position_of(column)?)
}
