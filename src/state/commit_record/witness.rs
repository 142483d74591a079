//! Rows whose state tells whether a transaction committed.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::state::error::Result;
use crate::state::sqlite::{Changes, quoted};

/// What became of a commit, as the letter that stands for it in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Verdict {
    Pending = b'P',
    Landed = b'L',
    NotLanded = b'N',
    Unknown = b'U',
}

/// The shim reads this form too (`settle.py`), for when no daemon can be started.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Witness {
    /// Table, rowid, and the row's digest after the commit; null if it is deleted.
    rows: Vec<(String, i64, Option<String>)>,
    /// Whether the rows being so proves the commit, or at least that it would change nothing.
    conclusive: bool,
}

impl Witness {
    /// Reads the witness from inside the transaction, just before its commit.
    pub fn of(conn: &Connection, changes: &Changes) -> Result<Self> {
        for (table, rowid, existed) in changes.known_before() {
            let digest = digest(conn, table, rowid)?;
            // One row that appears or disappears is proof enough.
            if digest.is_some() != existed {
                return Ok(Self {
                    rows: vec![(table.to_owned(), rowid, digest)],
                    conclusive: true,
                });
            }
        }
        let rows = changes
            .rows()
            .map(|(table, rowid)| Ok((table.to_owned(), rowid, digest(conn, table, rowid)?)));
        Ok(Self { rows: rows.collect::<Result<_>>()?, conclusive: changes.is_complete() })
    }

    pub fn verdict(&self, conn: &Connection) -> Result<Verdict> {
        for (table, rowid, expected) in &self.rows {
            if digest(conn, table, *rowid)? != *expected {
                return Ok(Verdict::NotLanded);
            }
        }
        Ok(if self.conclusive { Verdict::Landed } else { Verdict::Unknown })
    }
}

fn digest(conn: &Connection, table: &str, rowid: i64) -> Result<Option<String>> {
    let mut query =
        conn.prepare_cached(&format!("SELECT * FROM main.{} WHERE _rowid_ = ?", quoted(table)))?;
    let mut rows = query.query([rowid])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let mut hash = Sha256::new();
    for index in 0..row.as_ref().column_count() {
        let (tag, number, bytes) = match row.get_ref(index)? {
            ValueRef::Null => (b'n', 0, &[][..]),
            ValueRef::Integer(number) => (b'i', number as u64, &[][..]),
            ValueRef::Real(number) => (b'f', number.to_bits(), &[][..]),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (b'b', bytes.len() as u64, bytes),
        };
        hash.update([tag]);
        hash.update(number.to_le_bytes());
        hash.update(bytes);
    }
    let leading =
        hash.finalize()[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
    Ok(Some(format!("{leading:032x}")))
}
