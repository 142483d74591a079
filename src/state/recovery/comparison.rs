//! Finding the rows in which `state.db` differs from the log, and logging them.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::column_changes;
use super::integrity::problem_in_table;
use crate::state::error::Result;
use crate::state::history::{
    Differences, Fingerprints, History, Past, RECORD_BYTES, RowSet, Table, counters, hashes_of,
};
use crate::state::sqlite::{RowChange, looks_overwritten, row_hash};

pub struct Comparison<'c> {
    conn: &'c Connection,
    known: &'c Fingerprints,
    found: Fingerprints,
    /// They leave out the overwritten rows.
    pub differences: Differences,
    /// Rows that damage has changed, although they pass SQLite's checks.
    pub overwritten: RowSet,
    /// Those that fail their own check, if the file was known to be damaged.
    pub damaged_tables: Vec<String>,
}

impl<'c> Comparison<'c> {
    /// Reads every row. `conn` is in a transaction, and has the schema of `known`.
    pub fn new(past: &Past, conn: &'c Connection, known: &'c Fingerprints) -> Result<Self> {
        Self::with(past, conn, known, Fingerprints::of(conn)?)
    }

    /// For a file that fails its check: what can be shown to be another writer's work.
    ///
    /// A table that passes its own check counts whole. In any other a row that is missing may be
    /// lost and not deleted, so only readable rows count, and only if there was a writer at all:
    /// if `had_writer`, or if a sound table has changed.
    pub fn of_damaged(
        past: &Past,
        conn: &'c Connection,
        known: &'c Fingerprints,
        mut had_writer: bool,
    ) -> Result<Self> {
        let mut damaged = Vec::new();
        let mut found = Fingerprints::with_tables(conn, |table| {
            let old = known.hashes(&table.name);
            match hashes_of(conn, table) {
                Ok(hashes) if hashes == *old || problem_in_table(conn, &table.name)?.is_none() => {
                    Ok(hashes)
                }
                Err(error) if !error.is_damage() => Err(error),
                _ => {
                    damaged.push(table.clone());
                    Ok(old.clone())
                }
            }
        })?;
        let sound = Self::with(past, conn, known, found.clone())?;
        had_writer |= !sound.differences.is_empty();
        for table in damaged.iter().filter(|table| had_writer && table.has_rowid) {
            let rows = found.tables.entry(table.name.clone()).or_default();
            add_readable_rows(conn, table, &mut rows.hashes)?;
        }
        let damaged_tables = damaged.into_iter().map(|table| table.name).collect();
        Ok(Self { damaged_tables, ..Self::with(past, conn, known, found)? })
    }

    fn with(
        past: &Past,
        conn: &'c Connection,
        known: &'c Fingerprints,
        found: Fingerprints,
    ) -> Result<Self> {
        let mut differences = known.differences_to(&found);
        let overwritten = overwritten(past, conn, known, &differences.changed)?;
        for (table, keys) in &overwritten {
            differences.changed.entry(table.clone()).or_default().retain(|key| !keys.contains(key));
        }
        differences.changed.retain(|_, keys| !keys.is_empty());
        Ok(Self { conn, known, found, differences, overwritten, damaged_tables: Vec::new() })
    }

    /// Counts the overwritten rows among the differences.
    pub fn accept_overwritten(&mut self) {
        self.differences = self.known.differences_to(&self.found);
    }

    /// What is wrong with the tables in which rows have changed or gone. New rows replace nothing.
    pub fn first_problem(&self) -> Result<Option<String>> {
        let problems =
            self.differences.replaced().into_keys().map(|it| problem_in_table(self.conn, &it));
        problems.filter_map(Result::transpose).next().transpose()
    }

    pub fn log(&self, history: &History, past: &Past) -> Result<()> {
        let (mut written, mut rows) = (self.differences.written(), Vec::new());
        for (table, keys) in
            column_changes::log(history, past, self.conn, self.known, &self.differences.changed)?
        {
            written.entry(table).or_default().retain(|key| !keys.contains(key));
        }
        let mut add = |change: RowChange| {
            change.encode(&mut rows);
            match rows.len() >= RECORD_BYTES {
                true => history.recorder().log_difference(std::mem::take(&mut rows)),
                false => Ok(()),
            }
        };
        for (table, keys) in &self.differences.removed {
            keys.iter().try_for_each(|key| add(RowChange::delete(table, *key)))?;
        }
        for table in &self.found.schema.tables {
            let Some(keys) = written.get(&table.name) else { continue };
            table.pick(self.conn, keys, &mut |key, values| {
                add(RowChange::insert(&table.name, key, values))
            })?;
        }
        // All of them, since the rows above may have raised some.
        let gone =
            self.known.counters.iter().filter(|(name, _)| !self.found.counters.contains_key(*name));
        let gone = gone.map(|(name, value)| (name.clone(), *value)).collect();
        counters::encode_changes(&gone, &self.found.counters, &mut rows);
        history.recorder().log_difference(rows)
    }
}

/// Scans a damaged table, and goes on at the next known row after each error.
fn add_readable_rows(
    conn: &Connection,
    table: &Table,
    hashes: &mut BTreeMap<i64, u64>,
) -> Result<()> {
    let mut from = Some(i64::MIN);
    while let Some(start) = from {
        let mut last = start;
        let scanned = table.scan(conn, start, &mut |key, values| {
            let mut columns = table.columns.iter().zip(values);
            let is_garbage = key < last
                || columns.any(|(column, value)| column.not_null && *value == ValueRef::Null)
                || values.iter().any(looks_overwritten);
            if !is_garbage {
                hashes.insert(key, row_hash(&table.name, key, values.iter().copied()));
                last = key;
            }
            Ok(())
        });
        from = match scanned {
            Err(error) if error.is_damage() && last < i64::MAX => {
                let past_the_known =
                    hashes.last_key_value().and_then(|(key, _)| key.checked_add(1));
                let next = hashes.range(last + 1..).next().map(|(key, _)| *key);
                next.or(past_the_known.filter(|key| *key > last))
            }
            other => other.map(|()| None)?,
        };
    }
    Ok(())
}

/// Those of the changed rows whose text was overwritten in place.
fn overwritten(
    past: &Past,
    conn: &Connection,
    known: &Fingerprints,
    changed: &RowSet,
) -> Result<RowSet> {
    let tables = || known.schema.tables.iter().filter_map(|it| Some((it, changed.get(&it.name)?)));
    let (mut odd, mut overwritten) = (RowSet::new(), RowSet::new());
    for (table, keys) in tables() {
        table.pick(conn, keys, &mut |key, values| {
            if values.iter().any(looks_overwritten) {
                odd.entry(table.name.clone()).or_default().insert(key);
            }
            Ok(())
        })?;
    }
    let Some(committed) = (!odd.is_empty()).then(|| past.extract(known, &odd)).transpose()? else {
        return Ok(overwritten);
    };
    for (table, keys) in tables().filter_map(|(table, _)| Some((table, odd.get(&table.name)?))) {
        table.pick(&committed, keys, &mut |key, old| {
            table.pick(conn, &[key].into(), &mut |_, new| {
                if was_overwritten(old, new) {
                    overwritten.entry(table.name.clone()).or_default().insert(key);
                }
                Ok(())
            })
        })?;
    }
    Ok(overwritten)
}

/// Damage inside a row leaves each value its type and length. A real write of odd text does not.
fn was_overwritten(old: &[ValueRef], new: &[ValueRef]) -> bool {
    let shape = |value: &ValueRef| (value.data_type(), value.as_bytes().map_or(0, <[u8]>::len));
    old.iter().map(shape).eq(new.iter().map(shape))
        && old.iter().zip(new).any(|(old, new)| old != new && looks_overwritten(new))
}

#[cfg(test)]
mod tests {
    use rusqlite::types::ValueRef::{Integer, Null, Text};

    use super::*;

    #[test]
    fn only_odd_text_of_the_same_length_counts_as_overwritten() {
        let (plain, zeroed) = (Text(b"0123456789"), Text(b"0\0\0\0\0\0\0\0\09"));
        for (old, new, expected) in [
            ([Integer(1), plain], [Integer(1), zeroed], true),
            ([Integer(1), plain], [Integer(0), Text(b"01234\xff6789")], true),
            ([Integer(1), plain], [Integer(1), Text(b"9876543210")], false),
            ([Integer(1), Null], [Integer(1), zeroed], false),
            ([Integer(1), Text(b"short")], [Integer(1), zeroed], false),
            ([Integer(1), zeroed], [Integer(2), zeroed], false),
        ] {
            assert_eq!(was_overwritten(&old, &new), expected, "{old:?} to {new:?}");
        }
    }
}
