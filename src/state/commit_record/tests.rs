//! Commits that are announced, then made or not, and settled as the next daemon would.

use super::*;
use crate::state::db::{Control, Role};
use crate::state::sqlite::{Access, Conn};

const TABLES: &str = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, content, display_order);
    CREATE TRIGGER ordered AFTER INSERT ON messages BEGIN
        UPDATE messages SET display_order = new.id WHERE id = new.id;
    END;
    CREATE VIRTUAL TABLE search USING fts5 (content, content = messages, content_rowid = id);
    CREATE TRIGGER indexed AFTER INSERT ON messages BEGIN
        INSERT INTO search (rowid, content) VALUES (new.id, new.content);
    END;
    CREATE TABLE meta (key PRIMARY KEY, value);
    CREATE TABLE user_data (value);
    INSERT INTO messages (content) VALUES ('first');
    INSERT INTO meta VALUES ('a', 1), ('b', 2)";

fn letter(record: &CommitRecord) -> char {
    fs::read(record.path()).unwrap()[0].into()
}

/// Announces the commit of `sql`, ends its transaction with `end`, and leaves the record pending.
fn in_flight(db: &Database, sql: &str, end: &str) -> CommitRecord {
    let control = Control::new(db.lifecycle(), Role::Client, Cancel::default());
    let conn = Conn::open(db.file().path(), Access::Create, control).unwrap();
    conn.execute_batch(TABLES).unwrap();
    conn.learn_shadow_tables();
    conn.changed_rows().borrow_mut().clear();
    conn.execute_batch(&format!("BEGIN; {sql}")).unwrap();
    let record = CommitRecord::create(db.home()).unwrap();
    record.announce(7, Some(&Intent::of(&conn)));
    conn.execute_batch(end).unwrap();
    assert_eq!(letter(&record), 'P');
    record
}

/// The verdicts on `sql` if it committed, and if it did not.
fn verdicts(sql: &str) -> [char; 2] {
    ["COMMIT", "ROLLBACK"].map(|end| {
        let (_home, db) = Database::scratch();
        let record = in_flight(&db, sql, end);
        settle_all(&db);
        letter(&record)
    })
}

fn many_rows() -> String {
    let numbers = "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x + 1 FROM n LIMIT 10001)";
    format!("UPDATE meta SET value = value; {numbers} INSERT INTO meta SELECT x, x FROM n")
}

#[test]
fn each_kind_of_change_is_told_from_its_absence() {
    for sql in [
        "UPDATE meta SET value = 3; INSERT INTO messages (content) VALUES ('first')",
        "UPDATE meta SET value = 3 WHERE key = 'b'",
        "DELETE FROM meta WHERE key = 'a'",
        "INSERT INTO user_data VALUES (1)",
        "INSERT INTO meta VALUES ('c', x'ff')",
        "INSERT INTO meta VALUES ('c', 0); DELETE FROM meta WHERE key = 'c';
         UPDATE meta SET value = 1.0 WHERE key = 'a'",
    ] {
        assert_eq!(verdicts(sql), ['L', 'N'], "{sql}");
    }
}

#[test]
fn a_commit_that_would_change_nothing_counts_as_landed() {
    assert_eq!(verdicts("UPDATE meta SET value = value"), ['L', 'L']);
}

#[test]
fn a_huge_commit_is_proved_only_by_a_new_message() {
    assert_eq!(verdicts(&many_rows()), ['U', 'N']);
    let with_message = format!("{}; INSERT INTO messages (content) VALUES ('x')", many_rows());
    assert_eq!(verdicts(&with_message), ['L', 'N']);
}

#[test]
fn a_database_that_cannot_be_read_leaves_the_outcome_unknown() {
    let spoil: [fn(&std::path::Path); 2] =
        [|path| fs::remove_file(path).unwrap(), |path| fs::write(path, [7; 4096]).unwrap()];
    for spoil in spoil {
        let (_home, db) = Database::scratch();
        let record = in_flight(&db, "DELETE FROM meta WHERE key = 'a'", "COMMIT");
        spoil(db.file().path());
        settle_all(&db);
        assert_eq!(letter(&record), 'U');
    }
}

#[test]
fn a_record_cut_short_did_not_land_a_settled_one_stays_and_an_old_one_goes() {
    let (_home, db) = Database::scratch();
    let [cut, settled, old] = ["P0000000007{\"witn", "L0000000007null\n", "P"].map(|content| {
        let record = CommitRecord::create(db.home()).unwrap();
        fs::write(record.path(), content).unwrap();
        record
    });
    let long_ago = std::time::SystemTime::now() - RECORD_LIFETIME - Duration::from_secs(60);
    fs::File::open(old.path()).unwrap().set_modified(long_ago).unwrap();
    settle_all(&db);
    assert_eq!((letter(&cut), letter(&settled), old.path().exists()), ('N', 'L', false));
}
