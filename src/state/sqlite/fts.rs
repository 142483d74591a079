//! FTS5 full-text indexes: finding them, and merging their segments.

use rusqlite::Connection;

use super::quoted;
use crate::state::error::Result;

/// An FTS5 table of the main database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FtsIndex(String);

impl FtsIndex {
    /// Every FTS5 table of the main database.
    pub fn all(conn: &Connection) -> Result<Vec<Self>> {
        let mut query = conn.prepare_cached(
            "SELECT name FROM main.sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%USING fts5%'",
        )?;
        Ok(query.query_map([], |row| row.get(0).map(Self))?.collect::<Result<_, _>>()?)
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether a trigger or other definition mentions this index.
    pub fn is_named_in(&self, sql: &str) -> bool {
        let mut words = sql.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| self.0.eq_ignore_ascii_case(word))
    }

    /// Whether this defines one of the tables in which FTS5 keeps an index, and makes by itself.
    pub fn defines_a_part(sql: &str) -> bool {
        let name = sql.strip_prefix("CREATE TABLE '").and_then(|rest| rest.split_once("'("));
        let part = name.and_then(|(name, _)| name.rsplit_once('_'));
        matches!(part, Some((_, "data" | "idx" | "content" | "docsize" | "config")))
    }

    /// Looks the name up in the schema; `None` if it is anything but an FTS5 table.
    pub fn find(conn: &Connection, name: &str) -> Result<Option<Self>> {
        Ok(Self::all(conn)?.into_iter().find(|index| index.0.eq_ignore_ascii_case(name)))
    }

    /// Runs FTS5's `merge` command, and returns whether it found anything to do.
    ///
    /// It writes about `pages` pages. A negative number starts a merge of all segments into one.
    pub fn merge(&self, conn: &Connection, pages: i64) -> Result<bool> {
        let (name, before) = (quoted(&self.0), conn.total_changes());
        conn.prepare_cached(&format!("INSERT INTO main.{name}({name}, rank) VALUES('merge', ?)"))?
            .execute([pages])?;
        // The FTS5 manual's test: a merge that found nothing to do changes fewer than two rows.
        Ok(conn.total_changes() - before >= 2)
    }
}
