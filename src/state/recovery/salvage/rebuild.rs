//! Filling the new database: its schema, then its rows, then what refers to rows that are lost.
//!
//! The triggers that keep the search indexes current are there while the rows go in, so each
//! index gets just what Hermes would have put in it. The other triggers have done their work.

use std::collections::HashSet;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::Inventory;
use super::source::{Definition, SEQUENCES, Source};
use super::table::{Row, Table};
use crate::hermes::schema::conversation::SESSIONS;
use crate::hermes::schema::{self, MESSAGES, salvage};
use crate::state::error::Result;
use crate::state::sqlite::{FtsIndex, TableKind, Tables, looks_overwritten, quoted};

struct Rebuild<'a> {
    conn: &'a Connection,
    source: Source<'a>,
    report: Inventory,
}

pub fn fill<'a>(conn: &'a Connection, source: Source<'a>) -> Result<Inventory> {
    let mut rebuild = Rebuild { conn, source, report: Inventory::default() };
    conn.execute_batch("BEGIN")?;
    let later = rebuild.create_schema()?;
    let mut tables = rebuild.tables()?;
    // The triggers of the search indexes read other tables.
    tables.sort_by_key(|table| table.name == MESSAGES);
    tables.iter().try_for_each(|table| rebuild.copy(table))?;
    rebuild.copy_sequences()?;
    if !rebuild.report.is_whole() {
        salvage::count_messages(conn, &rebuild.report.remade_sessions)?;
        cut_dangling_references(conn)?;
    }
    later.iter().try_for_each(|definition| rebuild.create(definition))?;
    conn.execute_batch("COMMIT")?;
    let (sessions, messages, _) = schema::totals(conn)?;
    let (sessions, messages) = (sessions.unsigned_abs(), messages.unsigned_abs());
    Ok(Inventory { sessions, messages, ..rebuild.report })
}

impl Rebuild<'_> {
    /// Returns what must wait until the rows are in.
    fn create_schema(&mut self) -> Result<Vec<Definition>> {
        if !self.source.schema_is_whole {
            self.report.damaged_tables.push("sqlite_master".into());
        }
        let mut all = self.source.schema.clone();
        all.retain(|it| !it.name.starts_with("sqlite_") && !FtsIndex::defines_a_part(&it.sql));
        let (tables, rest): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.kind == "table");
        tables.iter().try_for_each(|table| self.create(table))?;
        for (table, sql) in salvage::STAND_INS {
            if !self.conn.table_exists(None::<&str>, table)? {
                self.source.schema.retain(|it| it.name != table);
                self.conn.execute(sql, [])?;
            }
        }
        let indexes = FtsIndex::all(self.conn)?;
        let (mut now, later): (Vec<_>, Vec<_>) = rest.into_iter().partition(|it| match &*it.kind {
            "trigger" => indexes.iter().any(|index| index.is_named_in(&it.sql)),
            // Two rows that clash cost the index, and not one of them.
            _ => !it.sql.starts_with("CREATE UNIQUE"),
        });
        now.sort_by_key(|it| it.kind == "trigger");
        now.iter().try_for_each(|definition| self.create(definition))?;
        Ok(later)
    }

    /// Leaves out what is garbled, or needs something that is lost.
    fn create(&mut self, definition: &Definition) -> Result<()> {
        self.conn.execute_batch("SAVEPOINT definition")?;
        let created =
            self.conn.execute(&definition.sql, []).and_then(|_| match &*definition.kind {
                "trigger" => compile_trigger(self.conn, &definition.name),
                _ => Ok(()),
            });
        if let Err(error) = created {
            if self.conn.is_autocommit() {
                // It was no fault of the definition's, but such as a full disk.
                return Err(error.into());
            }
            self.conn.execute_batch("ROLLBACK TO definition")?;
            self.report.left_out.push(definition.name.clone());
        }
        Ok(self.conn.execute_batch("RELEASE definition")?)
    }

    fn tables(&mut self) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for (name, kind) in Tables::read(self.conn)?.iter() {
            match kind {
                TableKind::Rows => tables.push(Table::new(self.conn, &mut self.source, name)?),
                TableKind::Unusual => self.report.damaged_tables.push(name.into()),
                _ => {}
            }
        }
        Ok(tables)
    }

    fn copy(&mut self, table: &Table) -> Result<()> {
        let Self { conn, source, report } = self;
        let sessions_are_whole = !report.damaged_tables.iter().any(|name| name == SESSIONS);
        let (mut copied, mut unfit) = (HashSet::new(), 0);
        let unread = source.try_scan(&table.tree.nodes, |rowid, values| {
            match table.own_row(values) {
                Some(row) if put(conn, report, table, rowid, &row, !sessions_are_whole)? => {
                    copied.insert(rowid);
                }
                _ => unfit += 1,
            }
            Ok(())
        })?;
        let listed = || table.indexed.iter().flatten();
        let is_whole = unread + unfit == 0
            && table.tree.gaps.is_empty()
            && listed().all(|(rowid, _)| copied.contains(rowid));
        if !is_whole {
            report.damaged_tables.push(table.name.clone());
            let gaps = table.open_gaps();
            source.try_scan(&source.strays(), |rowid, values| {
                let is_listed = table.indexed.as_ref().is_some_and(|it| it.contains_key(&rowid));
                if (is_listed || gaps.iter().any(|gap| gap.contains(&rowid)))
                    && let Some(row) = table.stray_row(values)
                    && !(table.name == MESSAGES
                        && sessions_are_whole
                        && lacks_session(conn, table, &row)?)
                    && put(conn, report, table, rowid, &row, !sessions_are_whole)?
                {
                    copied.insert(rowid);
                }
                Ok(())
            })?;
        }
        if table.name == MESSAGES && (is_whole || table.indexed.is_some()) {
            let lost: Vec<_> = listed().filter(|(rowid, _)| !copied.contains(rowid)).collect();
            report.lost_messages = Some(lost.len() as u64);
            for session in lost.into_iter().filter_map(|(_, session)| session.clone()) {
                *report.lost_by_session.entry(session).or_default() += 1;
            }
        }
        Ok(())
    }

    /// Keeps the ids of rows that are lost or deleted from being used again.
    fn copy_sequences(&mut self) -> Result<()> {
        let root = self.source.root_of(SEQUENCES);
        let Some(root) =
            root.filter(|_| self.conn.table_exists(None::<&str>, SEQUENCES) == Ok(true))
        else {
            return Ok(());
        };
        let leaves = self.source.claim(root).nodes;
        let copy = |_, values: &[ValueRef]| {
            if let [name @ ValueRef::Text(_), last @ ValueRef::Integer(_)] = values {
                let raise = "UPDATE sqlite_sequence SET seq = max(seq, ?2) WHERE name = ?1";
                if self.conn.execute(raise, (name, last))? == 0 {
                    self.conn.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last))?;
                }
            }
            Ok(())
        };
        self.source.try_scan(&leaves, copy).map(drop)
    }
}

/// Inserts a row, with text that Python can decode. False if it was not taken.
fn put(
    conn: &Connection,
    report: &mut Inventory,
    table: &Table,
    rowid: i64,
    row: &Row,
    may_remake_session: bool,
) -> Result<bool> {
    let is_garbled = row.iter().any(|(_, value)| looks_overwritten(value));
    let texts: Vec<_> = (row.iter())
        .map(|(_, value)| match value {
            ValueRef::Text(bytes) => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        })
        .collect();
    let decoded = row
        .iter()
        .zip(&texts)
        .map(|(&(column, value), text)| (column, text.as_deref().map_or(value, ValueRef::from)));
    let row: Row = decoded.collect();
    if table.name != MESSAGES {
        return table.insert(conn, rowid, &row);
    }
    if (may_remake_session || is_garbled) && lacks_session(conn, table, &row)? {
        let session = session_of(table, &row).filter(|id| salvage::is_session_id(id));
        let Some(session) = session.filter(|_| may_remake_session) else { return Ok(false) };
        let time = value_of(table, &row, salvage::TIME_OF_MESSAGE);
        salvage::remake_session(conn, session, time)?;
        report.remade_sessions.push(session.into());
    }
    let is_in = table.insert(conn, rowid, &row)?;
    if is_in && is_garbled {
        salvage::mend_time(conn, rowid)?;
        report.garbled_messages.push(rowid);
    }
    Ok(is_in)
}

fn value_of<'a>(table: &Table, row: &Row<'a>, column: &str) -> Option<ValueRef<'a>> {
    let index = table.find(column)?;
    row.iter().find(|(at, _)| *at == index).map(|(_, value)| *value)
}

fn session_of<'a>(table: &Table, message: &Row<'a>) -> Option<&'a str> {
    match value_of(table, message, salvage::SESSION_OF_MESSAGE)? {
        ValueRef::Text(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}

fn lacks_session(conn: &Connection, table: &Table, message: &Row) -> Result<bool> {
    Ok(session_of(table, message).map_or(Ok(true), |id| salvage::lacks_session(conn, id))?)
}

/// SQLite looks at a trigger's body only when it compiles a statement that would fire it.
fn compile_trigger(conn: &Connection, name: &str) -> rusqlite::Result<()> {
    let sql = "SELECT tbl_name FROM sqlite_master WHERE type = 'trigger' AND name = ?";
    let table: String = conn.query_row(sql, [name], |row| row.get(0))?;
    let table = quoted(&table);
    let query = conn.prepare(&format!("SELECT * FROM {table}"))?;
    let columns = query.column_names().map(quoted).collect::<Vec<_>>().join(", ");
    let statements = [
        format!("INSERT INTO {table} DEFAULT VALUES"),
        format!("UPDATE {table} SET ({columns}) = ({columns})"),
        format!("DELETE FROM {table}"),
    ];
    statements.iter().try_for_each(|sql| conn.prepare(sql).map(drop))
}

/// Hermes enforces foreign keys, so a row that refers to a lost one would fail its next update.
/// The reference goes, or the row if it cannot do without. A message always stays.
fn cut_dangling_references(conn: &Connection) -> Result<()> {
    let sql = r#"
        SELECT found."table", found.rowid, key."from", "notnull" OR pk
        FROM pragma_foreign_key_check AS found, pragma_foreign_key_list(found."table") AS key,
             pragma_table_info(found."table") AS field
        WHERE key.id = found.fkid AND field.name = key."from" AND found."table" <> ?"#;
    let dangling: Vec<(String, i64, String, bool)> = conn
        .prepare(sql)?
        .query_map([MESSAGES], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (table, rowid, column, is_required) in dangling {
        let (table, column) = (quoted(&table), quoted(&column));
        let sql = match is_required {
            true => format!("DELETE FROM {table} WHERE _rowid_ = ?"),
            false => format!("UPDATE {table} SET {column} = NULL WHERE _rowid_ = ?"),
        };
        conn.execute(&sql, [rowid])?;
    }
    Ok(())
}
