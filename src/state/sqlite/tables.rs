//! The tables of a database, by what a change to each means for the history.

use std::collections::HashMap;

use rusqlite::Connection;

use super::FtsIndex;
use crate::state::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// An ordinary table, whose changes can be logged and applied again by rowid.
    Rows,
    /// Part of a full-text index, which triggers keep current.
    Index,
    /// The part of an index that changes with its documents, but not when it is merged.
    IndexDocuments,
    /// WITHOUT ROWID, with generated columns, or with one called `_rowid_`. Hermes has none.
    Unusual,
    /// SQLite's own, such as `sqlite_sequence`.
    Internal,
}

#[derive(Default)]
pub struct Tables(Vec<(String, TableKind)>);

impl Tables {
    /// The tables of the main database that hold data, so not the virtual ones.
    pub fn read(conn: &Connection) -> Result<Self> {
        let (indexes, mut tables) = (FtsIndex::all(conn)?, Vec::new());
        for table in Stored::all(conn)? {
            let kind = match table.part_of(&indexes) {
                Some("docsize") => TableKind::IndexDocuments,
                Some(_) => TableKind::Index,
                None if table.name.starts_with("sqlite_") => TableKind::Internal,
                None if table.is_unusual => TableKind::Unusual,
                None => TableKind::Rows,
            };
            tables.push((table.name, kind));
        }
        Ok(Self(tables))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, TableKind)> {
        self.0.iter().map(|(name, kind)| (name.as_str(), *kind))
    }

    pub fn find(&self, name: &[u8]) -> Option<(&str, TableKind)> {
        self.iter().find(|(known, _)| known.as_bytes() == name)
    }
}

/// For each table that holds data, whether it does so for a virtual table of any kind.
pub(super) fn shadow_tables(conn: &Connection) -> Result<HashMap<String, bool>> {
    let indexes = FtsIndex::all(conn)?;
    let is_shadow = |table: &Stored| match table.suffix_after(&indexes) {
        Some(_) => table.part_of(&indexes).is_some(),
        None => table.is_shadow,
    };
    Ok(Stored::all(conn)?.iter().map(|table| (table.name.clone(), is_shadow(table))).collect())
}

/// A table that holds data, as SQLite describes it.
pub(super) struct Stored {
    pub name: String,
    pub first_columns: (String, String),
    /// Whether a virtual table claims a table of this name.
    is_shadow: bool,
    is_unusual: bool,
}

impl Stored {
    /// In the order of their making.
    pub fn all(conn: &Connection) -> Result<Vec<Self>> {
        let mut query = conn.prepare_cached(
            "WITH list AS MATERIALIZED (SELECT * FROM pragma_table_list WHERE schema = 'main'),
             stored AS MATERIALIZED (
                 SELECT list.*, master.rowid AS place FROM list JOIN main.sqlite_master AS master
                 ON master.name = list.name AND master.type = 'table' AND list.type <> 'virtual')
             SELECT stored.name, stored.type = 'shadow',
                    wr OR max(hidden OR lower(field.name) = '_rowid_'),
                    max(iif(cid = 0, field.name, '')), max(iif(cid = 1, field.name, ''))
             FROM stored, pragma_table_xinfo(stored.name, 'main') AS field
             GROUP BY place ORDER BY place",
        )?;
        let tables = query.query_map([], |row| {
            let (name, is_shadow, is_unusual, first, second) = row.try_into()?;
            Ok(Self { name, first_columns: (first, second), is_shadow, is_unusual })
        })?;
        Ok(tables.collect::<Result<_, _>>()?)
    }

    fn suffix_after(&self, indexes: &[FtsIndex]) -> Option<&str> {
        let (index, suffix) = self.name.rsplit_once('_')?;
        indexes.iter().any(|known| known.name() == index).then_some(suffix)
    }

    /// Which part of one of these indexes it is. SQLite goes by the name alone, and so would also
    /// claim a user's `notes_content` from which the index `notes` is made.
    fn part_of(&self, indexes: &[FtsIndex]) -> Option<&str> {
        self.suffix_after(indexes).filter(|_| self.is_shadow && self.has_the_shape_of_a_part())
    }

    /// Whether its columns are those that FTS5 gives a table with such a name.
    pub fn has_the_shape_of_a_part(&self) -> bool {
        let (first, second) = &self.first_columns;
        match (self.name.rsplit('_').next().unwrap_or_default(), &**first, &**second) {
            ("data", "id", "block") | ("idx", "segid", "term") => true,
            ("docsize", "id", "sz") | ("config", "k", "v") => true,
            ("content", "id", column) => {
                column.strip_prefix('c').is_some_and(|number| number.parse::<u16>().is_ok())
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TableKind::{Index, IndexDocuments, Internal, Rows, Unusual};
    use super::*;

    #[test]
    fn neither_the_wording_nor_the_name_decides_a_kind() {
        let conn = Connection::open_in_memory().unwrap();
        let schema = r#"
            CREATE TABLE commented (x /* known as (x) */, y DEFAULT ' as (', CHECK (CAST(x AS INT)));
            CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT);
            CREATE TABLE generated (x, y AS(x + 1));
            CREATE TABLE keyed (x PRIMARY KEY) WITHOUT /* ) */ ROWID;
            CREATE TABLE hiding (_ROWID_);
            CREATE TABLE user_data (id, block);
            CREATE TABLE notes_content (id INTEGER PRIMARY KEY, text);
            CREATE VIRTUAL TABLE notes USING  "FTS5" (text, content = notes_content);
            CREATE VIRTUAL TABLE own USING fts5(text);
            CREATE VIRTUAL TABLE terms USING fts5vocab(own, row);
            CREATE VIRTUAL TABLE boxes /* not USING fts5 */ USING rtree(id, a, b);
            CREATE VIEW broken AS SELECT * FROM nowhere"#;
        conn.execute_batch(schema).unwrap();
        let (tables, shadows) = (Tables::read(&conn).unwrap(), shadow_tables(&conn).unwrap());
        for (name, kind, is_shadow) in [
            ("commented", Rows, false),
            ("sqlite_sequence", Internal, false),
            ("generated", Unusual, false),
            ("keyed", Unusual, false),
            ("hiding", Unusual, false),
            ("user_data", Rows, false),
            ("notes_content", Rows, false),
            ("notes_data", Index, true),
            ("notes_idx", Index, true),
            ("notes_config", Index, true),
            ("notes_docsize", IndexDocuments, true),
            ("own_content", Index, true),
            ("boxes_node", Rows, true),
        ] {
            assert_eq!(tables.find(name.as_bytes()), Some((name, kind)));
            assert_eq!(shadows[name], is_shadow, "{name}");
        }
        assert_eq!(tables.find(b"notes"), None);
        let indexes = FtsIndex::all(&conn).unwrap();
        assert_eq!(Vec::from_iter(indexes.iter().map(FtsIndex::name)), ["notes", "own"]);

        let definition = |name| -> String {
            let sql = "SELECT sql FROM sqlite_master WHERE name = ?";
            conn.query_row(sql, [name], |row| row.get(0)).unwrap()
        };
        for (name, kind) in tables.iter() {
            let is_part = matches!(kind, Index | IndexDocuments);
            assert_eq!(FtsIndex::defines_a_part(&definition(name)), is_part, "{name}");
        }
        assert!(!FtsIndex::defines_a_part("CREATE TABLE 'my_data'(id, value)"));
    }
}
