//! Whether a full-text index has the rows that it should.
//!
//! `PRAGMA integrity_check` compares an index with its text only if the index keeps a copy. From
//! 0.20 Hermes's do not, so an empty one passes. FTS5's own `integrity-check` command does compare,
//! but it needs the write lock, and takes an index that Hermes is still filling for a corrupt one.

use std::fmt;

use rusqlite::Connection;

use super::{FtsIndex, TableKind, Tables, classify, quoted};
use crate::hermes::schema::conversation::SESSIONS;
use crate::hermes::schema::search;
use crate::state::error::Result;

/// Rows that a search does not find.
#[derive(Debug)]
pub struct IndexGap {
    pub index: FtsIndex,
    missing: i64,
    expected: i64,
}

impl fmt::Display for IndexGap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { index, missing, expected } = self;
        write!(out, "{missing} of {expected} {} {}", Self::WORDS, index.name())
    }
}

impl IndexGap {
    /// What tells a gap from other faults, once it is text.
    pub const WORDS: &str = "rows are missing from the FTS5 index";

    /// The gaps of all indexes.
    pub fn all(conn: &Connection) -> Result<Vec<Self>> {
        // One snapshot, since Hermes changes an index and its marks together.
        conn.execute_batch("SAVEPOINT gaps")?;
        let gaps = Self::read(conn);
        let released = conn.execute_batch("RELEASE gaps");
        gaps.and_then(|gaps| Ok(released.map(|()| gaps)?))
    }

    fn read(conn: &Connection) -> Result<Vec<Self>> {
        let triggers: Vec<String> = conn
            .prepare("SELECT sql FROM main.sqlite_master WHERE type = 'trigger'")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let (tables, mut gaps) = (Tables::read(conn)?, Vec::new());
        for index in FtsIndex::all(conn)? {
            let own: Vec<_> = triggers.iter().filter(|sql| index.is_named_in(sql)).collect();
            let documents = format!("{}_docsize", index.name());
            let kind = tables.find(documents.as_bytes()).map(|(_, kind)| kind);
            // Hermes drops the triggers of an index that it has given up on, and searches without.
            if own.is_empty() || kind != Some(TableKind::IndexDocuments) {
                continue;
            }
            // A scan of the index's table gives the rows of the table or view that it is made from.
            let sql = format!(
                "SELECT count(*) FILTER (WHERE rowid NOT IN (SELECT id FROM main.{})), count(*)
                 FROM main.{} WHERE ?1 IS NULL OR rowid > ?1",
                quoted(&documents),
                quoted(index.name()),
            );
            let waiting = search::awaiting_backfill(conn, index.name())?.map(|ids| *ids.end());
            let (missing, expected) = conn.query_row(&sql, [waiting], |row| row.try_into())?;
            // An index that leaves out some kinds of session does not follow one whose kind changes.
            let drifts = own.iter().any(|sql| classify::names(sql, SESSIONS));
            if missing > if drifts { expected / 2 } else { 0 } {
                gaps.push(Self { index, missing, expected });
            }
        }
        Ok(gaps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shapes of Hermes 0.22: indexes without a copy of the text, made from views.
    const DATABASE: &str = "
        CREATE TABLE state_meta (key PRIMARY KEY, value);
        CREATE TABLE sessions (id PRIMARY KEY, source);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, content);
        CREATE VIEW some AS SELECT m.* FROM messages m JOIN sessions s ON s.id = session_id
            WHERE source <> 'cron';
        CREATE VIRTUAL TABLE words USING fts5(content, content = messages, content_rowid = id);
        CREATE VIRTUAL TABLE grams USING fts5(content, content = some, content_rowid = id);
        CREATE TRIGGER to_words AFTER INSERT ON messages
            BEGIN INSERT INTO words (rowid, content) VALUES (new.id, new.content); END;
        CREATE TRIGGER to_grams AFTER INSERT ON messages
            WHEN (SELECT source <> 'cron' FROM sessions WHERE id = new.session_id)
            BEGIN INSERT INTO grams (rowid, content) VALUES (new.id, new.content); END;
        INSERT INTO sessions VALUES ('chat', 'cli'), ('job', 'cron');
        INSERT INTO messages VALUES (1, 'chat', 'a'), (2, 'job', 'b'), (3, 'chat', NULL);";
    const EMPTY: &str = "INSERT INTO words (words) VALUES ('delete-all');";

    #[test]
    fn missing_rows_are_found_unless_hermes_left_them_out() {
        let mark = |key, end| format!("{EMPTY} INSERT INTO state_meta VALUES ('{key}', '{end}')");
        for (change, expected) in [
            (String::new(), None),
            (EMPTY.into(), Some(("words", 3, 3))),
            (format!("{EMPTY} INSERT INTO messages VALUES (4, 'job', 'd')"), Some(("words", 3, 4))),
            (
                "INSERT INTO words (words, rowid, content) VALUES ('delete', 1, 'a')".into(),
                Some(("words", 1, 3)),
            ),
            ("INSERT INTO grams (grams) VALUES ('delete-all')".into(), Some(("grams", 2, 2))),
            ("UPDATE sessions SET source = 'cli'".into(), None),
            ("UPDATE sessions SET source = 'cron'".into(), None),
            (format!("{EMPTY} DROP TRIGGER to_words"), None),
            (mark("fts_rebuild_high_water", 3), None),
            (mark("fts_rebuild_high_water", 2), Some(("words", 1, 1))),
            (mark("fts_cjk_rebuild_high_water", 3), Some(("words", 3, 3))),
        ] {
            let conn = Connection::open_in_memory().unwrap();
            conn.execute_batch(&format!("{DATABASE} {change}")).unwrap();
            let gaps = IndexGap::all(&conn).unwrap();
            let found = gaps.iter().map(|gap| (gap.index.name(), gap.missing, gap.expected));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{change}");
            gaps.iter().for_each(|gap| conn.execute_batch(&gap.index.rebuild_command()).unwrap());
            assert!(IndexGap::all(&conn).unwrap().is_empty(), "{change}");
        }
    }
}
