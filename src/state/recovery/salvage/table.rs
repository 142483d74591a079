//! One table of the new database: which records fit it, and which rowids it should have.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::btree::Tree;
use super::source::Source;
use crate::hermes::schema::{MESSAGES, salvage};
use crate::state::error::Result;
use crate::state::sqlite::quoted;

/// A record's values, each with the index of its column.
pub type Row<'a> = Vec<(usize, ValueRef<'a>)>;

struct Column {
    name: String,
    /// In upper case.
    declared_type: String,
    is_required: bool,
    has_default: bool,
    /// An INTEGER PRIMARY KEY, which a record holds as NULL.
    is_rowid: bool,
}

impl Column {
    fn takes(&self, value: &ValueRef) -> bool {
        match (value, self.declared_type.as_str()) {
            (ValueRef::Null, _) => self.is_rowid || !self.is_required,
            _ if self.is_rowid => false,
            (ValueRef::Text(_) | ValueRef::Blob(_), kind) => !matches!(kind, "INTEGER" | "REAL"),
            (_, kind) => kind != "TEXT",
        }
    }
}

pub struct Table {
    pub name: String,
    columns: Vec<Column>,
    /// Empty, and all one gap, if the table's definition is lost.
    pub tree: Tree,
    has_definition: bool,
    /// The rowids that an undamaged index lists, each with its session if the index tells that.
    pub indexed: Option<HashMap<i64, Option<String>>>,
}

impl Table {
    /// `conn` has the table with its indexes, and no rows yet.
    pub fn new(conn: &Connection, source: &mut Source, name: &str) -> Result<Self> {
        let sql = r#"
            SELECT name, upper(type), "notnull" OR pk, dflt_value IS NOT NULL,
                   pk AND upper(type) = 'INTEGER' AND sum(pk) OVER () = 1
            FROM pragma_table_info(?) ORDER BY cid"#;
        let column = |row: &rusqlite::Row| {
            let (name, declared_type, is_required, has_default, is_rowid) = row.try_into()?;
            Ok(Column { name, declared_type, is_required, has_default, is_rowid })
        };
        let columns = conn.prepare(sql)?.query_map([name], column)?.collect::<Result<_, _>>()?;
        let root = source.root_of(name);
        let tree = source.claim(root.unwrap_or(0));
        let indexed = read_an_index(conn, source, name)?;
        Ok(Self { name: name.into(), columns, tree, has_definition: root.is_some(), indexed })
    }

    /// A record from the table's own tree.
    pub fn own_row<'a>(&self, values: &[ValueRef<'a>]) -> Option<Row<'a>> {
        (values.len() <= self.columns.len()).then(|| values.iter().copied().enumerate().collect())
    }

    /// A record from a stray, if its types are those of this table's rows.
    pub fn stray_row<'a>(&self, values: &[ValueRef<'a>]) -> Option<Row<'a>> {
        let candidates = match self.has_definition {
            true => Vec::from_iter(self.own_row(values)),
            false if self.name == MESSAGES => salvage::message_layouts(values)
                .into_iter()
                .filter_map(|named| {
                    named.into_iter().map(|(name, value)| Some((self.find(name)?, value))).collect()
                })
                .collect(),
            false => Vec::new(),
        };
        candidates.into_iter().find(|row| self.fits(row))
    }

    fn fits(&self, row: &Row) -> bool {
        self.columns.iter().enumerate().all(|(index, column)| {
            match row.iter().find(|(at, _)| *at == index) {
                Some((_, value)) => column.takes(value),
                None => column.has_default || column.takes(&ValueRef::Null),
            }
        })
    }

    pub fn find(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|it| it.name == column)
    }

    /// The rowids that a stray may supply without an index that lists them. An index may be
    /// older than its table, so it does not speak against rowids above its own.
    pub fn open_gaps(&self) -> Vec<RangeInclusive<i64>> {
        let last = self.indexed.as_ref().and_then(|rowids| rowids.keys().max());
        let from = last.map_or(i64::MIN, |last| last.saturating_add(1));
        self.tree.gaps.iter().map(|gap| from.max(*gap.start())..=*gap.end()).collect()
    }

    /// False if the row breaks a constraint, or is there already.
    pub fn insert(&self, conn: &Connection, rowid: i64, row: &Row) -> Result<bool> {
        let stored = row.iter().filter(|(index, _)| !self.columns[*index].is_rowid);
        let (names, mut values): (Vec<_>, Vec<_>) = stored
            .map(|(index, value)| (quoted(&self.columns[*index].name) + ", ", *value))
            .unzip();
        values.push(ValueRef::Integer(rowid));
        let (marks, names, table) = ("?, ".repeat(names.len()), names.concat(), quoted(&self.name));
        let sql = format!("INSERT OR IGNORE INTO {table} ({names}_rowid_) VALUES ({marks}?)");
        Ok(conn.prepare_cached(&sql)?.execute(params_from_iter(values))? > 0)
    }
}

/// The entries of the first index of `table` that covers all rows and is undamaged.
fn read_an_index(
    conn: &Connection,
    source: &Source,
    table: &str,
) -> Result<Option<HashMap<i64, Option<String>>>> {
    let sql = "SELECT list.name, info.name IS ?2
               FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS info
               WHERE NOT partial AND seqno = 0";
    let indexes: Vec<(String, bool)> = conn
        .prepare(sql)?
        .query_map([table, salvage::SESSION_OF_MESSAGE], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    Ok(indexes.into_iter().find_map(|(name, starts_with_session)| {
        let (tree, mut rowids) = (Tree::of_index(source.pages, source.root_of(&name)?), Vec::new());
        let unread = source.scan(&tree.nodes, |_, values| {
            let session = values[0].as_str().ok().filter(|_| starts_with_session).map(Into::into);
            rowids.push(values[values.len() - 1].as_i64().ok().map(|rowid| (rowid, session)));
        });
        rowids.into_iter().collect::<Option<_>>().filter(|_| tree.gaps.is_empty() && unread == 0)
    }))
}
