//! Logging only the columns that differ, when a comparison finds that many rows have changed.
//!
//! An upgrade of Hermes fills a new column in every message, and a restore to before it takes that
//! column away. As whole rows, either would cost a copy of the database.

use std::collections::BTreeSet;

use rusqlite::Connection;

use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::error::Result;
use crate::state::history::{Fingerprints, History, Past, RowSet, Table};
use crate::state::sqlite::RowChange;

/// Fewer rows of a table are not worth reading the whole history for.
const MANY_ROWS: usize = 1000;
const ROWS_PER_RECORD: usize = 256;

/// Logs what it can of the `changed` rows of `conn`, and returns those that it has logged.
pub fn log(
    history: &History,
    past: &Past,
    conn: &Connection,
    known: &Fingerprints,
    changed: &RowSet,
) -> Result<RowSet> {
    let many = |table: &&Table| {
        table.has_rowid && changed.get(&table.name).is_some_and(|keys| keys.len() >= MANY_ROWS)
    };
    let tables = Vec::from_iter(known.schema.tables.iter().filter(many));
    let wanted =
        RowSet::from_iter(tables.iter().map(|it| (it.name.clone(), changed[&it.name].clone())));
    let mut logged = RowSet::new();
    if wanted.is_empty() {
        return Ok(logged);
    }
    let room = space::total_bytes(conn)? + RESERVE_BYTES;
    let extract = space::require("a comparison", past.home().root(), room)
        .and_then(|()| past.extract(known, &wanted));
    let Ok(older) = extract.inspect_err(|error| tracing::info!(%error, "logging whole rows"))
    else {
        return Ok(logged);
    };
    for table in tables {
        let hashes = known.hashes(&table.name);
        for keys in Vec::from_iter(wanted[&table.name].iter().copied()).chunks(ROWS_PER_RECORD) {
            let (mut rows, mut done) = (Vec::new(), Vec::new());
            table.pick(&older, &BTreeSet::from_iter(keys.iter().copied()), &mut |key, old| {
                table.pick(conn, &[key].into(), &mut |_, new| {
                    RowChange::insert(&table.name, key, new)
                        .into_update_of(old, hashes[&key])
                        .encode(&mut rows);
                    done.push(key);
                    Ok(())
                })
            })?;
            // An update builds on the row as the comparison found it in the log.
            let mut recorder = history.recorder();
            if !recorder.has_changed_any(&table.name, keys[0]..=keys[keys.len() - 1]) {
                recorder.log_difference(rows)?;
                logged.entry(table.name.clone()).or_default().extend(done);
            }
        }
    }
    Ok(logged)
}
