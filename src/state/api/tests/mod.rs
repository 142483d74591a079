//! Real files that are damaged or replaced under a running layer.

mod history;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use super::{ConnectOptions, Connection, StateLayer};
use crate::hermes::home::Home;
use crate::state::db::damage_warning;
use crate::state::sqlite::{CheckpointMode, Value};

const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT, timestamp REAL);";

struct Scene {
    client: Connection,
    layer: StateLayer,
    home: Home,
    _folder: tempfile::TempDir,
}

impl Scene {
    /// A database whose 20 messages are all in the main file.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let layer = StateLayer::open(folder.path()).unwrap();
        let client = layer.handle().connect(ConnectOptions::default()).wait().unwrap();
        client.script(SCHEMA).wait().unwrap();
        let scene = Self { client, layer, home: Home::at(folder.path()), _folder: folder };
        scene.append(20);
        scene.checkpoint();
        scene
    }

    fn append(&self, count: usize) {
        for _ in 0..count {
            let sql = "INSERT INTO messages (content) VALUES ('word ' || hex(randomblob(400)))";
            self.client.execute(sql, vec![]).wait().unwrap();
        }
    }

    fn checkpoint(&self) {
        while self.layer.handle().checkpoint(CheckpointMode::Truncate).wait().unwrap().busy {}
    }

    fn number(&self, sql: &str) -> i64 {
        match self.client.execute(sql, vec![]).wait().unwrap().rows[0][0] {
            Value::Integer(number) => number,
            ref other => panic!("{other:?}"),
        }
    }

    fn count(&self) -> i64 {
        self.number("SELECT count(content) FROM messages")
    }

    fn save(&self) -> PathBuf {
        let saved = self.home.root().join("saved");
        fs::copy(self.home.state_db(), &saved).unwrap();
        saved
    }

    fn assert_sound(&self) {
        assert_eq!(damage_warning(&self.home), None);
        assert_eq!(self.layer.handle().check_integrity().wait().unwrap(), [""; 0]);
    }
}

#[test]
fn a_backup_copied_over_the_file_is_taken_as_it_is() {
    for in_wal in [0, 30] {
        let scene = Scene::new();
        let saved = scene.save();
        scene.append(30);
        scene.checkpoint();
        scene.append(in_wal);
        fs::copy(saved, scene.home.state_db()).unwrap();
        scene.append(1);
        assert_eq!(scene.count(), 21);
        scene.assert_sound();
    }
}

#[test]
fn a_file_that_was_only_touched_keeps_its_wal() {
    let scene = Scene::new();
    scene.append(30);
    File::open(scene.home.state_db()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(scene.count(), 50);
    scene.assert_sound();
}
