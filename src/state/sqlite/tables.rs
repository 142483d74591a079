//! The tables of a database, by what a change to each means for the history.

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
    /// WITHOUT ROWID, or with generated columns. Hermes has none.
    Unusual,
    /// SQLite's own, such as `sqlite_sequence`.
    Internal,
}

#[derive(Default)]
pub struct Tables(Vec<(String, TableKind)>);

impl Tables {
    /// The tables of the main database that hold data, so not the virtual ones.
    pub fn read(conn: &Connection) -> Result<Self> {
        let indexes = FtsIndex::all(conn)?;
        let mut query = conn.prepare_cached(
            "SELECT name, upper(sql) FROM main.sqlite_master WHERE type = 'table' AND rootpage > 0",
        )?;
        let tables = query.query_map([], |row| {
            let (name, sql): (String, String) = row.try_into()?;
            let part = name.rsplit_once('_').and_then(|(start, part)| {
                indexes.iter().any(|index| index.name() == start).then_some(part)
            });
            let options = sql.rsplit(')').next().unwrap_or_default();
            let kind = match part {
                Some("docsize") => TableKind::IndexDocuments,
                Some("data" | "idx" | "content" | "config") => TableKind::Index,
                _ if name.starts_with("sqlite_") => TableKind::Internal,
                _ if options.contains("WITHOUT") || sql.contains(" AS (") => TableKind::Unusual,
                _ => TableKind::Rows,
            };
            Ok((name, kind))
        })?;
        Ok(Self(tables.collect::<Result<_, _>>()?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, TableKind)> {
        self.0.iter().map(|(name, kind)| (name.as_str(), *kind))
    }

    pub fn find(&self, name: &[u8]) -> Option<(&str, TableKind)> {
        self.iter().find(|(known, _)| known.as_bytes() == name)
    }
}
