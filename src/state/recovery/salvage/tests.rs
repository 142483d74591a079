//! Small databases with seeded damage. `tests/e2e/state/test_salvage.py` has those of Hermes.

use std::fs;

use proptest::prelude::*;
use rusqlite::Connection;

use super::*;

const SCHEMA: &str = "
    CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT NOT NULL, started_at REAL NOT NULL,
        message_count INTEGER);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL,
        role TEXT NOT NULL, content TEXT, tool_call_id TEXT, tool_calls TEXT, tool_name TEXT,
        timestamp REAL NOT NULL);
    CREATE INDEX by_session ON messages (session_id);
    CREATE VIRTUAL TABLE words USING fts5(content);
    CREATE TRIGGER indexing AFTER INSERT ON messages BEGIN
        INSERT INTO words (rowid, content) VALUES (new.id, substr(new.content, 1, 9));
    END;
    INSERT INTO sessions VALUES ('a', 'cli', 2e9, 0), ('b', 'cli', 2e9, 0);
    WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 120)
    INSERT INTO messages (session_id, role, content, timestamp)
    SELECT iif(i % 2, 'a', 'b'), 'user', format('word%d %.*c', i, i * i % 5000, 'x'), 2e9 + i FROM n;
    DELETE FROM messages WHERE id BETWEEN 40 AND 70 OR id > 110;";

struct Scene {
    folder: tempfile::TempDir,
    bytes: Vec<u8>,
    messages: Vec<String>,
    root: usize,
}

fn messages(conn: &Connection) -> Vec<String> {
    let sql = "SELECT format('%d %s %s %f', id, session_id, content, timestamp) FROM messages";
    conn.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().flatten().collect()
}

impl Scene {
    fn new(page_size: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let conn = Connection::open(folder.path().join("db")).unwrap();
        let settings = format!("PRAGMA page_size = {page_size}; PRAGMA synchronous = OFF;");
        conn.execute_batch(&(settings + SCHEMA)).unwrap();
        let sql = "SELECT rootpage FROM sqlite_master WHERE name = 'messages'";
        let root = conn.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap() as usize;
        let bytes = fs::read(folder.path().join("db")).unwrap();
        Self { messages: messages(&conn), root: (root - 1) * page_size, bytes, folder }
    }

    fn salvage(&self) -> Result<(Vec<String>, Inventory)> {
        let damaged = self.folder.path().join("db");
        fs::write(&damaged, &self.bytes).unwrap();
        let Salvaged { file, report } = salvage(&damaged, self.folder.path(), false)?;
        assert_eq!(fs::read(damaged).unwrap(), self.bytes);
        Ok((messages(&Connection::open(&file).unwrap()), report))
    }
}

#[test]
fn any_page_size_is_found_without_the_header() {
    for page_size in [512, 1024, 4096, 16384, 65536] {
        let mut scene = Scene::new(page_size);
        scene.bytes[..100].fill(0x17);
        let (found, report) = scene.salvage().unwrap();
        assert!(found == scene.messages && report.is_whole(), "{page_size}: {report:?}");
    }
}

#[test]
fn a_lost_root_or_schema_costs_no_message_and_brings_back_no_deleted_one() {
    for loses_schema in [false, true] {
        let mut scene = Scene::new(4096);
        let start = if loses_schema { 0 } else { scene.root };
        scene.bytes[start..start + 4096].fill(0);
        let (found, report) = scene.salvage().unwrap();
        assert!(found == scene.messages && !report.is_whole(), "{report:?}");
        assert_eq!(report.remade_sessions.len(), if loses_schema { 2 } else { 0 });
    }
}

#[test]
fn the_report_counts_what_each_session_lost() {
    let mut scene = Scene::new(4096);
    let at = memchr::memmem::rfind(&scene.bytes, b"auserword5 ").unwrap() / 4096 * 4096;
    scene.bytes[at..at + 4096].fill(0);
    let (found, report) = scene.salvage().unwrap();
    let lost: Vec<_> = scene.messages.iter().filter(|it| !found.contains(it)).collect();
    let of_a = lost.iter().filter(|it| it.contains(" a ")).count() as u64;
    assert!(of_a > 0 && report.lost_by_session["a"] == of_a);
    assert_eq!(report.lost_messages, Some(lost.len() as u64));
}

proptest! {
    #![proptest_config(crate::testing::seeded::cases(96))]

    #[test]
    fn any_damage_gives_a_sound_database(
        blots in prop::collection::vec(any::<(prop::sample::Index, [u8; 6])>(), 1..200),
    ) {
        let mut scene = Scene::new(512);
        for (place, blot) in blots {
            // The start of a page is where a wrong byte does the most.
            let at = place.index(scene.bytes.len() / 512) * 512 + usize::from(blot[0] % 24);
            scene.bytes[at..at + 5].copy_from_slice(&blot[1..]);
        }
        match scene.salvage() {
            Ok((found, report)) => prop_assert_eq!(found.len() as u64, report.messages),
            Err(error) => prop_assert!(error.to_string().contains("holds no session"), "{error}"),
        }
    }
}
