//! The rows that an open transaction has changed.

use crate::hermes::schema::MESSAGES;

/// Rows beyond this many are not remembered, apart from the newest message.
const MAX_ROWS: usize = 10_000;

/// Endings of the tables behind FTS and R-tree indexes, which change again during the commit.
const SHADOW_ENDINGS: [&str; 11] = [
    "data", "idx", "content", "docsize", "config", "segments", "segdir", "stat", "node", "rowid",
    "parent",
];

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
}

impl Changes {
    pub(super) fn note(&mut self, change: Change, table: &str, rowid: i64) {
        if table.rsplit_once('_').is_some_and(|(_, ending)| SHADOW_ENDINGS.contains(&ending)) {
            return;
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

    /// Accounts for a statement that wrote. `unreported` is true for DDL, and for changes to
    /// WITHOUT ROWID and virtual tables, and whole-table deletes.
    pub fn note_statement(&mut self, unreported: bool, replaces: bool) {
        self.incomplete |= unreported;
        self.replaced |= replaces;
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
