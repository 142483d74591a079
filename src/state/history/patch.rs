//! Turning a database into another of the same schema, by writing only the rows that differ.

use std::ops::Deref;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::fingerprints::{Fingerprints, RowSet};
use super::{counters, replay, search_indexes};
use crate::state::error::Result;
use crate::state::sqlite::quoted;

/// Gives `target` the rows of `wanted`, inside the caller's transaction, and leaves its triggers off.
///
/// `before` is another connection that sees `target` as it is now. `fetch` gives a database that
/// has at least the rows that it is asked for.
pub fn patch<S: Deref<Target = Connection>>(
    target: &Connection,
    before: &Connection,
    wanted: &Fingerprints,
    fetch: impl FnOnce(&RowSet) -> Result<S>,
) -> Result<()> {
    let differences = Fingerprints::of(target)?.differences_to(wanted);
    let (replaced, mut written) = (differences.replaced(), differences.written());
    let tables = &wanted.schema.tables;
    // A row without a rowid cannot be picked by its key, so its whole table is written again.
    for table in tables.iter().filter(|it| !it.has_rowid && replaced.contains_key(&it.name)) {
        written.insert(table.name.clone(), wanted.hashes(&table.name).keys().copied().collect());
    }
    let source = (!written.is_empty()).then(|| fetch(&written)).transpose()?;
    search_indexes::silence_triggers(target, &wanted.schema)?;
    for table in tables {
        let name = format!("main.{}", quoted(&table.name));
        match replaced.get(&table.name) {
            Some(keys) if table.has_rowid => {
                let mut delete =
                    target.prepare(&format!("DELETE FROM {name} WHERE _rowid_ = ?"))?;
                keys.iter().try_for_each(|key| delete.execute([key]).map(drop))?;
            }
            Some(_) => _ = target.execute(&format!("DELETE FROM {name}"), [])?,
            None => {}
        }
        if let Some((source, keys)) = source.as_ref().zip(written.get(&table.name)) {
            let columns = Vec::from_iter(table.columns.iter().map(|column| quoted(&column.name)));
            let mut insert = target.prepare(&replay::insert(&name, &columns, table.has_rowid))?;
            table.pick(source, keys, &mut |key, values| {
                let rowid = table.has_rowid.then_some(ValueRef::Integer(key));
                Ok(insert
                    .execute(params_from_iter(values.iter().copied().chain(rowid)))
                    .map(drop)?)
            })?;
        }
    }
    counters::write(target, &wanted.counters)?;
    if differences.is_empty() {
        Ok(())
    } else {
        search_indexes::update(before, target, &wanted.schema)
    }
}
