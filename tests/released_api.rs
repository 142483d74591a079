//! A program written against the first release, commit c074d4d, with which it also compiles and
//! passes. It uses every public item of that release. Never change it to suit the library.

use std::fmt::Debug;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::Receiver;
use hermes_sidecar::edit::{Reason, Splice, Tolerance, locate};
use hermes_sidecar::state::{
    Access, CheckpointCounts, CheckpointMode, Checkpointed, ConnectOptions, Connection, Error,
    Handle, Lease, LeaseRequest, Pending, Rows, StateLayer, Status, Value, WriteCounts,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[test]
fn its_types_keep_their_traits() {
    fn shared<T: Send + Sync + Unpin + 'static>() {}
    fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    fn data<T: Clone + Debug + Send + Sync>() {}
    fn json<T: Clone + Debug + Send + Sync + Serialize + DeserializeOwned>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    shared::<(StateLayer, Handle, Connection, Pending<Rows>, Pending<Connection>)>();
    unwind_safe::<(Pending<Rows>, Rows)>();
    data::<(Rows, Value, ConnectOptions, Splice, Tolerance, Reason)>();
    json::<(Access, CheckpointMode, Checkpointed, Lease, LeaseRequest)>();
    json::<(Status, CheckpointCounts, WriteCounts)>();
    error::<Error>();
    error::<Reason>();
    assert_eq!(serde_json::to_string(&Access::ReadWrite).unwrap(), r#""read_write""#);
    assert_eq!(serde_json::to_string(&CheckpointMode::Passive).unwrap(), r#""PASSIVE""#);
}

#[test]
fn the_state_layer_works_as_it_did() -> Result<(), Error> {
    let home = tempfile::tempdir().unwrap();
    let layer = StateLayer::open(home.path())?;
    let handle: Handle = layer.handle().clone();
    let mut options = ConnectOptions::default();
    assert_eq!((options.access, options.busy_timeout), (Access::Create, Duration::from_secs(5)));
    options.busy_timeout = Duration::from_secs(60);
    let db: Connection = handle.connect(options).wait()?;
    db.script(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE sessions (id TEXT PRIMARY KEY); INSERT INTO sessions VALUES ('s');
         CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls,
                                tool_call_id, timestamp)",
    )
    .wait()?;
    let insert = "INSERT INTO messages VALUES (7, 's', 'user', ?, NULL, NULL, 1)";
    let Rows { changes, last_rowid, .. } = db.execute(insert, vec!["hello".into()]).wait()?;
    assert_eq!((changes, last_rowid), (1, 7));

    let values = vec![Value::Null, 1.into(), Value::Real(0.5), "é".into(), Value::Blob(vec![255])];
    let pending = handle.query("SELECT ? a, ? b, ? c, ? d, ? e;", values.clone());
    let receiver: &Receiver<Result<Rows, Error>> = pending.receiver();
    let Rows { columns, rows, .. } = receiver.recv().unwrap()?;
    assert_eq!((columns.concat(), &rows[0]), ("abcde".into(), &values));
    // `Value` has exactly these kinds.
    let (Value::Null | Value::Integer(_) | Value::Real(_) | Value::Text(_) | Value::Blob(_)) =
        &values[0];

    let transcript: String = handle.transcript("s").wait()?;
    let published: PathBuf = handle.publish_transcript("s").wait()?;
    assert!(transcript.contains("hello"));
    assert_eq!(std::fs::read_to_string(published).unwrap(), transcript);

    let (session, holder, reason) = ("s".to_owned(), "me".to_owned(), "why".to_owned());
    let request = LeaseRequest { session, holder, reason, ttl: Lease::DEFAULT_TTL };
    let Lease { id, session, holder, reason, taken_at, expires_at, .. } =
        handle.take_lease(request).wait()?;
    assert_eq!([session.as_str(), &holder, &reason], ["s", "me", "why"]);
    assert_eq!((expires_at - taken_at).round(), 600.0);
    let renewed = handle.renew_lease(&id, Lease::MAX_TTL).wait()?;
    assert_eq!(handle.leases(Some(session)).wait()?, [renewed]);
    handle.release_lease(&id).wait()?;

    handle.vacuum().wait()?;
    let Checkpointed { mode, busy, frames, copied, .. } =
        handle.checkpoint(CheckpointMode::Truncate).wait()?;
    assert_eq!((mode, busy, frames, copied), (CheckpointMode::Truncate, false, 0, 0));
    let Status { clients, checkpoints, writes, merge_slices, merges_pending, warnings, .. } =
        handle.status().wait()?;
    assert!(clients >= 1 && merge_slices == 0 && merges_pending == 0 && warnings.is_empty());
    let CheckpointCounts { truncate, passive: _, busy: _, background: _, last_close: _, .. } =
        checkpoints;
    let WriteCounts { waiting, turns, refused, evicted, total_wait_ms, longest_wait_ms, .. } =
        writes;
    assert!(truncate > 0 && turns > 0 && total_wait_ms >= longest_wait_ms);
    assert_eq!((waiting, refused, evicted), (0, 0, 0));

    options.access = Access::ReadOnly;
    let refused = handle.connect(options).wait()?.execute("DELETE FROM messages", vec![]).wait();
    assert!(matches!(refused, Err(Error::Sqlite { code: 8, message }) if message.contains("read")));
    assert!(matches!(db.execute("SELECT ?", vec![]).wait(), Err(Error::Invalid(_))));
    assert!(matches!(handle.release_lease(id).wait(), Err(Error::NotFound(_))));
    db.script("ALTER TABLE messages DROP COLUMN role").wait()?;
    assert!(matches!(handle.transcript("s").wait(), Err(Error::Unavailable(_))));
    let missing = StateLayer::open(home.path().join("missing"));
    assert!(matches!(missing, Err(Error::Io { action: _, cause: _ })));
    layer.shut_down();
    assert!(matches!(handle.leases(None).wait(), Err(Error::ShuttingDown)));
    Ok(())
}

#[test]
fn the_anchor_matcher_works_as_it_did() {
    use {Reason::*, Tolerance::*};
    let Splice { span, bytes, tolerances, .. } = locate(b"a\r\nb\r\n", "a\nb", "a\nc").unwrap();
    let (span, mut file): (Range<usize>, _) = (span, b"a\r\nb\r\n".to_vec());
    file.splice(span, bytes);
    assert_eq!((&file[..], &tolerances[..]), (&b"a\r\nc\r\n"[..], &[LineEnds][..]));
    for (find, replace, reason) in
        [("", "x", EmptyFind), ("z", "x", NotFound), ("a", "x", Ambiguous), ("b", "b", NoChange)]
    {
        assert_eq!(locate(b"a a b", find, replace), Err(reason));
    }
    for reason in [Unclear, Unencodable('é'), OtherEncoding("GBK"), Binary, TooLarge] {
        assert!(!reason.to_string().is_empty());
    }
    assert!([TrailingBlanks, Indentation, Tabs, Typography, Escaping, LineNumbers].is_sorted());
}
