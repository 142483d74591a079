//! Writing the rows of a moment into a new database, from a base and the log.
//!
//! The tables are made as they are defined at that moment, and only rows that exist then are
//! written. So no change of schema is replayed: a row from before a column was added gets that
//! column's default, as it did in SQLite.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::base::Visit;
use super::fingerprints::{Fingerprints, RowSet};
use super::log::{Record, misfit};
use super::schema::{Schema, Table};
use super::{counters, search_indexes};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Action, RowChange, quoted};

/// Gives the records that lead to the moment.
pub type Records<'r> = dyn Fn(&mut Visit) -> Result<()> + 'r;

/// Writes the rows in `wanted` to tables that have no constraint, index or trigger.
pub fn extract(
    conn: &Connection,
    moment: &Fingerprints,
    wanted: &RowSet,
    records: &Records,
) -> Result<()> {
    conn.execute_batch("BEGIN")?;
    let mut applier = Applier::new(conn, moment, Some(wanted));
    for table in &moment.schema.tables {
        applier.add_unconstrained("main", table)?;
    }
    records(&mut |record| applier.apply(record))?;
    Ok(conn.execute_batch("COMMIT")?)
}

/// Writes the whole database. `staging` is an empty file for its use meanwhile.
pub fn rebuild(
    conn: &Connection,
    moment: &Fingerprints,
    staging: &Path,
    records: &Records,
) -> Result<()> {
    let schema = &moment.schema;
    create(conn, schema)?;
    conn.execute("ATTACH CAST(? AS TEXT) AS staging", [staging.as_os_str().as_encoded_bytes()])?;
    conn.execute_batch(
        "PRAGMA staging.journal_mode = OFF; PRAGMA staging.synchronous = OFF;
         PRAGMA ignore_check_constraints = ON; BEGIN",
    )?;
    search_indexes::silence_triggers(conn, schema)?;
    // Differences are logged row by row, so two rows may have the same unique key for a while.
    let is_staged = |table: &&Table| table.has_unique_key && table.has_rowid;
    let mut applier = Applier::new(conn, moment, None);
    for table in &schema.tables {
        match is_staged(&table) {
            true => applier.add_unconstrained("staging", table)?,
            false => applier.add("main", table),
        }
    }
    records(&mut |record| applier.apply(record))?;
    for table in schema.tables.iter().filter(is_staged) {
        let (name, columns) = (quoted(&table.name), table.column_list());
        let copy = format!(
            "INSERT OR REPLACE INTO main.{name} (_rowid_, {columns})
             SELECT _rowid_, {columns} FROM staging.{name}"
        );
        conn.execute(&copy, [])?;
    }
    counters::write(conn, &moment.counters)?;
    search_indexes::build(conn, schema)?;
    finish(conn, schema)?;
    Ok(conn.execute_batch("COMMIT")?)
}

/// Makes all that the rows need.
fn create(conn: &Connection, schema: &Schema) -> Result<()> {
    let file = &schema.file;
    conn.pragma_update(None::<&str>, "encoding", &file.encoding)?;
    let numbers = [
        ("page_size", i64::from(file.page_size)),
        ("auto_vacuum", file.auto_vacuum.into()),
        ("application_id", file.application_id.into()),
        ("user_version", schema.user_version.into()),
    ];
    numbers.iter().try_for_each(|(name, value)| conn.pragma_update(None::<&str>, name, value))?;
    for index in &schema.search_indexes {
        conn.execute(&index.sql, [])?;
    }
    for table in &schema.tables {
        // A search index has made the table of its own rows.
        if !conn.table_exists(Some("main"), &table.name)? {
            conn.execute(&table.sql, [])?;
        }
    }
    schema.objects("view").try_for_each(|view| conn.execute(&view.sql, []).map(drop))?;
    Ok(())
}

/// Makes the rest.
fn finish(conn: &Connection, schema: &Schema) -> Result<()> {
    for object in schema.objects("index").chain(schema.objects("trigger")) {
        conn.execute(&object.sql, [])?;
    }
    // The tables behind any other virtual table are there already, and its module may not be.
    conn.execute_batch("PRAGMA writable_schema = ON")?;
    for table in schema.objects("table") {
        let add = "INSERT INTO main.sqlite_master VALUES ('table', ?1, ?1, 0, ?2)";
        conn.execute(add, [&table.name, &table.sql])?;
    }
    Ok(())
}

struct Applier<'a> {
    conn: &'a Connection,
    moment: &'a Fingerprints,
    wanted: Option<&'a RowSet>,
    targets: HashMap<&'a str, Target<'a>>,
}

/// Where a table's rows go.
struct Target<'a> {
    table: &'a Table,
    name: String,
    columns: Vec<String>,
    /// The statement for a row that has every column.
    insert: String,
}

impl<'a> Applier<'a> {
    fn new(conn: &'a Connection, moment: &'a Fingerprints, wanted: Option<&'a RowSet>) -> Self {
        Self { conn, moment, wanted, targets: HashMap::new() }
    }

    fn add(&mut self, database: &str, table: &'a Table) {
        let name = format!("{database}.{}", quoted(&table.name));
        let columns = Vec::from_iter(table.columns.iter().map(|column| quoted(&column.name)));
        let insert = insert(&name, &columns, table.has_rowid);
        self.targets.insert(&table.name, Target { table, name, columns, insert });
    }

    fn add_unconstrained(&mut self, database: &str, table: &'a Table) -> Result<()> {
        let columns = table.columns.iter().map(|column| {
            let default = column.default.as_deref().unwrap_or("NULL");
            // Only a column that was added needs its default, and that one is a constant.
            let is_constant = self.conn.prepare(&format!("SELECT {default}")).is_ok();
            format!(
                "{} DEFAULT ({})",
                quoted(&column.name),
                if is_constant { default } else { "NULL" }
            )
        });
        let (name, columns) = (quoted(&table.name), Vec::from_iter(columns).join(", "));
        self.conn.execute(&format!("CREATE TABLE {database}.{name} ({columns})"), [])?;
        self.add(database, table);
        Ok(())
    }

    fn apply(&self, record: &Record) -> Result<()> {
        for change in record.changes()?.iter().filter(|change| self.matters(record.seq, change)) {
            self.write(record.seq, change).map_err(|error| {
                match error.is(rusqlite::ffi::SQLITE_CONSTRAINT) {
                    true => misfit(record.seq, error),
                    false => error,
                }
            })?;
        }
        Ok(())
    }

    fn matters(&self, seq: u64, change: &RowChange) -> bool {
        let Some(rows) = self.moment.tables.get(change.table) else { return false };
        let is_wanted = match self.wanted {
            Some(wanted) => {
                wanted.get(change.table).is_some_and(|keys| keys.contains(&change.rowid))
            }
            None => rows.hashes.contains_key(&change.rowid),
        };
        seq >= rows.since && (is_wanted || rows.has_moved_rows)
    }

    /// After a suspected gap, a change may be to a row or a column that is not known. It is left
    /// out, and the comparison that closes the gap logs that row whole.
    fn write(&self, seq: u64, change: &RowChange) -> Result<(), Error> {
        let Target { table, name, columns, insert: whole } = &self.targets[change.table];
        let width = columns.len().min(self.moment.tables[change.table].columns_left_since(seq));
        let known = change.values.iter().filter(|(at, _)| usize::from(*at) < width);
        let mut values: Vec<ValueRef> = known.clone().map(|(_, value)| *value).collect();
        let sql = match change.action {
            Action::Insert if values.len() == columns.len() => whole,
            Action::Insert => &insert(name, &columns[..values.len()], table.has_rowid),
            // Its key is its hash, so a row that exists at the moment has these very values.
            _ if !table.has_rowid => return Ok(()),
            Action::Delete => &format!("DELETE FROM {name} WHERE _rowid_ = ?"),
            Action::Update => {
                let names = known.map(|(at, _)| columns[usize::from(*at)].as_str());
                let moved = (change.new_rowid != change.rowid).then_some("_rowid_");
                let names = Vec::from_iter(names.chain(moved).map(|name| format!("{name} = ?")));
                if names.is_empty() {
                    return Ok(());
                }
                values.extend(moved.map(|_| ValueRef::Integer(change.new_rowid)));
                &format!("UPDATE OR REPLACE {name} SET {} WHERE _rowid_ = ?", names.join(", "))
            }
        };
        values.extend(table.has_rowid.then_some(ValueRef::Integer(change.rowid)));
        Ok(self.conn.prepare_cached(sql)?.execute(params_from_iter(values)).map(drop)?)
    }
}

/// The statement takes the values of `columns`, and then the rowid if there is one.
pub fn insert(table: &str, columns: &[String], has_rowid: bool) -> String {
    let names =
        Vec::from_iter(columns.iter().map(String::as_str).chain(has_rowid.then_some("_rowid_")));
    let (marks, names) = (vec!["?"; names.len()].join(", "), names.join(", "));
    format!("INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks})")
}
