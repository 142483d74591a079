//! After random work through the layer and past it, each moment restores to what it was.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use rusqlite::types::Value;

use crate::hermes::home::Home;
use crate::state::api::{ConnectOptions, StateLayer};
use crate::state::db::Cancel;
use crate::state::history;
use crate::state::recovery::{self, Recovery, Source};
use crate::state::sqlite::quoted;

/// One table or index of each kind that the history tells apart.
const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT UNIQUE, source TEXT DEFAULT 'cli');
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, content, timestamp REAL);
    CREATE TABLE unkeyed (x);
    CREATE TABLE keyed (k PRIMARY KEY, v) WITHOUT ROWID;
    CREATE TABLE derived (x, doubled AS (2 * x), y);
    CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, x UNIQUE);
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
    CREATE VIRTUAL TABLE notes USING fts5(text);
    CREATE VIRTUAL TABLE copied USING fts5(content);
    CREATE VIEW chats AS SELECT m.id, content FROM messages m JOIN sessions s ON s.id = session_id
        WHERE source = 'cli';
    CREATE VIRTUAL TABLE words USING fts5(content, content = chats, content_rowid = id);
    CREATE TRIGGER added AFTER INSERT ON messages BEGIN
        INSERT INTO copied (rowid, content) VALUES (new.id, new.content); END;
    CREATE TRIGGER removed AFTER DELETE ON messages BEGIN DELETE FROM copied WHERE rowid = old.id; END;
    CREATE TRIGGER changed AFTER UPDATE OF content ON messages BEGIN
        UPDATE copied SET content = new.content WHERE rowid = new.id; END;
    CREATE TRIGGER indexed AFTER INSERT ON messages BEGIN
        INSERT INTO words (rowid, content) SELECT id, content FROM chats WHERE id = new.id;
        UPDATE messages SET timestamp = random() / 3.0 WHERE id = new.id; END;
    INSERT INTO sessions (id) VALUES ('0'), ('1'), ('2');";

const REINDEX: &str = "INSERT INTO words (words) VALUES ('rebuild')";

/// In each, `#` stands for a small number. One that fails changes nothing.
const STEPS: [&str; 26] = [
    "INSERT INTO messages (session_id, content) VALUES (# % 3 || '', 'word# ' || hex(randomblob(9)))",
    "INSERT INTO messages (session_id, content) SELECT session_id, content FROM messages LIMIT 9",
    "BEGIN; DELETE FROM messages WHERE id % 5 = #; REINDEX; COMMIT",
    "BEGIN; UPDATE messages SET content = 'other#' WHERE id % 5 = #; REINDEX; COMMIT",
    "BEGIN; UPDATE sessions SET source = iif(source = 'cli', 'cron', 'cli') WHERE id = '#'; REINDEX; COMMIT",
    "BEGIN; UPDATE sessions SET title = NULL; UPDATE sessions SET title = (id + #) % 3; COMMIT",
    "INSERT INTO unkeyed VALUES (#), (randomblob(#))",
    "DELETE FROM unkeyed WHERE rowid % 2 = # % 2",
    "UPDATE unkeyed SET rowid = rowid + 100 WHERE x = #",
    "REPLACE INTO keyed VALUES (#, random())",
    "DELETE FROM keyed WHERE k = #",
    "INSERT INTO derived (x, y) VALUES (#, 'y')",
    "INSERT OR IGNORE INTO counted (x) VALUES (#)",
    "BEGIN; INSERT INTO counted (x) VALUES (NULL); DELETE FROM counted WHERE x IS NULL; COMMIT",
    "REPLACE INTO boxes VALUES (#, 0, abs(random() % 99))",
    "INSERT INTO notes VALUES ('note#')",
    "ALTER TABLE messages ADD added# DEFAULT #",
    "BEGIN; ALTER TABLE sessions ADD more# TEXT; UPDATE sessions SET more# = id; COMMIT",
    "ALTER TABLE unkeyed ADD spare#; ALTER TABLE unkeyed RENAME spare# TO renamed#",
    "CREATE TABLE made# AS SELECT * FROM sessions",
    "DROP TABLE made#",
    "CREATE INDEX index# ON messages (session_id)",
    "PRAGMA user_version = #",
    "VACUUM",
    "restore",
    "new base",
];

type Dump = BTreeMap<String, Vec<String>>;

/// All that a reader can see, with what the search indexes find.
fn dump(path: &Path) -> Dump {
    let conn = rusqlite::Connection::open(path).unwrap();
    let tables = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow'
                  AND name <> 'sqlite_schema'";
    let tables = Vec::from_iter(
        conn.prepare(tables).unwrap().query_map([], |row| row.get::<_, String>(0)).unwrap(),
    );
    let searches = ["words", "copied", "notes"]
        .map(|index| format!("SELECT rowid FROM {index}('word* OR other* OR note*')"));
    let others =
        ["SELECT name, sql FROM sqlite_master", "PRAGMA user_version", "PRAGMA integrity_check"];
    let tables = tables.into_iter().map(|name| format!("SELECT * FROM {}", quoted(&name.unwrap())));
    let queries = tables.chain(searches).chain(others.map(Into::into));
    let rows_of = |sql: String| {
        let mut query = conn.prepare(&sql).unwrap();
        let columns = query.column_count();
        let text = |row: &rusqlite::Row| {
            Ok(format!(
                "{:?}",
                Vec::from_iter((0..columns).map(|at| row.get_unwrap::<_, Value>(at)))
            ))
        };
        let mut rows = Vec::from_iter(query.query_map([], text).unwrap().map(Result::unwrap));
        rows.sort();
        (sql.clone(), rows)
    };
    queries.map(rows_of).collect()
}

fn assert_holds(path: &Path, expected: &Dump, how: &str) {
    let found = dump(path);
    assert!(found.keys().eq(expected.keys()), "{how}: {:?}", found.keys());
    for (query, rows) in expected {
        let only_in = |one: &[String], other: &[String]| {
            Vec::from_iter(one.iter().filter(|it| !other.contains(it)).cloned())
        };
        let (missing, extra) = (only_in(rows, &found[query]), only_in(&found[query], rows));
        assert!(found[query] == *rows, "{how}: {query} lacks {missing:?} and has {extra:?}");
    }
}

fn restore(recovery: &Recovery, moment: history::Moment) {
    let done = recovery::restore(recovery, Source::Moment(moment), &Cancel::default(), &|_| {});
    assert!(done.unwrap().undo_at.is_some());
}

proptest! {
    #![proptest_config(crate::testing::seeded::cases(8))]

    #[test]
    fn each_moment_restores_exactly(
        steps in prop::collection::vec((0..STEPS.len(), 0..5usize, any::<bool>(), any::<bool>()), 30..50),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (mut layer, home) = (StateLayer::open(folder.path()).unwrap(), Home::at(folder.path()));
        layer.keep_history().unwrap();
        let handle = layer.handle();
        let (recovery, client) = (handle.recovery(), handle.connect(ConnectOptions::default()).wait().unwrap());
        client.script(SCHEMA).wait().unwrap();
        let record = || {
            let coverage = recovery::coverage(recovery, true).unwrap();
            assert!(coverage.complete && coverage.gaps.is_empty(), "{coverage:?}");
            let past = recovery.history.past(&Cancel::default()).unwrap();
            (past.timeline.moments().next_back().unwrap(), dump(&home.state_db()))
        };
        let mut moments = vec![record()];
        for (step, number, is_outside, is_recorded) in steps {
            let sql = STEPS[step].replace('#', &number.to_string()).replace("REINDEX", REINDEX);
            match STEPS[step] {
                "restore" => restore(recovery, moments[number % moments.len()].0),
                "new base" => {
                    let _turn = (record(), recovery.catch_up.turn());
                    let mut view = history::View::open(&recovery.history).unwrap();
                    view.begin_comparison(true).unwrap();
                    history::compaction::add_base(&recovery.history, &view.conn, view.moment, 0).unwrap();
                }
                _ if is_outside => _ = rusqlite::Connection::open(home.state_db()).unwrap().execute_batch(&sql),
                _ => _ = client.script(sql).wait().or_else(|_| client.script("ROLLBACK").wait()),
            }
            moments.extend(is_recorded.then(record));
        }
        for (moment, then) in moments.iter().rev() {
            let exported = history::export(&home, Some(moment.at), &|_| {}).unwrap();
            assert_holds(&exported.file, then, "rebuilt");
            restore(recovery, *moment);
            assert_holds(&home.state_db(), then, "restored");
        }
        prop_assert!(recovery::snapshots(&home).is_empty());
    }
}
