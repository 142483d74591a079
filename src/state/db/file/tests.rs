//! Real files that are closed, replaced and written over while connections are open.

use super::*;
use crate::state::db::Database;
use crate::state::sqlite::CheckpointMode;

/// A client that keeps the file open.
struct Client {
    /// Dropped before the slot, as in a session.
    _keep_open: KeepOpen,
    file: Arc<DatabaseFile>,
    slot: Arc<Slot>,
}

impl Client {
    fn new(db: &Database) -> Self {
        let file = db.file().clone();
        let slot = file.new_slot(Role::Client, Cancel::default());
        Self { _keep_open: file.keep_open(), slot, file }
    }

    /// A client that has written a database whose one row is "old", and is only in the WAL.
    fn of_old_database(db: &Database) -> Self {
        let client = Self::new(db);
        client.with(|conn| fill(conn, "old"));
        client
    }

    /// Does what a session does for each request.
    fn with<T>(&self, work: impl FnOnce(&Conn) -> T) -> T {
        self.file.check();
        let mut state = self.slot.lock();
        work(state.connect(|| self.file.open(&self.slot, Access::Create)).unwrap().0)
    }

    fn read(&self) -> String {
        self.with(|conn| content(conn))
    }

    fn is_connected(&self) -> bool {
        self.file.check();
        self.slot.lock().conn().is_some()
    }

    /// False if the checkpoint was refused.
    fn checkpoint(&self, conn: &Conn) -> bool {
        self.file
            .guard_checkpoint(|| conn.checkpoint(None, CheckpointMode::Passive).unwrap())
            .is_some()
    }
}

fn fill(conn: &rusqlite::Connection, text: &str) {
    let sql = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; CREATE TABLE t (x)";
    conn.execute_batch(sql).unwrap();
    conn.execute("INSERT INTO t VALUES (?)", [text]).unwrap();
}

fn content(conn: &rusqlite::Connection) -> String {
    conn.query_row("SELECT group_concat(x) FROM t", [], |row| row.get(0)).unwrap()
}

/// Another database, a page longer than the old one, whose one row is "new".
fn new_database(db: &Database) -> PathBuf {
    let path = db.home().root().join("new.db");
    let conn = sqlite::open(&path, Access::Create).unwrap();
    fill(&conn, "new");
    conn.execute_batch("CREATE TABLE padding (x)").unwrap();
    path
}

#[test]
fn the_wal_goes_with_the_last_user_and_not_before() {
    let (_home, db) = Database::scratch();
    let (writer, other) = (Client::of_old_database(&db), Client::new(&db));
    assert_eq!(other.read(), "old");
    drop(writer);
    assert!(db.file().wal_bytes() > 0);
    drop(other);
    assert!(!db.file().companion("-wal").exists());
    assert_eq!(db.stats().snapshot().checkpoints.last_close, 1);
    let slot = db.file().new_slot(Role::Background, Cancel::default());
    assert!(db.file().open(&slot, Access::ReadOnly).is_err(), "nobody keeps the file open");
}

#[test]
fn a_file_moved_in_does_not_get_the_old_wal_and_the_one_moved_aside_does() {
    let (home, db) = Database::scratch();
    let (client, aside) = (Client::of_old_database(&db), home.path().join("aside.db"));
    fs::rename(db.file().path(), &aside).unwrap();
    fs::rename(new_database(&db), db.file().path()).unwrap();
    assert_eq!(client.read(), "new");
    assert_eq!(content(&sqlite::open(&aside, Access::ReadWrite).unwrap()), "old");
}

#[test]
fn a_file_moved_in_is_not_opened_beside_the_old_one() {
    let (_home, db) = Database::scratch();
    let client = Client::of_old_database(&db);
    fs::rename(new_database(&db), db.file().path()).unwrap();
    let slot = db.file().new_slot(Role::Background, Cancel::default());
    let opened = db.file().open(&slot, Access::ReadWrite).map(drop);
    assert!(opened.is_err_and(|error| error.is(rusqlite::ffi::SQLITE_BUSY)));
    assert_eq!(client.read(), "new");
}

#[test]
fn a_transaction_on_a_replaced_file_is_lost_and_its_client_can_tell() {
    let (_home, db) = Database::scratch();
    let client = Client::of_old_database(&db);
    client.with(|conn| conn.execute_batch("BEGIN; INSERT INTO t VALUES ('half')").unwrap());
    fs::rename(new_database(&db), db.file().path()).unwrap();
    assert!(!client.is_connected() && client.slot.lock().has_lost_transaction());
    assert_eq!(client.read(), "new");
}

#[test]
fn no_checkpoint_writes_into_a_file_that_was_written_over() {
    let (_home, db) = Database::scratch();
    let (client, new) = (Client::of_old_database(&db), new_database(&db));
    client.with(|conn| {
        fs::copy(&new, db.file().path()).unwrap();
        assert!(!client.checkpoint(conn));
    });
    assert_eq!(fs::read(db.file().path()).unwrap(), fs::read(new).unwrap());
    assert!(!client.is_connected());
}

/// A client whose WAL is as this checkpoint left it, or has a backlog.
fn client_after(db: &Database, checkpoint: Option<CheckpointMode>) -> Client {
    let client = Client::of_old_database(db);
    if let Some(mode) = checkpoint {
        client.with(|conn| db.file().guard_checkpoint(|| conn.checkpoint(None, mode).unwrap()));
    }
    assert!(client.is_connected());
    client
}

#[test]
fn another_programs_checkpoint_closes_nothing_even_if_it_wrote_again() {
    for ours in [None, Some(CheckpointMode::Passive), Some(CheckpointMode::Truncate)] {
        let (_home, db) = Database::scratch();
        let client = client_after(&db, ours);
        let other = sqlite::open(db.file().path(), Access::ReadWrite).unwrap();
        other.execute_batch("CREATE TABLE padding (x)").unwrap();
        assert!(client.is_connected());
        other.execute_batch("PRAGMA wal_checkpoint; INSERT INTO t VALUES ('more')").unwrap();
        drop(other);
        assert!(client.is_connected(), "{ours:?}");
        assert_eq!(client.read(), "old,more");
    }
}

#[test]
fn a_wal_that_started_over_does_not_hide_a_write_into_the_main_file() {
    for ours in [None, Some(CheckpointMode::Passive), Some(CheckpointMode::Truncate)] {
        let (_home, db) = Database::scratch();
        let client = client_after(&db, ours);
        // This leaves frames behind the last commit, and the next connection picks a new salt.
        let spill = "BEGIN; INSERT INTO t VALUES (zeroblob(3000000)); ROLLBACK";
        client.with(|conn| conn.execute_batch(spill).unwrap());
        let second = Client::new(&db);
        second.with(|conn| conn.execute_batch("INSERT INTO t VALUES ('more')").unwrap());
        let mut bytes = fs::read(db.file().path()).unwrap();
        bytes.extend([7; 4096]);
        fs::write(db.file().path(), bytes).unwrap();
        assert!(!client.is_connected(), "{ours:?}");
    }
}

#[test]
fn no_checkpoint_copies_a_damaged_frame() {
    for from_end in [1, 4096 + 20, 4096 + 24 + 2000] {
        let (_home, db) = Database::scratch();
        let client = Client::of_old_database(&db);
        client.with(|conn| {
            let mut wal = fs::read(db.file().companion("-wal")).unwrap();
            let at = wal.len() - from_end;
            wal[at] ^= 1;
            fs::write(db.file().companion("-wal"), wal).unwrap();
            assert!(!client.checkpoint(conn), "{from_end}");
        });
        assert!(!client.is_connected());
    }
}

fn delete(db: &Database, suffixes: &[&str]) {
    suffixes.iter().for_each(|suffix| fs::remove_file(db.file().companion(suffix)).unwrap());
}

#[test]
fn a_deleted_wal_is_put_back_and_a_transaction_goes_on() {
    for suffixes in [&["-wal"][..], &["-shm"], &["-wal", "-shm"]] {
        let (_home, db) = Database::scratch();
        let client = Client::of_old_database(&db);
        client.with(|conn| conn.execute_batch("BEGIN; INSERT INTO t VALUES ('more')").unwrap());
        delete(&db, suffixes);
        client.with(|conn| conn.execute_batch("COMMIT").unwrap());
        assert_eq!(Client::new(&db).read(), "old,more");
        assert!(db.file().wal_bytes() > 0 && db.file().companion("-shm").exists());
    }
}

#[test]
fn a_deleted_wal_without_a_second_name_goes_into_the_main_file() {
    let (_home, db) = Database::scratch();
    let client = Client::of_old_database(&db);
    assert!(client.is_connected());
    fs::remove_dir_all(db.home().cache_dir()).unwrap();
    delete(&db, &["-wal", "-shm"]);
    assert!(!client.is_connected());
    assert_eq!(content(&sqlite::open(db.file().path(), Access::ReadWrite).unwrap()), "old");
}

#[test]
fn our_own_checkpoint_and_a_moved_home_close_nothing() {
    let (home, db) = Database::scratch();
    let client = Client::of_old_database(&db);
    client.with(|conn| {
        conn.execute_batch("CREATE TABLE more (x)").unwrap();
        client.checkpoint(conn)
    });
    assert!(client.is_connected());
    let elsewhere = tempfile::tempdir().unwrap();
    fs::rename(home.path(), elsewhere.path().join("moved")).unwrap();
    assert!(client.is_connected());
}
