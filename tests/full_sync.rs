//! `fullfsync` and `checkpoint_fullfsync`, without which macOS leaves data in the drive's cache.
//!
//! They change no system call on Linux, so this watches the flag that reaches SQLite's file layer.
//! That layer is global, which is why this test has a process to itself.

use std::ffi::{CStr, c_int};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr, thread};

use hermes_sidecar::state::{CheckpointMode, ConnectOptions, StateLayer};
use rusqlite::ffi::{self, sqlite3_file, sqlite3_filename, sqlite3_vfs};

type Open = unsafe extern "C" fn(
    *mut sqlite3_vfs,
    sqlite3_filename,
    *mut sqlite3_file,
    c_int,
    *mut c_int,
) -> c_int;
type Sync = unsafe extern "C" fn(*mut sqlite3_file, c_int) -> c_int;

static REAL_OPEN: OnceLock<Open> = OnceLock::new();
static REAL_SYNC: OnceLock<Sync> = OnceLock::new();
/// Whether each sync of the WAL on a client's thread was full.
static COMMITS: Mutex<Vec<bool>> = Mutex::new(Vec::new());
/// Whether each sync of the main file by a connection that can write was full.
static CHECKPOINTS: Mutex<Vec<bool>> = Mutex::new(Vec::new());

unsafe extern "C" fn sync<const IS_WAL: bool>(file: *mut sqlite3_file, flags: c_int) -> c_int {
    let is_full = flags & 0x0f == ffi::SQLITE_SYNC_FULL;
    if !IS_WAL {
        CHECKPOINTS.lock().unwrap().push(is_full);
    } else if thread::current().name() == Some("sql") {
        COMMITS.lock().unwrap().push(is_full);
    }
    // SAFETY: these are SQLite's own arguments for the method that this one replaced.
    unsafe { REAL_SYNC.get().unwrap()(file, flags) }
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    name: sqlite3_filename,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: the arguments are SQLite's own. A file that opened has methods, and their copy is
    // never freed.
    unsafe {
        let code = REAL_OPEN.get().unwrap()(vfs, name, file, flags, granted);
        if code != ffi::SQLITE_OK || name.is_null() || flags & ffi::SQLITE_OPEN_READWRITE == 0 {
            return code;
        }
        let watcher: Sync = match CStr::from_ptr(name).to_bytes() {
            name if name.ends_with(b"/state.db") => sync::<false>,
            name if name.ends_with(b"/state.db-wal") => sync::<true>,
            _ => return code,
        };
        let methods = Box::leak(Box::new(*(*file).pMethods));
        let real = methods.xSync.replace(watcher).unwrap();
        REAL_SYNC.get_or_init(|| real);
        (*file).pMethods = methods;
        code
    }
}

fn take(syncs: &Mutex<Vec<bool>>) -> Vec<bool> {
    mem::take(&mut syncs.lock().unwrap())
}

#[test]
fn commits_and_checkpoints_sync_as_fully_as_the_client_asked() {
    // SAFETY: the default VFS lives as long as the process, and no other thread uses SQLite yet.
    let real = unsafe { (*ffi::sqlite3_vfs_find(ptr::null())).xOpen.replace(open) };
    REAL_OPEN.set(real.unwrap()).unwrap();
    let home = tempfile::tempdir().unwrap();
    let layer = StateLayer::open(home.path()).unwrap();
    let db = layer.handle().connect(ConnectOptions::default()).wait().unwrap();
    let run = |sql: &str| drop(db.script(sql).wait().unwrap());
    let commit = || {
        take(&COMMITS);
        db.execute("INSERT INTO t VALUES (1)", vec![]).wait().unwrap();
        take(&COMMITS)
    };
    let assert_checkpoints_were_full = || {
        let syncs = take(&CHECKPOINTS);
        assert!(!syncs.is_empty() && !syncs.contains(&false), "{syncs:?}");
    };

    // What Hermes sets on macOS. SQLite syncs the first commit after a pragma, and the layer the rest.
    run("PRAGMA journal_mode = WAL; PRAGMA checkpoint_fullfsync = 1; PRAGMA synchronous = FULL");
    take(&CHECKPOINTS);
    run("CREATE TABLE t (x)");
    (0..3).for_each(|_| assert!(commit().contains(&false)));
    run("PRAGMA wal_checkpoint(TRUNCATE)");
    layer.handle().checkpoint(CheckpointMode::Truncate).wait().unwrap();
    assert_checkpoints_were_full();

    run("PRAGMA fullfsync = 1");
    for _ in 0..3 {
        let syncs = commit();
        assert!(!syncs.is_empty() && !syncs.contains(&false), "{syncs:?}");
    }

    // The layer's own checkpoints, and the one at the last close.
    layer.handle().checkpoint(CheckpointMode::Truncate).wait().unwrap();
    assert_checkpoints_were_full();
    commit();
    drop(db);
    layer.shut_down();
    assert_checkpoints_were_full();
}
