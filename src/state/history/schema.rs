//! A database's definitions as the history keeps them, and reading a table's rows by key.

use std::collections::BTreeSet;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use crate::state::error::Result;
use crate::state::sqlite::{FtsIndex, StoredValue, TableKind, Tables, quoted, row_hash};

/// All that it takes to make a database's empty twin. Its JSON is part of the log's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    /// Those whose rows are logged, by name.
    pub tables: Vec<Table>,
    pub search_indexes: Vec<SearchIndex>,
    /// Indexes, views and other virtual tables by name, and then triggers in the order of their
    /// making, which decides the order of their firing.
    pub objects: Vec<Object>,
    pub user_version: i32,
    pub file: FileSettings,
}

/// What a restore leaves as it is in a file that it changes in place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSettings {
    pub application_id: i32,
    pub page_size: u32,
    pub auto_vacuum: u8,
    pub encoding: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// As in `sqlite_master`.
    pub r#type: String,
    pub name: String,
    pub sql: String,
}

/// An FTS5 table. Its index is never logged, but made again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchIndex {
    pub name: String,
    pub sql: String,
    pub source: Source,
}

/// What a search index is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// Another table or a view, as from Hermes 0.20 on.
    External,
    /// What triggers insert into it, as in earlier versions.
    Triggers,
    /// Its own `_content` table, which is then logged like any other.
    OwnRows,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub sql: String,
    /// Without the generated ones.
    pub columns: Vec<Column>,
    /// A row's key is its rowid, or without one the hash of its values.
    pub has_rowid: bool,
    /// Whether it is AUTOINCREMENT.
    pub has_counter: bool,
    /// Whether its definition has a UNIQUE or PRIMARY KEY besides the rowid.
    pub has_unique_key: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub not_null: bool,
    /// An SQL expression.
    pub default: Option<String>,
}

impl Schema {
    /// On a live database, call it inside a transaction.
    pub fn read(conn: &Connection) -> Result<Self> {
        let all: Vec<Object> = conn
            .prepare(
                "SELECT type, name, sql FROM main.sqlite_master
                 WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\'
                 ORDER BY iif(type = 'trigger', rowid, 0), name",
            )?
            .query_map([], |row| {
                row.try_into().map(|(r#type, name, sql)| Object { r#type, name, sql })
            })?
            .collect::<Result<_, _>>()?;
        let (kinds, indexes) = (Tables::read(conn)?, FtsIndex::all(conn)?);
        let kind_of = |name: &str| kinds.find(name.as_bytes()).map(|(_, kind)| kind);
        let mut schema = Self::default();
        for object in &all {
            let Object { name, sql, .. } = object;
            let index = indexes.iter().find(|index| index.name() == name);
            match (kind_of(name), index) {
                _ if object.r#type != "table" => schema.objects.push(object.clone()),
                (Some(TableKind::Rows | TableKind::Unusual), _) => {
                    schema.tables.push(Table::read(conn, object)?);
                }
                (Some(_), _) => {}
                (None, None) => schema.objects.push(object.clone()),
                (None, Some(index)) => {
                    let content = format!("{name}_content");
                    let own = all.iter().find(|it| it.name == content);
                    let is_fed = |it: &Object| it.r#type == "trigger" && index.is_named_in(&it.sql);
                    let source = match own.filter(|_| kind_of(&content) == Some(TableKind::Index)) {
                        Some(own) if !all.iter().any(is_fed) => {
                            schema.tables.push(Table::read(conn, own)?);
                            Source::OwnRows
                        }
                        None if !is_contentless(sql) => Source::External,
                        _ => Source::Triggers,
                    };
                    let (name, sql) = (name.clone(), sql.clone());
                    schema.search_indexes.push(SearchIndex { name, sql, source });
                }
            }
        }
        let settings = "SELECT * FROM pragma_user_version, pragma_application_id,
                                      pragma_page_size, pragma_auto_vacuum, pragma_encoding";
        let (user_version, application_id, page_size, auto_vacuum, encoding) =
            conn.query_row(settings, [], |row| row.try_into())?;
        let file = FileSettings { application_id, page_size, auto_vacuum, encoding };
        Ok(Self { user_version, file, ..schema })
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it is plain data")
    }

    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == name)
    }

    pub fn objects(&self, r#type: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.r#type == r#type)
    }

    /// Whether changing rows alone can turn one database into the other.
    pub fn has_the_definitions_of(&self, other: &Self) -> bool {
        (&self.tables, &self.search_indexes, &self.objects, self.user_version)
            == (&other.tables, &other.search_indexes, &other.objects, other.user_version)
    }
}

fn is_contentless(sql: &str) -> bool {
    let packed: String = sql.to_lowercase().split_whitespace().collect();
    packed.contains("content=''") || packed.contains("content=\"\"")
}

impl Column {
    /// What a row from before the column was added has in it.
    pub fn default_value(&self) -> Result<StoredValue> {
        let Some(default) = &self.default else { return Ok(StoredValue::Null) };
        let value = |row: &Row| row.get_ref(0).map(StoredValue::from);
        Ok(Connection::open_in_memory()?.query_row(&format!("SELECT {default}"), [], value)?)
    }
}

impl Table {
    fn read(conn: &Connection, Object { name, sql, .. }: &Object) -> Result<Self> {
        let columns: Vec<Column> = conn
            .prepare_cached(
                "SELECT name, \"notnull\", dflt_value FROM pragma_table_info(?, 'main')",
            )?
            .query_map([name], |row| {
                row.try_into().map(|(name, not_null, default)| Column { name, not_null, default })
            })?
            .collect::<Result<_, _>>()?;
        let has_unique_key = conn
            .prepare_cached("SELECT 1 FROM pragma_index_list(?, 'main') WHERE origin <> 'c'")?
            .exists([name])?;
        let hides_rowid = columns.iter().any(|it| it.name.eq_ignore_ascii_case("_rowid_"));
        let rowid = conn.column_metadata(Some("main"), name.as_str(), "_rowid_").ok();
        Ok(Self {
            name: name.clone(),
            sql: sql.clone(),
            columns,
            has_rowid: rowid.is_some() && !hides_rowid,
            has_counter: rowid.is_some_and(|(.., autoincrement)| autoincrement),
            has_unique_key,
        })
    }

    /// The columns that `ALTER TABLE ADD COLUMN` has added to `earlier`; `None` if it differs in
    /// any other way. That statement inserts text at one place of the definition.
    pub fn columns_added_to(&self, earlier: &Self) -> Option<&[Column]> {
        let added = self.columns.strip_prefix(&earlier.columns[..])?;
        let (new, old) = (self.sql.as_bytes(), earlier.sql.as_bytes());
        let start = new.iter().zip(old).take_while(|(new, old)| new == old).count();
        let is_insertion = new[start..].ends_with(&old[start..]) && !added.is_empty();
        (self == earlier || (is_insertion && self.has_rowid && earlier.has_rowid)).then_some(added)
    }

    /// Whether the rows of `earlier` go on in this table: it has only gained columns, or only lost
    /// its last ones, as in a restore to before an upgrade of Hermes.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.columns_added_to(earlier).or(earlier.columns_added_to(self)).is_some()
    }

    pub fn position_of(&self, column: &str) -> Option<u16> {
        self.columns.iter().position(|it| it.name == column).map(|index| index as u16)
    }

    /// The quoted names of its columns, with commas between.
    pub fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| quoted(&column.name))).join(", ")
    }

    /// Visits each row with its key, starting at the rowid `from`.
    pub fn scan(&self, conn: &Connection, from: i64, visit: &mut VisitRow) -> Result<()> {
        let mut query = conn.prepare_cached(&self.select("WHERE _rowid_ >= ?"))?;
        let mut rows = if self.has_rowid { query.query([from])? } else { query.query([])? };
        while let Some(row) = rows.next()? {
            self.visit_row(row, visit)?;
        }
        Ok(())
    }

    /// Visits the rows that have these keys.
    pub fn pick(
        &self,
        conn: &Connection,
        keys: &BTreeSet<i64>,
        visit: &mut VisitRow,
    ) -> Result<()> {
        if !self.has_rowid {
            let wanted: &mut VisitRow =
                &mut |key, values| if keys.contains(&key) { visit(key, values) } else { Ok(()) };
            return self.scan(conn, i64::MIN, wanted);
        }
        let mut query = conn.prepare_cached(&self.select("WHERE _rowid_ = ?"))?;
        keys.iter().try_for_each(|key| match query.query([key])?.next()? {
            Some(row) => self.visit_row(row, visit),
            None => Ok(()),
        })
    }

    fn select(&self, by_rowid: &str) -> String {
        let (columns, name) = (self.column_list(), quoted(&self.name));
        match self.has_rowid {
            true => format!("SELECT _rowid_, {columns} FROM main.{name} NOT INDEXED {by_rowid}"),
            false => format!("SELECT 0, {columns} FROM main.{name} NOT INDEXED"),
        }
    }

    fn visit_row(&self, row: &Row, visit: &mut VisitRow) -> Result<()> {
        let values: Vec<_> = (1..=self.columns.len()).map(|at| row.get_ref_unwrap(at)).collect();
        visit(self.key_of(row.get(0)?, &values), &values)
    }

    pub fn key_of(&self, rowid: i64, values: &[ValueRef]) -> i64 {
        if self.has_rowid { rowid } else { row_hash(&self.name, 0, values.iter().copied()) as i64 }
    }
}

/// Is given a row's key and values.
pub type VisitRow<'v> = dyn FnMut(i64, &[ValueRef]) -> Result<()> + 'v;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_added_columns_keep_a_tables_rows() {
        let create = "CREATE TABLE t (a, b TEXT, UNIQUE (a))";
        let remake = |definition: &str| format!("DROP TABLE t; CREATE TABLE t {definition}");
        for (change, added) in [
            ("CREATE INDEX i ON t (a)".into(), Some(0)),
            ("ALTER TABLE t ADD c NOT NULL DEFAULT 1; ALTER TABLE t ADD d".into(), Some(2)),
            ("ALTER TABLE t DROP b".into(), None),
            ("ALTER TABLE t RENAME b TO bb".into(), None),
            (remake("(a, b TEXT, UNIQUE (a), UNIQUE (b))"), None),
            (remake("(a, b INT, c, UNIQUE (a))"), None),
        ] {
            let conn = Connection::open_in_memory().unwrap();
            let [before, after] = [create, &change].map(|sql| {
                conn.execute_batch(sql).unwrap();
                Schema::read(&conn).unwrap().tables.remove(0)
            });
            assert_eq!(after.columns_added_to(&before).map(<[_]>::len), added, "{change}");
        }
    }
}
