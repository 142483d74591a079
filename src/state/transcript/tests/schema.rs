//! Older, newer and unknown schemas.

use super::*;

#[test]
fn the_fewest_columns_are_enough() {
    let db = Db::empty();
    db.run(
        "CREATE TABLE messages (extra, tool_calls, tool_call_id, content, role, session_id,
             id INTEGER PRIMARY KEY)",
    );
    db.say("user", "hello");
    let call = db.call("c", "todo", json!({}));
    assert_eq!(db.contents()[0], "hello");
    assert_eq!(db.lines_as_of(Some(call)), db.lines());
    assert_eq!(past_calls(&db.conn, Some("s"), 9).unwrap()[0].message_id, call);
}

#[test]
fn an_open_connection_follows_a_migration() {
    let db = Db::new();
    db.run("DROP INDEX by_session_active; ALTER TABLE messages DROP COLUMN active");
    let id = db.say("user", "hello");
    let reader = db.reader();
    assert!(build(&reader, "s", None).unwrap().contains("hello"));
    db.run("ALTER TABLE messages ADD COLUMN active INTEGER DEFAULT 1");
    db.rewind_to(id);
    assert_eq!(build(&reader, "s", None).unwrap(), "");
}

#[test]
fn an_unknown_schema_is_unavailable_and_says_why() {
    for (change, cause) in [
        ("ALTER TABLE messages RENAME COLUMN content TO body", "no column `content`"),
        ("ALTER TABLE messages RENAME TO events", "no table `messages`"),
        ("DROP TABLE messages; ALTER TABLE sessions RENAME TO chats", "no table `messages`"),
    ] {
        let db = Db::new();
        check_schema(&db.conn).unwrap();
        db.run(change);
        for error in [
            check_schema(&db.conn).unwrap_err(),
            build(&db.conn, "s", None).unwrap_err(),
            past_calls(&db.conn, None, 1).unwrap_err(),
        ] {
            assert!(matches!(&error, TranscriptError::Unreadable(why) if why.contains(cause)));
        }
    }
}

#[test]
fn a_database_that_hermes_is_still_creating_is_no_problem() {
    let db = Db::empty();
    for step in ["", "CREATE TABLE schema_version (version)", "CREATE TABLE sessions (id)"] {
        db.run(step);
        check_schema(&db.conn).unwrap();
        assert!(matches!(build(&db.conn, "s", None), Err(TranscriptError::UnknownSession(_))));
        assert_eq!(past_calls(&db.conn, None, 1).unwrap(), []);
    }
}
