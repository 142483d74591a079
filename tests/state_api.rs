//! The state layer through its public channel API, with no daemon.

use std::thread;
use std::time::{Duration, Instant};

use hermes_sidecar::state::{
    Access, CheckpointMode, ConnectOptions, Connection, Error, Handle, LeaseRequest, StateLayer,
    Value,
};
use tempfile::TempDir;

fn layer() -> (TempDir, StateLayer, Handle, Connection) {
    let home = tempfile::tempdir().unwrap();
    let layer = StateLayer::open(home.path()).unwrap();
    let handle = layer.handle();
    let db = connect(&handle, Duration::from_secs(60));
    db.script("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").wait().unwrap();
    (home, layer, handle, db)
}

fn connect(handle: &Handle, busy_timeout: Duration) -> Connection {
    let mut options = ConnectOptions::default();
    options.busy_timeout = busy_timeout;
    handle.connect(options).wait().unwrap()
}

const ENDLESS: &str =
    "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x FROM n) SELECT max(x) FROM n";

fn column(handle: &Handle) -> Vec<Value> {
    handle.query("SELECT x FROM t ORDER BY rowid", vec![]).wait().unwrap().rows.concat()
}

fn is_locked<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Sqlite { code: 5, .. }))
}

fn wait_for_queue(handle: &Handle, length: usize) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while handle.status().wait().unwrap().writes.waiting != length {
        assert!(Instant::now() < deadline, "the queue never had {length} writers");
        thread::yield_now();
    }
}

#[test]
fn writers_are_served_in_arrival_order() {
    let (_home, _layer, handle, holder) = layer();
    let writers: Vec<_> = (0..8).map(|_| connect(&handle, Duration::from_secs(60))).collect();
    wait_for_queue(&handle, 0);
    holder.execute("BEGIN IMMEDIATE", vec![]).wait().unwrap();
    let queue_up = |(place, writer): (usize, &Connection)| {
        let reply = writer.execute("INSERT INTO t VALUES (?)", vec![(place as i64).into()]);
        wait_for_queue(&handle, place + 1);
        reply
    };
    let replies: Vec<_> = writers.iter().enumerate().map(queue_up).collect();
    holder.execute("COMMIT", vec![]).wait().unwrap();
    replies.into_iter().for_each(|reply| assert_eq!(reply.wait().unwrap().changes, 1));
    assert_eq!(column(&handle), (0..8).map(Value::from).collect::<Vec<_>>());
}

#[test]
fn a_timeout_binds_behind_an_idle_holder_but_not_what_takes_no_lock() {
    let (_home, _layer, handle, holder) = layer();
    holder.script("BEGIN IMMEDIATE; INSERT INTO t VALUES (1)").wait().unwrap();
    for timeout in [0, 30] {
        let other = connect(&handle, Duration::from_millis(timeout));
        assert!(is_locked(other.execute("BEGIN IMMEDIATE", vec![]).wait()));
        assert!(is_locked(other.execute("DELETE FROM t", vec![]).wait()));
        other.script("CREATE TABLE IF NOT EXISTS t (x); CREATE TEMP TABLE u (y); INSERT INTO u VALUES (1)").wait().unwrap();
    }
    assert_eq!(column(&handle), []);
}

#[test]
fn a_transaction_outlasts_its_timeout_behind_a_holder_at_work() {
    let (_home, layer, handle, holder) = layer();
    let turns = handle.status().wait().unwrap().writes.turns;
    let working = holder.execute(format!("INSERT INTO t {ENDLESS}"), vec![]);
    while handle.status().wait().unwrap().writes.turns == turns {
        thread::yield_now();
    }
    let (patient, hasty) =
        (connect(&handle, Duration::from_millis(1)), connect(&handle, Duration::from_millis(300)));
    let waiting = patient.execute("BEGIN IMMEDIATE", vec![]);
    assert!(is_locked(hasty.execute("DELETE FROM t", vec![]).wait()));
    assert!(waiting.receiver().is_empty());
    layer.shut_down();
    assert!(matches!(
        (working.wait(), waiting.wait()),
        (Err(Error::ShuttingDown), Err(Error::ShuttingDown))
    ));
}

#[test]
fn the_pool_only_reads_and_holds_nothing_open() {
    let (home, _layer, handle, db) = layer();
    let values = vec![Value::Null, Value::Real(0.5), "a\0b".into(), Value::Blob(vec![255])];
    db.execute("INSERT INTO t VALUES (?), (?), (?), (?)", values.clone()).wait().unwrap();
    let readers: Vec<_> = (0..16).map(|_| handle.query("SELECT x FROM t", vec![])).collect();
    readers.into_iter().for_each(|reader| assert_eq!(reader.wait().unwrap().rows.concat(), values));
    for sql in ["DELETE FROM t RETURNING x", "BEGIN", "SELECT ?", "PRAGMA wal_checkpoint(FULL)"] {
        handle.query(sql, vec![]).wait().unwrap_err();
    }
    let wal = home.path().join("state.db-wal");
    assert!(wal.metadata().unwrap().len() > 0);
    assert!(!handle.checkpoint(CheckpointMode::Truncate).wait().unwrap().busy);
    assert_eq!(wal.metadata().unwrap().len(), 0);
    drop(db);
    assert!(!wal.exists());
    assert_eq!(column(&handle), values);
    assert!(!wal.exists());
}

#[test]
fn bad_requests_name_their_cause() {
    let home = tempfile::tempdir().unwrap();
    assert!(StateLayer::open(home.path().join("missing")).is_err());
    let layer = StateLayer::open(home.path()).unwrap();
    let (handle, mut read_only) = (layer.handle(), ConnectOptions::default());
    read_only.access = Access::ReadOnly;
    assert!(matches!(handle.connect(read_only).wait(), Err(Error::Sqlite { code: 14, .. })));
    assert!(matches!(handle.vacuum().wait(), Err(Error::NotFound(_))));
    assert!(matches!(handle.transcript("s").wait(), Err(Error::NotFound(_))));
    let db = connect(&handle, Duration::ZERO);
    for sql in ["SELECT 1; SELECT 2", "SELECT ?", "SELECT '\0'"] {
        assert!(matches!(db.execute(sql, vec![]).wait(), Err(Error::Invalid(_))), "{sql}");
    }
    let request =
        |ttl| LeaseRequest { session: "s".into(), holder: "h".into(), reason: String::new(), ttl };
    assert!(matches!(handle.take_lease(request(Duration::MAX)).wait(), Err(Error::Invalid(_))));
    let lease = handle.take_lease(request(Duration::from_secs(60))).wait().unwrap();
    assert_eq!(handle.leases(None).wait().unwrap(), [lease]);
    layer.shut_down();
    assert!(matches!(handle.leases(None).wait(), Err(Error::ShuttingDown)));
    assert!(matches!(db.execute("SELECT 1", vec![]).wait(), Err(Error::ShuttingDown)));
}

#[test]
fn a_pooled_query_is_one_statement() {
    let (_home, _layer, handle, _db) = layer();
    for sql in ["SELECT 1; SELECT 2", "SELECT 1; DELETE FROM t", "SELECT 1;;x", "SELECT 1\0; x"] {
        assert!(matches!(handle.query(sql, vec![]).wait(), Err(Error::Invalid(_))), "{sql}");
    }
    for sql in ["SELECT 1;", "SELECT 1; -- one\r\n", "SELECT 1 /* ; x */; /* y */"] {
        assert_eq!(handle.query(sql, vec![]).wait().unwrap().rows, [[Value::from(1)]], "{sql}");
    }
}

#[test]
fn a_request_is_given_up_in_the_queue_or_while_it_runs() {
    let (_home, _layer, handle, _db) = layer();
    let hasty = handle.with_timeout(Duration::from_millis(20));
    assert!(matches!(hasty.query(ENDLESS, vec![]).wait(), Err(Error::TimedOut)));
    let running: Vec<_> = (0..4).map(|_| handle.query(ENDLESS, vec![])).collect();
    assert!(matches!(hasty.query("SELECT 1", vec![]).wait(), Err(Error::TimedOut)));
    let queued = handle.query("SELECT 1", vec![]);
    for request in [queued].into_iter().chain(running) {
        request.cancel();
        assert!(matches!(request.wait(), Err(Error::Cancelled)));
    }
    assert_eq!(column(&handle), []);
}

#[test]
fn a_cancelled_write_leaves_nothing_and_takes_its_transaction_along() {
    let (_home, _layer, handle, holder) = layer();
    holder.script("BEGIN IMMEDIATE; INSERT INTO t VALUES (1)").wait().unwrap();
    let other = connect(&handle, Duration::from_secs(60));
    let waiting = other.execute("INSERT INTO t VALUES (2)", vec![]);
    wait_for_queue(&handle, 1);
    waiting.cancel();
    assert!(matches!(waiting.wait(), Err(Error::Cancelled)));

    let endless = holder.execute(format!("INSERT INTO t {ENDLESS}"), vec![]);
    let commit = holder.execute("COMMIT", vec![]);
    endless.cancel();
    assert!(matches!(endless.wait(), Err(Error::Cancelled)) && is_locked(commit.wait()));
    holder.execute("ROLLBACK", vec![]).wait().unwrap();
    holder.execute("INSERT INTO t VALUES (3)", vec![]).wait().unwrap();
    assert_eq!(column(&handle), [Value::from(3)]);
}
