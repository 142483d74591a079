//! Masking a secret in `state.db`, the history and every snapshot. The rows stay, and keep their lengths.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::copies::{self, Cleaned};
use super::source::{Origin, catch_up, with_source};
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::history::{self, Editor, Fingerprints, RowSet, Schema, Table, search_indexes};
use crate::state::recovery::{Compare, Live, Recovery};
use crate::state::sqlite::{self, Access, Action, RowChange, StoredValue, quoted};
use crate::sys::mask::Mask;

/// Where a secret is, without any of the text around it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Occurrences {
    /// How many rows of each table of `state.db`.
    pub live_rows: BTreeMap<String, usize>,
    /// The conversations whose messages have it or had it.
    pub conversations: Vec<String>,
    /// How many rows have it anywhere in the history.
    pub past_rows: usize,
    pub snapshots: Vec<String>,
}

pub fn find_text(
    recovery: &Recovery,
    mask: &Mask,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Occurrences> {
    catch_up(recovery);
    let live = recovery.db.read(cancel, |conn| rows_with(conn, mask))?.unwrap_or_default();
    let live_rows = live.into_iter().map(|(table, keys)| (table, keys.len())).collect();
    let past_rows = rows_ever_with(recovery, mask, cancel)?.values().map(BTreeSet::len).sum();
    let mut conversations = Vec::new();
    if past_rows > 0 {
        let catalog = with_source(recovery, &Origin::History, cancel, |it| {
            it.catalog(Some(mask.pattern()), progress)
        })?;
        let families =
            catalog.families().into_iter().filter(|it| it.parts().any(|part| part.hit.is_some()));
        conversations.extend(families.map(|family| family.id().to_owned()));
    }
    let has_it = |path: &std::path::PathBuf| {
        let conn = sqlite::open(sqlite::uri(path, "immutable=1").as_ref(), Access::ReadOnly);
        conn.and_then(|conn| rows_with(&conn, mask)).is_ok_and(|rows| !rows.is_empty())
    };
    let snapshots = copies::databases(recovery).into_iter().filter(has_it);
    Ok(Occurrences {
        live_rows,
        conversations,
        past_rows,
        snapshots: snapshots.map(|it| it.display().to_string()).collect(),
    })
}

fn holds(mask: &Mask, value: &ValueRef) -> bool {
    value.as_bytes().is_ok_and(|bytes| mask.finds(bytes))
}

/// Fails if the text is in a key, since masking that would cut rows loose from each other.
fn rows_with(conn: &Connection, mask: &Mask) -> Result<RowSet> {
    let mut rows = RowSet::new();
    for table in &Schema::read(conn)?.tables {
        let keys = "SELECT name FROM pragma_table_info(?1) WHERE pk UNION SELECT \"from\" FROM pragma_foreign_key_list(?1)";
        let keys: Vec<String> = conn
            .prepare(keys)?
            .query_map([&table.name], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        table.scan(conn, i64::MIN, &mut |key, values| {
            for (column, _) in
                table.columns.iter().zip(values).filter(|(_, value)| holds(mask, value))
            {
                if keys.contains(&column.name) {
                    let place = format!("{}.{}", table.name, column.name);
                    return Err(Error::Invalid(format!(
                        "that text is part of an id, in {place}, and cannot be masked"
                    )));
                }
                rows.entry(table.name.clone()).or_default().insert(key);
            }
            Ok(())
        })?;
    }
    Ok(rows)
}

fn rows_ever_with(recovery: &Recovery, mask: &Mask, cancel: &Cancel) -> Result<RowSet> {
    let (past, mut rows) = (recovery.history.past(cancel)?, RowSet::new());
    for generation in &past.timeline.generations {
        past.visit_generation(generation, &mut |record| {
            for change in record
                .changes()?
                .iter()
                .filter(|it| it.values.iter().any(|(_, value)| holds(mask, value)))
            {
                rows.entry(change.table.into())
                    .or_default()
                    .extend([change.rowid, change.new_rowid]);
            }
            Ok(())
        })?;
    }
    Ok(rows)
}

/// Updates these rows as Hermes would, so that its triggers keep the search indexes right.
fn mask_rows(conn: &Connection, mask: &Mask, rows: &RowSet) -> Result<()> {
    for table in &Schema::read(conn)?.tables {
        let mut updates = Vec::new();
        table.pick(
            conn,
            rows.get(&table.name).unwrap_or(&BTreeSet::new()),
            &mut |key, values| {
                let found =
                    table.columns.iter().zip(values).filter(|(_, value)| holds(mask, value));
                updates.extend(
                    found.map(|(column, value)| {
                        (key, quoted(&column.name), StoredValue::from(*value))
                    }),
                );
                Ok(())
            },
        )?;
        for (key, column, old) in updates {
            let by_rowid = if table.has_rowid { "_rowid_ = ?3" } else { "?3 NOT NULL" };
            let sql = format!(
                "UPDATE {} SET {column} = ?1 WHERE {column} = ?2 AND {by_rowid}",
                quoted(&table.name)
            );
            conn.execute(&sql, (masked(mask, &old).borrowed(), old.borrowed(), key))?;
        }
    }
    Ok(())
}

fn masked(mask: &Mask, value: &StoredValue) -> StoredValue {
    value.map_bytes(|bytes| mask.apply(bytes).unwrap_or_else(|| bytes.to_vec()))
}

fn mask_live(recovery: &Recovery, mask: &Mask, cancel: &Cancel) -> Result<()> {
    // Writers do not wait for the search, only for the updates.
    let Some(rows) = recovery.db.read(cancel, |conn| rows_with(conn, mask))? else { return Ok(()) };
    let live = Live::hold(recovery, cancel)?;
    live.with_connection(|conn| {
        conn.execute_batch("BEGIN IMMEDIATE")?;
        mask_rows(conn, mask, &rows)?;
        search_indexes::drop_strays(conn, &Schema::read(conn)?)?;
        live.commit(conn)
    })
}

/// `scrub` runs once no row of `state.db` has the text, clears what else may, and says how many
/// entries of our logs it removed.
pub fn mask_text(
    recovery: &Recovery,
    mask: &Mask,
    scrub: &dyn Fn() -> Result<usize>,
    progress: &dyn Fn(Progress),
) -> Result<Cleaned> {
    let (turn, cancel) = (recovery.catch_up.turn(), Cancel::default());
    let _alone = recovery.backups.run_alone(&cancel)?;
    progress(Progress::Verifying);
    mask_live(recovery, mask, &cancel)?;
    let entries = scrub()?;
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    let mut masker =
        Masker { mask, affected: rows_ever_with(recovery, mask, &cancel)?, rows: HashMap::new() };
    let mut done = Cleaned::from(history::rewrite(&recovery.history, &mut masker, &cancel)?);
    copies::clean(recovery, &mut done, progress, |conn| {
        let rows = rows_with(conn, mask)?;
        mask_rows(conn, mask, &rows).map(|()| !rows.is_empty())
    });
    done.entries = entries;
    recovery.backups.forget_orphans(|_| true)?;
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    Ok(done)
}

/// Logs each change to a row that ever had the secret as that whole row, masked. A row's hash then
/// does not depend on an earlier record, so any mix of old and new files still makes a database.
struct Masker<'m> {
    mask: &'m Mask,
    affected: RowSet,
    /// The masked values of those rows as they are by now, each with its key in the new log.
    rows: HashMap<(String, i64), (i64, Vec<StoredValue>)>,
}

impl Editor for Masker<'_> {
    fn start_over(&mut self) {
        self.rows.clear();
    }

    fn use_schema(&mut self, schema: &Schema) -> Result<()> {
        for ((table, _), (_, values)) in &mut self.rows {
            values.truncate(schema.table(table).map_or(0, |table| table.columns.len()));
        }
        Ok(())
    }

    fn edit(
        &mut self,
        before: &Fingerprints,
        change: &RowChange,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let Some(keys) = self
            .affected
            .get_mut(change.table)
            .filter(|it| it.contains(&change.rowid) || it.contains(&change.new_rowid))
        else {
            return Ok(false);
        };
        keys.insert(change.new_rowid);
        let known = self.rows.remove(&(change.table.into(), change.rowid));
        RowChange::delete(change.table, known.as_ref().map_or(change.rowid, |(key, _)| *key))
            .encode(out);
        let (table, mut values) = match (before.schema.table(change.table), change.action, known) {
            (Some(table), Action::Insert, _) => (table, Vec::new()),
            (Some(table), Action::Update, Some((_, values))) => (table, values),
            _ => return Ok(true),
        };
        values.extend(defaults(table, values.len(), change)?);
        for (column, value) in &change.values {
            values
                .get_mut(usize::from(*column))
                .into_iter()
                .for_each(|it| *it = masked(self.mask, &(*value).into()));
        }
        let borrowed = Vec::from_iter(values.iter().map(StoredValue::borrowed));
        let key = table.key_of(change.new_rowid, &borrowed);
        RowChange::insert(change.table, key, &borrowed).encode(out);
        self.rows.insert((change.table.into(), change.new_rowid), (key, values));
        Ok(true)
    }
}

/// Values for the columns after the first `known`: those that were added since the row was logged.
fn defaults(table: &Table, known: usize, change: &RowChange) -> Result<Vec<StoredValue>> {
    let columns = (0..).zip(&table.columns).skip(known);
    columns
        .map(|(at, column)| {
            if change.value(at).is_some() { Ok(StoredValue::Null) } else { column.default_value() }
        })
        .collect()
}
