//! A public state layer beside other connections of its own process, and beside a daemon.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use hermes_sidecar::state::{CheckpointMode, ConnectOptions, StateLayer};

const TABLES: &str = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, content, timestamp);
    INSERT INTO messages (content) VALUES ('hello')";

/// Whether another process sees a lock on the file.
fn is_locked(path: &Path) -> bool {
    let take =
        "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)";
    let done = Command::new("python3").args(["-c", take]).arg(path).output().unwrap();
    String::from_utf8_lossy(&done.stderr).contains("BlockingIOError")
}

#[test]
fn another_connection_of_this_process_keeps_its_locks_and_its_wal() {
    let home = tempfile::tempdir().unwrap();
    let [database, wal, shm] =
        ["state.db", "state.db-wal", "state.db-shm"].map(|name| home.path().join(name));
    let other = rusqlite::Connection::open(&database).unwrap();
    other.execute_batch(TABLES).unwrap();
    // Closing this would drop the locks too, so it stays open.
    let file = File::open(&database).unwrap();
    let assert_locked = |when| assert!(is_locked(&database) && is_locked(&shm), "{when}");

    let layer = StateLayer::open(home.path()).unwrap();
    let client = layer.handle().connect(ConnectOptions::default()).wait().unwrap();
    let count = || client.execute("SELECT count(*) FROM messages", vec![]).wait().unwrap().rows;
    assert_eq!(count(), [[1.into()]]);
    assert_locked("after the first open");

    layer.handle().checkpoint(CheckpointMode::Passive).wait().unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(count(), [[1.into()]]);
    assert_locked("after a look at a file that seemed changed");

    layer.shut_down();
    assert_locked("after the last close");
    assert!(wal.exists());
}

#[test]
fn what_a_daemon_keeps_in_the_home_is_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let layer = StateLayer::open(home.path()).unwrap();
    let kept = [".cache/spare-wal", ".cache/spare-shm", ".cache/spare-label", "backups/.partial-1"]
        .map(|name| home.path().join("sidecar").join(name));
    for path in &kept {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "the daemon's").unwrap();
    }
    let client = layer.handle().connect(ConnectOptions::default()).wait().unwrap();
    client.script(TABLES).wait().unwrap();
    layer.handle().backup().wait().unwrap();
    layer.shut_down();
    for path in kept {
        assert_eq!(fs::read_to_string(&path).unwrap(), "the daemon's", "{path:?}");
    }
}
