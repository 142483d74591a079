//! However many requests are in flight, a fixed number of threads serves them.
//!
//! This counts the threads of the process, so it has to be the only test in its file.
#![cfg(target_os = "linux")]

use std::time::Duration;

use hermes_sidecar::state::{CheckpointMode, ConnectOptions, LeaseRequest, StateLayer, Value};

const ENDLESS: &str =
    "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x FROM n) SELECT max(x) FROM n";

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_thousand_requests_in_flight_share_a_few_threads() {
    let (home, before) = (tempfile::tempdir().unwrap(), threads());
    let layer = StateLayer::open(home.path()).unwrap();
    let handle = layer.handle();
    let db = handle.connect(ConnectOptions::default()).wait().unwrap();
    db.script("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").wait().unwrap();

    // These take up every worker that reads, so the thousand behind them stay in flight.
    let blockers: Vec<_> = (0..8).map(|_| handle.query(ENDLESS, vec![])).collect();
    let queries: Vec<_> = (0..1000).map(|n| handle.query("SELECT ?", vec![n.into()])).collect();

    // Requests of other kinds pass them.
    let lease = LeaseRequest {
        session: "s".into(),
        holder: "h".into(),
        reason: String::new(),
        ttl: Duration::from_secs(600),
    };
    handle.take_lease(lease).wait().unwrap();
    let others: Vec<_> = (0..100)
        .map(|_| (handle.status(), handle.leases(None), handle.checkpoint(CheckpointMode::Passive)))
        .collect();
    for (status, leases, checkpoint) in others {
        assert!(status.wait().is_ok() && checkpoint.wait().is_ok());
        assert_eq!(leases.wait().unwrap().len(), 1);
    }
    assert!(queries.iter().all(|query| query.receiver().is_empty()));

    // Eleven workers, and the other threads of the table in `src/state/mod.rs`.
    let started = threads() - before;
    assert!(started <= 11 + 10, "{started} threads");

    blockers.iter().for_each(|blocker| blocker.cancel());
    for (number, query) in (0..).zip(queries) {
        assert_eq!(query.wait().unwrap().rows, [[Value::Integer(number)]]);
    }
}
