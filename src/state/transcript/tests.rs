//! Transcripts from real database files.

mod content;
mod history;
mod publish;
mod schema;

use rusqlite::{Connection, ToSql};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const SUMMARY: &str = "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns were compacted.";

/// A database with the columns and indexes of Hermes 0.22 that matter here, and a session `s`.
struct Db {
    conn: Connection,
    folder: TempDir,
}

impl Db {
    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let db = Self { conn: Connection::open(folder.path().join("state.db")).unwrap(), folder };
        db.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
        db
    }

    fn new() -> Self {
        let db = Self::empty();
        db.run(
            "CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, model_config TEXT,
                 parent_session_id TEXT, cwd TEXT);
             CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT,
                 role TEXT, content TEXT, tool_call_id TEXT, tool_calls TEXT, tool_name TEXT,
                 timestamp REAL DEFAULT 1, observed INTEGER DEFAULT 0,
                 active INTEGER DEFAULT 1, compacted INTEGER DEFAULT 0,
                 display_kind TEXT, message_uid TEXT);
             CREATE INDEX by_session ON messages (session_id, timestamp);
             CREATE INDEX by_session_active ON messages (session_id, active, timestamp);
             INSERT INTO sessions (id, source, cwd) VALUES ('s', 'cli', '/work');",
        );
        db
    }

    fn reader(&self) -> Connection {
        Connection::open(self.folder.path().join("state.db")).unwrap()
    }

    fn run(&self, sql: &str) {
        self.conn.execute_batch(sql).unwrap();
    }

    fn insert(&self, role: &str, content: impl ToSql, calls: Option<&str>, answers: &str) -> i64 {
        let sql = "INSERT INTO messages (session_id, role, content, tool_calls, tool_call_id)
                   VALUES ('s', ?1, ?2, ?3, nullif(?4, ''))";
        self.conn.execute(sql, (role, content, calls, answers)).unwrap();
        self.conn.last_insert_rowid()
    }

    fn say(&self, role: &str, content: impl ToSql) -> i64 {
        self.insert(role, content, None, "")
    }

    fn call(&self, id: &str, name: &str, arguments: Value) -> i64 {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let calls = json!([{"id": id, "type": "function", "function": function}]);
        self.insert("assistant", None::<&str>, Some(&calls.to_string()), "")
    }

    fn answer(&self, id: &str, result: impl ToString) -> i64 {
        self.insert("tool", result.to_string(), None, id)
    }

    fn compact(&self) {
        self.run("UPDATE messages SET active = 0, compacted = 1 WHERE active = 1");
    }

    /// Compacts as Hermes 0.22 does, which carries the rows from `id` on past the summary.
    fn compact_up_to(&self, id: i64) {
        self.run("UPDATE messages SET message_uid = id WHERE message_uid IS NULL");
        self.run(&format!("UPDATE messages SET active = 0, compacted = id < {id} WHERE active"));
        let summary = self.say("user", SUMMARY);
        let columns = "session_id, role, content, tool_calls, tool_call_id, message_uid";
        self.run(&format!(
            "INSERT INTO messages ({columns})
             SELECT {columns} FROM messages WHERE id >= {id} AND id < {summary}"
        ));
    }

    fn rewind_to(&self, id: i64) {
        self.run(&format!("UPDATE messages SET active = 0 WHERE id >= {id}"));
    }

    fn lines_as_of(&self, as_of: Option<i64>) -> Vec<Value> {
        let transcript = build(&self.conn, "s", as_of).unwrap();
        transcript.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn lines(&self) -> Vec<Value> {
        self.lines_as_of(None)
    }

    fn contents_as_of(&self, as_of: Option<i64>) -> Vec<Value> {
        self.lines_as_of(as_of).iter().map(|line| line["message"]["content"].clone()).collect()
    }

    fn contents(&self) -> Vec<Value> {
        self.contents_as_of(None)
    }
}

#[test]
fn a_turn_has_the_shape_that_claude_code_writes() {
    let db = Db::new();
    db.say("system", "You are Hermes.");
    db.say("user", "Land PR 12.");
    db.call("c1", "terminal", json!({"command": "gh pr checks 12"}));
    db.run("UPDATE messages SET content = 'Checking.' WHERE role = 'assistant'");
    db.answer("c1", json!({"output": "1 failing", "exit_code": 1, "error": null}));
    let expected = r#"{"type":"user","message":{"role":"user","content":"Land PR 12."}}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"Checking."},{"type":"tool_use","id":"c1","name":"Bash","input":{"command":"gh pr checks 12"}}]}}
{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"1 failing","is_error":true}]}}
"#;
    assert_eq!(build(&db.conn, "s", None).unwrap(), expected);
    assert_eq!(build(&db.conn, "s", None).unwrap(), expected);
}

#[test]
fn only_active_rows_appear_and_in_id_order() {
    let db = Db::new();
    db.say("user", "compacted");
    db.compact();
    db.say("user", "first");
    db.say("user", "second");
    db.rewind_to(db.say("user", "rewound"));
    db.say("user", "third");
    db.run("UPDATE messages SET timestamp = -id");
    db.run("UPDATE messages SET active = NULL WHERE content = 'second'");
    db.run("INSERT INTO messages (session_id, role, content) VALUES ('other', 'user', 'no')");
    assert_eq!(db.contents(), ["first", "second", "third"]);
}

#[test]
fn an_unknown_session_is_not_an_empty_one() {
    let db = Db::new();
    assert_eq!(build(&db.conn, "s", None).unwrap(), "");
    for session in ["t", "", "s' OR '1'='1", "s\0"] {
        let error = build(&db.conn, session, None).unwrap_err();
        assert!(matches!(error, TranscriptError::UnknownSession(_)), "{error}");
    }
}

#[test]
fn a_transcript_comes_from_one_snapshot() {
    const ROWS: usize = 20;
    let db = Db::new();
    let replace_all = |generation: usize| {
        db.run("BEGIN; DELETE FROM messages");
        for _ in 0..ROWS {
            db.say("user", generation.to_string());
        }
        db.run("COMMIT");
    };
    replace_all(0);
    let conn = db.reader();
    let reader = std::thread::spawn(move || {
        for _ in 0..200 {
            let transcript = build(&conn, "s", None).unwrap();
            let first = transcript.split_inclusive('\n').next().unwrap();
            assert_eq!(transcript, first.repeat(ROWS));
        }
    });
    (1..).take_while(|_| !reader.is_finished()).for_each(replace_all);
    reader.join().unwrap();
}

#[test]
fn other_sessions_cost_nothing() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    let mut db = Db::new();
    db.say("user", "mine");
    let steps = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&steps);
    let count = move || counter.fetch_add(1, Ordering::Relaxed) == usize::MAX;
    db.conn.progress_handler(1, Some(count)).unwrap();
    let cost = || {
        db.lines();
        steps.store(0, Ordering::Relaxed);
        db.lines();
        steps.load(Ordering::Relaxed)
    };
    let alone = cost();
    db.run(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
         INSERT INTO messages (session_id, role) SELECT 'other', 'user' FROM n",
    );
    assert!(cost() < 2 * alone);
}
