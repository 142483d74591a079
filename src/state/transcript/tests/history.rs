//! Past calls, and transcripts as they once stood.

use super::*;

fn commands(db: &Db, session: Option<&str>, limit: usize) -> Vec<Value> {
    let calls = past_calls(&db.conn, session, limit).unwrap();
    calls.into_iter().map(|call| call.arguments["command"].clone()).collect()
}

fn shell(db: &Db, id: &str, command: &str) -> i64 {
    db.call(id, "terminal", json!({"command": command}))
}

#[test]
fn the_newest_calls_come_oldest_first() {
    let db = Db::new();
    let first = shell(&db, "c", "a");
    let pair = r#"[{"name": "terminal", "arguments": {"command": "b"}},
                   {"name": "terminal", "arguments": {"command": "c"}}]"#;
    db.insert("assistant", "", Some(pair), "");
    shell(&db, "c", "a");
    assert_eq!(commands(&db, None, 9), ["a", "b", "c", "a"]);
    assert_eq!(commands(&db, Some("s"), 2), ["c", "a"]);
    let expected = PastCall {
        session: "s".into(),
        message_id: first,
        call_id: "c".into(),
        name: "terminal".into(),
        arguments: json!({"command": "a"}),
        at: 1.0,
        cwd: Some("/work".into()),
    };
    assert_eq!(past_calls(&db.conn, None, 9).unwrap()[0], expected);
    let unknown = past_calls(&db.conn, Some("t"), 9);
    assert!(matches!(unknown, Err(TranscriptError::UnknownSession(_))));
}

#[test]
fn copies_from_compaction_in_place_are_left_out() {
    let db = Db::new();
    shell(&db, "c1", "long command");
    shell(&db, "c2", "b");
    db.compact();
    shell(&db, "c1", "long...[truncated]");
    shell(&db, "c2", "b");
    shell(&db, "c2", "the id again");
    assert_eq!(commands(&db, None, 9), ["long command", "b", "the id again"]);
    assert_eq!(commands(&db, None, 2), ["b", "the id again"]);
}

#[test]
fn a_row_that_compaction_carried_forward_counts_once_and_was_not_rewound() {
    let db = Db::new();
    shell(&db, "c1", "a");
    let carried = shell(&db, "c2", "b");
    let last = db.say("user", "go on");
    let before = db.lines();
    db.compact_up_to(carried);
    shell(&db, "c2", "b");
    assert_eq!(commands(&db, None, 9), ["a", "b", "b"]);

    // Compacting a single exchange carries forward the rows before it too.
    db.run(&format!("UPDATE messages SET compacted = 1, message_uid = NULL WHERE id = {last}"));
    assert_eq!(db.lines_as_of(Some(last)), before);
}

#[test]
fn copies_in_a_continuation_are_left_out() {
    let db = Db::new();
    shell(&db, "c1", "a");
    db.run("UPDATE messages SET session_id = 'old'; UPDATE sessions SET parent_session_id = 'old'");
    shell(&db, "c1", "a");
    shell(&db, "c2", "b");
    assert_eq!(commands(&db, None, 9), ["a", "b"]);
    assert_eq!(commands(&db, Some("s"), 9), ["b"]);
}

#[test]
fn an_earlier_transcript_holds_what_was_active_then() {
    let db = Db::new();
    let mut then = Vec::new();
    let mut say = |text: &str| {
        let id = db.say("user", text);
        then.push((id, db.contents()));
        id
    };
    for round in ["one", "two", "three"] {
        say(round);
        let undone = say("undone");
        say("also undone");
        db.rewind_to(undone);
        say("instead");
        db.compact();
        say(SUMMARY);
    }
    say("last");
    for (id, contents) in then {
        assert_eq!(db.contents_as_of(Some(id)), contents, "as of {id}");
    }
}
