//! The rows that an open transaction has changed.

use std::collections::HashMap;

use super::Conn;
use super::tables::shadow_tables;
use crate::hermes::schema::MESSAGES;

/// Rows beyond this many are not remembered, apart from the newest message.
const MAX_ROWS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Insert,
    Update,
    Delete,
}

#[derive(Default)]
pub struct Changes {
    rows: Vec<(Change, String, i64)>,
    newest_message: Option<i64>,
    /// Row changes that SQLite reported, remembered or not.
    reported: u64,
    /// Something changed that `rows` does not show.
    incomplete: bool,
    /// A REPLACE ran, whose deletions SQLite does not report.
    replaced: bool,
    /// For each table, whether a virtual table keeps its data there. Those change again during the
    /// commit, so their rows show nothing.
    is_shadow: HashMap<String, bool>,
    knows_all_tables: bool,
}

impl Conn {
    /// Learns what the hook cannot ask for. Inside a transaction that would pin a snapshot too early.
    pub fn learn_shadow_tables(&self) {
        if self.in_transaction() || self.changed_rows().borrow().knows_all_tables {
            return;
        }
        // After a failure, a change to an unknown table counts as unreported.
        if let Ok(tables) = shadow_tables(self) {
            let mut changes = self.changed_rows().borrow_mut();
            (changes.is_shadow, changes.knows_all_tables) = (tables, true);
        }
    }
}

impl Changes {
    /// Starts on a new transaction.
    pub fn clear(&mut self) {
        let is_shadow = std::mem::take(&mut self.is_shadow);
        *self = Self { is_shadow, knows_all_tables: self.knows_all_tables, ..Self::default() };
    }

    pub(super) fn note(&mut self, change: Change, table: &str, rowid: i64) {
        match self.is_shadow.get(table) {
            Some(true) => return,
            None if table != MESSAGES => return self.note_other_statement(),
            _ => {}
        }
        self.reported += 1;
        if change == Change::Insert && table == MESSAGES {
            self.newest_message = Some(rowid);
        }
        if self.rows.len() < MAX_ROWS {
            self.rows.push((change, table.to_owned(), rowid));
        } else {
            self.incomplete = true;
        }
    }

    pub fn reported(&self) -> u64 {
        self.reported
    }

    /// Accounts for an INSERT, UPDATE or DELETE. `unreported` is true for changes to
    /// WITHOUT ROWID and virtual tables, and whole-table deletes.
    pub fn note_statement(&mut self, unreported: bool, replaces: bool) {
        self.incomplete |= unreported;
        self.replaced |= replaces;
    }

    /// Accounts for any other write, which may have changed the schema.
    pub fn note_other_statement(&mut self) {
        (self.incomplete, self.knows_all_tables) = (true, false);
    }

    pub fn is_complete(&self) -> bool {
        !self.incomplete
    }

    pub fn rows(&self) -> impl Iterator<Item = (&str, i64)> {
        self.rows.iter().map(|(_, table, rowid)| (table.as_str(), *rowid))
    }

    /// Rows of which we know whether they existed before the transaction, with that fact.
    pub fn known_before(&self) -> impl Iterator<Item = (&str, i64, bool)> {
        // A new message never gets an id that was used before.
        let message = self.newest_message.map(|rowid| (MESSAGES, rowid, false));
        // Nothing can have happened to the first row before its own change, unless
        // a REPLACE or an unreported change removed it first.
        let first = self.rows.first().and_then(|(change, table, rowid)| match change {
            Change::Insert if self.incomplete || self.replaced => None,
            _ => Some((table.as_str(), *rowid, *change != Change::Insert)),
        });
        message.into_iter().chain(first)
    }
}
