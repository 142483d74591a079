//! A tour of the state layer's API on a scratch home, with no daemon and no socket.
//!
//!     cargo run --example state_api

use std::error::Error;
use std::time::Duration;

use hermes_sidecar::state::{self, ConnectOptions, LeaseRequest, StateLayer, Value};

/// As much of Hermes's schema as a transcript needs. In a real home, Hermes has made the tables.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT,
                           content TEXT, tool_calls TEXT, tool_call_id TEXT, timestamp REAL);
    INSERT INTO sessions VALUES ('tour');";

fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let layer = StateLayer::open(home.path())?;
    let handle = layer.handle();

    // Write. A connection runs its requests in order, so several can be on their way at once.
    let db = handle.connect(ConnectOptions::default()).wait()?;
    db.script(SCHEMA).wait()?;
    let insert = "INSERT INTO messages (session_id, role, content, timestamp)
                  VALUES ('tour', ?, ?, unixepoch())";
    let said = [("user", "Is my history safe?"), ("assistant", "Let us find out.")];
    for reply in said.map(|(role, text)| db.execute(insert, vec![role.into(), text.into()])) {
        println!("wrote message {}", reply.wait()?.last_rowid);
    }

    // Keep the session from being compressed while we read it.
    let request = LeaseRequest {
        session: "tour".into(),
        holder: "the example".into(),
        reason: "reading the transcript".into(),
        ttl: Duration::from_secs(60),
    };
    let lease = handle.take_lease(request).wait()?;
    assert_eq!(handle.leases(None).wait()?, std::slice::from_ref(&lease));
    let transcript = handle.transcript("tour").wait()?;
    print!("{transcript}");
    assert!(said.iter().all(|(_, text)| transcript.contains(text)));
    handle.release_lease(lease.id).wait()?;

    // Back up, lose everything, and restore. The open connection goes on with the restored data.
    let snapshot = handle.backup().wait()?;
    println!("backed up {} bytes", snapshot.bytes);
    db.execute("DELETE FROM messages", vec![]).wait()?;
    handle.restore(snapshot.path).wait()?;
    let count = db.execute("SELECT count(*) FROM messages", vec![]).wait()?;
    assert_eq!(count.rows, [[Value::from(2)]]);
    assert_eq!(handle.transcript("tour").wait()?, transcript);
    println!("restored both messages");

    // A deadline stops a request even while it runs. So does `Pending::cancel`.
    let endless =
        "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x FROM n) SELECT max(x) FROM n";
    let late = handle.with_timeout(Duration::from_millis(50)).query(endless, vec![]).wait();
    assert!(matches!(late, Err(state::Error::TimedOut)));
    println!("gave up an endless query");

    layer.shut_down();
    Ok(())
}

#[test]
fn the_tour_runs() {
    main().unwrap();
}
