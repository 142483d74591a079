//! Bounded logs of opaque records, kept for the daemon's clients.

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::SidecarDb;
use crate::hermes::clock::now;
use crate::state::error::{Error, Result};

const MAX_BODY_BYTES: usize = 256 << 20;

/// How much of a log to keep. Its newest record is always kept.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Retention {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub id: i64,
    /// When it was appended, in Unix seconds.
    pub at: f64,
    pub body: Vec<u8>,
}

fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl SidecarDb {
    pub fn append_record(&self, log: &str, body: &[u8], keep: Retention) -> Result<i64> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::Invalid(format!("a record may have {} MiB", MAX_BODY_BYTES >> 20)));
        }
        self.with(|db| {
            let transaction = db.transaction()?;
            let (number, offset): (i64, i64) = transaction
                .prepare_cached("SELECT number + 1, offset + length(body) FROM records WHERE log = ? ORDER BY id DESC LIMIT 1")?
                .query_row([log], |row| row.try_into())
                .optional()?
                .unwrap_or_default();
            let id = transaction
                .prepare_cached("INSERT INTO records (log, number, offset, at, body) VALUES (?, ?, ?, ?, ?)")?
                .insert(params![log, number, offset, now(), body])?;
            let (first_number, first_offset) = (number - signed(keep.count) + 1, offset + signed(body.len()) - signed(keep.bytes));
            transaction
                .prepare_cached(
                    "DELETE FROM records WHERE log = ?1 AND id < (
                         SELECT id FROM records WHERE log = ?1 AND (id = ?2 OR (number >= ?3 AND offset >= ?4))
                         ORDER BY id LIMIT 1)",
                )?
                .execute(params![log, id, first_number, first_offset])?;
            transaction.commit()?;
            Ok(id)
        })
    }

    /// Up to `limit` records with ids below `before`, newest first.
    pub fn records(&self, log: &str, before: Option<i64>, limit: usize) -> Result<Vec<Record>> {
        self.with(|db| {
            let mut query = db.prepare_cached("SELECT id, at, body FROM records WHERE log = ? AND id < ? ORDER BY id DESC LIMIT ?")?;
            let rows = query.query_map(params![log, before.unwrap_or(i64::MAX), signed(limit)], |row| {
                Ok(Record { id: row.get(0)?, at: row.get(1)?, body: row.get(2)? })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Removes the records of all logs that `goes` picks, and leaves nothing of them, or of any that
    /// were removed earlier, in the files.
    pub fn erase_records(&self, goes: impl Fn(&[u8]) -> bool) -> Result<usize> {
        self.with(|db| {
            let mut going = Vec::<i64>::new();
            db.prepare("SELECT id, body FROM records")?
                .query_map([], |row| {
                    going.extend(
                        goes(row.get_ref(1)?.as_bytes().unwrap_or_default())
                            .then_some(row.get::<_, i64>(0)?),
                    );
                    Ok(())
                })?
                .try_for_each(|visited| visited)?;
            going.iter().try_for_each(|id| {
                db.execute("DELETE FROM records WHERE id = ?", [id]).map(drop)
            })?;
            db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
            Ok(going.len())
        })
    }

    pub fn remove_record(&self, log: &str, id: i64) -> Result<()> {
        self.with(|db| {
            Ok(db
                .execute("DELETE FROM records WHERE log = ? AND id = ?", params![log, id])
                .map(drop)?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hermes::home::Home;

    #[test]
    fn a_log_keeps_its_newest_records_within_both_bounds() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create_dirs().unwrap();
        let db = SidecarDb::new(home);
        let keep = Retention { count: 3, bytes: 10 };
        db.append_record("other", b"stays", keep).unwrap();
        let append = |body: &str| {
            db.append_record("log", body.as_bytes(), keep).unwrap();
            let bodies = db.records("log", None, 9).unwrap().into_iter().map(|record| record.body);
            String::from_utf8(bodies.collect::<Vec<_>>().join(&b' ')).unwrap()
        };
        assert_eq!(["a", "b", "c", "d"].map(append)[3], "d c b");
        assert_eq!(append("123456789"), "123456789 d");
        assert_eq!(append("larger than the bound"), "larger than the bound");
        assert_eq!(db.records("other", None, 9).unwrap().len(), 1);
    }
}
