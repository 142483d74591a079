//! A database without its contents: its schema, its counters, and a hash of each row.
//!
//! The log keeps these current. Comparing them with those of `state.db` tells which rows the log
//! lacks, and comparing those of two moments tells which rows a restore must write.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use super::counters::{self, Counters};
use super::log::Record;
use super::schema::{Column, Schema, Table};
use crate::state::error::Result;
use crate::state::sqlite::{Action, RowChange, extend_hash, row_hash};

/// Keys of rows, by table.
pub type RowSet = BTreeMap<String, BTreeSet<i64>>;

#[derive(Clone, Debug, Default)]
pub struct Fingerprints {
    /// The last record that was applied.
    pub seq: u64,
    pub schema: Schema,
    pub counters: Counters,
    /// One for each table of the schema.
    pub tables: BTreeMap<String, TableHashes>,
}

#[derive(Clone, Debug, Default)]
pub struct TableHashes {
    /// By key.
    pub hashes: BTreeMap<i64, u64>,
    /// The record that made the table as it is defined now. Earlier changes are to another table.
    pub since: u64,
    /// Whether an update has given a row another rowid.
    pub has_moved_rows: bool,
    /// Each record at which the table lost its last columns, and how many it had left.
    narrowings: Vec<(u64, usize)>,
}

impl TableHashes {
    /// How many of the columns that record `seq` wrote are still the same columns.
    pub fn columns_left_since(&self, seq: u64) -> usize {
        let later = self.narrowings.iter().filter(|(at, _)| *at > seq);
        later.map(|(_, columns)| *columns).min().unwrap_or(usize::MAX)
    }
}

/// The rows that differ between an older and a newer database.
#[derive(Debug, Default)]
pub struct Differences {
    pub added: RowSet,
    pub changed: RowSet,
    pub removed: RowSet,
    pub counters_differ: bool,
}

impl Differences {
    pub fn is_empty(&self) -> bool {
        !self.counters_differ
            && [&self.added, &self.changed, &self.removed].iter().all(|it| it.is_empty())
    }

    /// The rows whose newer values are needed.
    pub fn written(&self) -> RowSet {
        union(&self.added, &self.changed)
    }

    /// The rows whose older values go.
    pub fn replaced(&self) -> RowSet {
        union(&self.removed, &self.changed)
    }
}

fn union(one: &RowSet, other: &RowSet) -> RowSet {
    let mut all = one.clone();
    other.iter().for_each(|(table, keys)| all.entry(table.clone()).or_default().extend(keys));
    all
}

impl Fingerprints {
    /// Reads every row. On a live database, call it inside a transaction.
    pub fn of(conn: &Connection) -> Result<Self> {
        Self::with_tables(conn, |table| hashes_of(conn, table))
    }

    /// Like [`Self::of`], with each table's hashes from `hashes`.
    pub fn with_tables(
        conn: &Connection,
        mut hashes: impl FnMut(&Table) -> Result<BTreeMap<i64, u64>>,
    ) -> Result<Self> {
        let (schema, mut tables) = (Schema::read(conn)?, BTreeMap::new());
        for table in &schema.tables {
            let rows = TableHashes { hashes: hashes(table)?, ..TableHashes::default() };
            tables.insert(table.name.clone(), rows);
        }
        Ok(Self { seq: 0, schema, counters: counters::read(conn)?, tables })
    }

    pub fn hashes(&self, table: &str) -> &BTreeMap<i64, u64> {
        static NONE: BTreeMap<i64, u64> = BTreeMap::new();
        self.tables.get(table).map_or(&NONE, |rows| &rows.hashes)
    }

    /// What has become of these rows in `newer`, which has the same tables.
    pub fn differences_to(&self, newer: &Self) -> Differences {
        let mut found =
            Differences { counters_differ: self.counters != newer.counters, ..Default::default() };
        for (table, TableHashes { hashes: new, .. }) in &newer.tables {
            let old = self.hashes(table);
            if old == new {
                continue;
            }
            let note =
                |set: &mut RowSet, key| _ = set.entry(table.clone()).or_default().insert(key);
            for (&key, hash) in new {
                match old.get(&key) {
                    None => note(&mut found.added, key),
                    Some(known) if known != hash => note(&mut found.changed, key),
                    Some(_) => {}
                }
            }
            let gone = old.keys().filter(|key| !new.contains_key(key));
            gone.for_each(|&key| note(&mut found.removed, key));
        }
        found
    }

    /// Moves on past the next record.
    pub fn apply(&mut self, record: &Record) -> Result<()> {
        self.seq = record.seq;
        record.schema()?.into_iter().for_each(|schema| self.redefine(schema));
        record.changes()?.iter().for_each(|change| self.change(change));
        Ok(())
    }

    /// Moves on past one change.
    ///
    /// After a suspected gap, a change may be to a row that is not known. The comparison that
    /// closes the gap then logs that row whole.
    pub fn change(&mut self, change: &RowChange) {
        let has_counter = self.schema.table(change.table).is_some_and(|table| table.has_counter);
        counters::follow(&mut self.counters, change, has_counter);
        let Some(rows) = self.tables.get_mut(change.table) else { return };
        let hash = match (change.action, rows.hashes.remove(&change.rowid)) {
            (Action::Insert, _) => change.delta,
            (Action::Update, Some(old)) => old.wrapping_add(change.delta),
            _ => return,
        };
        rows.has_moved_rows |= change.new_rowid != change.rowid;
        rows.hashes.insert(change.new_rowid, hash);
    }

    /// A table that [continues](Table::continues) keeps its rows. Any other starts empty.
    ///
    /// A lost column cannot be taken out of a hash, so the comparison that follows corrects each.
    fn redefine(&mut self, schema: Schema) {
        let mut before = std::mem::take(&mut self.tables);
        for table in &schema.tables {
            let old = self.schema.table(&table.name).filter(|old| table.continues(old));
            let kept = old.zip(before.remove(&table.name)).and_then(|(old, mut rows)| {
                let Some(added) = table.columns_added_to(old) else {
                    rows.narrowings.push((self.seq, table.columns.len()));
                    return Some(rows);
                };
                widened(rows, added).ok()
            });
            let empty = || TableHashes { since: self.seq, ..TableHashes::default() };
            self.tables.insert(table.name.clone(), kept.unwrap_or_else(empty));
        }
        self.counters.retain(|name, _| schema.table(name).is_some());
        self.schema = schema;
    }
}

pub fn hashes_of(conn: &Connection, table: &Table) -> Result<BTreeMap<i64, u64>> {
    let mut hashes = Vec::new();
    table.scan(conn, i64::MIN, &mut |key, values| {
        hashes.push((key, row_hash(&table.name, key, values.iter().copied())));
        Ok(())
    })?;
    Ok(BTreeMap::from_iter(hashes))
}

/// A row's hash goes from column to column, so the defaults of new ones can be added to it.
fn widened(mut rows: TableHashes, added: &[Column]) -> Result<TableHashes> {
    for column in added {
        let default = column.default_value()?;
        rows.hashes.values_mut().for_each(|hash| *hash = extend_hash(*hash, default.borrowed()));
    }
    Ok(rows)
}
