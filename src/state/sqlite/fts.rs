//! FTS5 full-text indexes: finding them, and merging their segments.

use rusqlite::Connection;

use super::tables::Stored;
use super::{classify, quoted};
use crate::state::error::Result;

/// An FTS5 table of the main database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FtsIndex(String);

impl FtsIndex {
    /// Every FTS5 table of the main database.
    pub fn all(conn: &Connection) -> Result<Vec<Self>> {
        // SQLite does not name a table's module, but only FTS5 claims a `_data` table.
        let mut query = conn.prepare_cached(
            "WITH list AS MATERIALIZED (SELECT * FROM pragma_table_list WHERE schema = 'main')
             SELECT name FROM main.sqlite_master WHERE type = 'table'
             AND name IN (SELECT name FROM list WHERE type = 'virtual')
             AND name || '_data' IN (SELECT name FROM list WHERE type = 'shadow') ORDER BY rowid",
        )?;
        Ok(query.query_map([], |row| row.get(0).map(Self))?.collect::<Result<_, _>>()?)
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether a trigger or other definition mentions this index.
    pub fn is_named_in(&self, sql: &str) -> bool {
        classify::names(sql, &self.0)
    }

    /// Whether this defines one of the tables in which FTS5 keeps an index, and makes by itself.
    pub fn defines_a_part(sql: &str) -> bool {
        let has_the_shape = || -> Result<bool> {
            let scratch = Connection::open_in_memory()?;
            scratch.execute(sql, [])?;
            Ok(Stored::all(&scratch)?.first().is_some_and(Stored::has_the_shape_of_a_part))
        };
        // FTS5 quotes the name like this. The index itself may be lost, so it cannot be asked.
        sql.starts_with("CREATE TABLE '") && has_the_shape().unwrap_or(false)
    }

    /// Looks the name up in the schema; `None` if it is anything but an FTS5 table.
    pub fn find(conn: &Connection, name: &str) -> Result<Option<Self>> {
        Ok(Self::all(conn)?.into_iter().find(|index| index.0.eq_ignore_ascii_case(name)))
    }

    /// The statement that makes the index anew from the rows that it covers.
    pub fn rebuild_command(&self) -> String {
        let name = quoted(&self.0);
        format!("INSERT INTO main.{name}({name}) VALUES('rebuild')")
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
