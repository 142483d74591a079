//! The AUTOINCREMENT counters in `sqlite_sequence`, whose changes SQLite reports to no hook.
//!
//! The log has a counter as a change to that table: its value is the rowid, and its name the one
//! column.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::state::error::Result;
use crate::state::sqlite::{Action, RowChange};

const TABLE: &str = "sqlite_sequence";

/// The highest rowid that each table has ever had.
pub type Counters = BTreeMap<String, i64>;

pub fn read(conn: &Connection) -> Result<Counters> {
    if !conn.table_exists(Some("main"), TABLE)? {
        return Ok(Counters::new());
    }
    let sql = "SELECT name, CAST(seq AS INTEGER) FROM main.sqlite_sequence
               WHERE typeof(name) = 'text' AND seq NOT NULL ORDER BY 2";
    Ok(conn.prepare_cached(sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

pub fn write(conn: &Connection, counters: &Counters) -> Result<()> {
    if conn.table_exists(Some("main"), TABLE)? && read(conn)? != *counters {
        conn.execute("DELETE FROM main.sqlite_sequence", [])?;
        let mut insert = conn.prepare("INSERT INTO main.sqlite_sequence VALUES (?, ?)")?;
        counters.iter().try_for_each(|counter| insert.execute(counter).map(drop))?;
    }
    Ok(())
}

/// Adds to `out` the changes that lead from `old` to `new`.
pub fn encode_changes(old: &Counters, new: &Counters, out: &mut Vec<u8>) {
    let gone = old.iter().filter(|(name, _)| !new.contains_key(*name));
    let set = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let changes = gone.map(|it| (Action::Delete, it)).chain(set.map(|it| (Action::Insert, it)));
    for (action, (name, &value)) in changes {
        let values = vec![(0, ValueRef::Text(name.as_bytes()))];
        RowChange { action, table: TABLE, rowid: value, new_rowid: value, delta: 0, values }
            .encode(out);
    }
}

pub fn is_counter(change: &RowChange) -> bool {
    change.table == TABLE
}

/// Takes in a logged change. An inserted row raises its table's counter, as it does in SQLite.
pub fn follow(counters: &mut Counters, change: &RowChange, table_has_counter: bool) {
    let name = change.value(0).filter(|_| is_counter(change));
    match (name.and_then(|name| name.as_str().ok()), change.action) {
        (Some(name), Action::Delete) => _ = counters.remove(name),
        (Some(name), _) => _ = counters.insert(name.into(), change.rowid),
        (None, Action::Insert) if table_has_counter => match counters.get_mut(change.table) {
            Some(counter) => *counter = change.rowid.max(*counter),
            None => _ = counters.insert(change.table.into(), change.rowid.max(0)),
        },
        (None, _) => {}
    }
}
