//! An acknowledged commit survives a power cut, and one that cannot be synced is an error.
//!
//! This program defines `fdatasync`, so the SQLite that is linked into it calls ours. Ours
//! keeps what a file held when its sync began. After a power cut, only that is sure to be left.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use hermes_sidecar::state::{ConnectOptions, Connection, Error, StateLayer};
use nix::errno::Errno;
use rusqlite::ffi::SQLITE_IOERR_FSYNC;
use tempfile::TempDir;

/// What has reached the disk of each file.
static SYNCED: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());
/// Folders on a disk whose syncs fail.
static FAILING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Syncs finish in the order in which they began.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// # Safety
/// `fd` is open.
#[unsafe(no_mangle)]
unsafe extern "C" fn fdatasync(fd: c_int) -> c_int {
    let path = fs::read_link(format!("/proc/self/fd/{fd}")).unwrap();
    if FAILING.lock().unwrap().iter().any(|folder| path.starts_with(folder)) {
        Errno::EIO.set();
        return -1;
    }
    // SAFETY: the caller's promise, and the descriptor is not closed here. Opening the file
    // again would not do: closing it would drop SQLite's locks.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(fd) });
    let _alone = ONE_AT_A_TIME.lock().unwrap();
    let mut content = vec![0; file.metadata().unwrap().len() as usize];
    if let Ok(length) = file.read_at(&mut content, 0) {
        content.truncate(length);
        // Time enough for an acknowledgement that does not wait for its sync to get ahead.
        thread::sleep(Duration::from_millis(5));
        SYNCED.lock().unwrap().insert(path, content);
    }
    0
}

/// The numbers in the table `t`, if the power were cut now.
fn after_a_power_cut(home: &Path) -> Vec<i64> {
    let disk = tempfile::tempdir().unwrap();
    let synced = SYNCED.lock().unwrap();
    for name in ["state.db", "state.db-wal"] {
        let content = synced.get(&home.join(name)).map_or(&[][..], Vec::as_slice);
        fs::write(disk.path().join(name), content).unwrap();
    }
    drop(synced);
    let db = rusqlite::Connection::open(disk.path().join("state.db")).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF").unwrap();
    let mut query = db.prepare("SELECT x FROM t ORDER BY x").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn connect(layer: &StateLayer) -> Connection {
    let mut options = ConnectOptions::default();
    options.busy_timeout = Duration::from_secs(60);
    layer.handle().connect(options).wait().unwrap()
}

fn layer() -> (TempDir, PathBuf, StateLayer, Connection) {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let layer = StateLayer::open(&home).unwrap();
    let db = connect(&layer);
    db.script("PRAGMA journal_mode = WAL; CREATE TABLE t (x UNIQUE)").wait().unwrap();
    (folder, home, layer, db)
}

/// Every way to commit the number that stands for `N`.
const COMMITS: [&[&str]; 7] = [
    &["INSERT INTO t VALUES (N)"],
    &["INSERT INTO t VALUES (N) RETURNING x"],
    &["BEGIN IMMEDIATE", "INSERT INTO t VALUES (N)", "COMMIT"],
    &["BEGIN", "PRAGMA synchronous", "INSERT INTO t VALUES (N)", "END"],
    &["SAVEPOINT a", "INSERT INTO t VALUES (N)", "RELEASE a"],
    &["BEGIN", "CREATE TABLE tN (y)", "INSERT INTO t VALUES (N)", "COMMIT"],
    &["PRAGMA synchronous", "INSERT INTO t VALUES (N)"],
];

fn commit(db: &Connection, statements: &[&str], number: i64) -> Result<(), Error> {
    let with_number =
        |sql: &str| sql.replace("(N)", &format!("({number})")).replace("tN", &format!("t{number}"));
    statements.iter().try_for_each(|sql| db.execute(with_number(sql), vec![]).wait().map(drop))
}

#[test]
fn every_kind_of_commit_is_on_the_disk_when_it_is_acknowledged() {
    let (_folder, home, _layer, db) = layer();
    for (number, statements) in (0..).zip(COMMITS.repeat(2)) {
        commit(&db, statements, number).unwrap();
        assert_eq!(after_a_power_cut(&home), Vec::from_iter(0..=number), "{statements:?}");
    }
    db.script("DELETE FROM t; INSERT INTO t VALUES (1)").wait().unwrap();
    assert_eq!(after_a_power_cut(&home), [1]);
    // This one fails, and commits the row before the conflict.
    db.execute("INSERT OR FAIL INTO t VALUES (2), (1)", vec![]).wait().unwrap_err();
    assert_eq!(after_a_power_cut(&home), [1, 2]);
}

#[test]
fn so_is_each_commit_of_writers_whose_syncs_overlap() {
    let (_folder, home, layer, _db) = layer();
    thread::scope(|scope| {
        for first in [0, 100, 200, 300] {
            let (db, home) = (connect(&layer), &home);
            scope.spawn(move || {
                for number in first..first + 20 {
                    commit(&db, COMMITS[2], number).unwrap();
                    assert!(after_a_power_cut(home).contains(&number), "{number}");
                }
            });
        }
    });
}

#[test]
fn a_failed_sync_is_an_error_as_on_stock() {
    let (_folder, home, layer, db) = layer();
    for (number, statements) in (0..).step_by(2).zip(COMMITS) {
        commit(&db, COMMITS[0], number).unwrap();
        assert!(after_a_power_cut(&home).contains(&number), "the disk has recovered");
        FAILING.lock().unwrap().push(home.clone());
        let error = commit(&db, statements, number + 1).expect_err(statements[0]);
        assert!(matches!(error, Error::Sqlite { code: SQLITE_IOERR_FSYNC, .. }), "{error:?}");
        assert_eq!(error.to_string(), "disk I/O error");
        FAILING.lock().unwrap().clear();
    }
    let warnings = layer.handle().status().wait().unwrap().warnings;
    assert!(warnings.iter().any(|warning| warning.contains("could not be synced")), "{warnings:?}");
}
