//! The state layer: every access to a Hermes home's databases, behind a channel API.
//!
//! A [`StateLayer`] owns `state.db` and `sidecar.db`. Its [`Handle`] can be cloned and sent to
//! other threads; each method sends a request and returns a [`Pending`] reply, which can be
//! cancelled or given a deadline. No socket is involved. `examples/state_api.rs` is a tour.
//!
//! ```
//! use hermes_sidecar::state::{CheckpointMode, ConnectOptions, StateLayer, Value};
//!
//! # let home = tempfile::tempdir()?;
//! let layer = StateLayer::open(home.path())?;
//! let db = layer.handle().connect(ConnectOptions::default()).wait()?;
//! db.script("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)").wait()?;
//! db.execute("INSERT INTO notes VALUES (?)", vec!["hello".into()]).wait()?;
//!
//! let found = layer.handle().query("SELECT text FROM notes", vec![]).wait()?;
//! assert_eq!(found.rows, [[Value::from("hello")]]);
//!
//! let done = layer.handle().checkpoint(CheckpointMode::Truncate).wait()?;
//! assert!(!done.busy);
//! layer.shut_down();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | Stock | Hermes without the sidecar, whose behaviour a client must go on seeing. |
//! | Client | The owner of one SQL connection: Hermes through the daemon, or a [`Connection`]. |
//! | Proxy | The layer's side of a client. |
//! | Session | A row of Hermes's `sessions`, with its messages. |
//! | Slot | Where a connection is kept, so that the layer can close it between statements. |
//! | Control | The part of a slot that other threads may touch: its activity, and whether it must stop. |
//! | Turn | The right to take SQLite's write lock. The write queue gives it in arrival order. |
//! | Frame | One page in the WAL. The backlog is the frames that the main file lacks. |
//! | Last close | When nobody keeps `state.db` open, all connections close and the WAL goes. |
//! | Stale | A connection that must close, because the file was replaced or nobody uses it. |
//! | Witness | Rows that show whether a commit landed. Looking them up settles the commit. |
//! | Draining | The first phase of a shutdown: only open transactions go on. |
//!
//! # Threads
//!
//! | Name | How many | Work |
//! |---|---|---|
//! | `client`, `sql` | One for each client | Its statements. `client` is the daemon's, `sql` a [`Connection`]'s. |
//! | `request` | Up to 11 | The requests of all handles. |
//! | `maintenance` | 1 | Checkpoints and index merges, as `schedule` says. |
//! | `writeback` | 1, during a long checkpoint | Syncs the main file. |
//! | `keeper` | 1, in the daemon | Keeps the history current and within its room, and takes the daily backup. |
//! | `files` | 1, in the daemon | Keeps versions of the home's other files. |
//! | `remote` | 1, in the daemon | Has restic copy the history off the machine. |
//! | `sidecar.db` | 1 | Closes that database after a second of quiet. |
//! | `r2d2-worker` | 3 | Fill the read pool. |
//!
//! # Lock order
//!
//! A thread may wait for a lock only while it holds none that is further down this list.
//!
//! 1. The one running comparison, and then backup or restore; or one session's transcript file.
//! 2. A slot, which its owner holds for a whole request.
//! 3. The write turn.
//! 4. The one running checkpoint.
//! 5. SQLite's own file locks, for which every wait has a deadline.
//! 6. The locks of the write queue, the schedule, the counters and each control. They are held
//!    for a moment, and nothing waits under them.
//!
//! The lock of the file's list of slots stands apart. An owner takes it while holding a slot, but
//! only to fill one that is empty. Whoever holds it only *tries* the slots of others, and waits
//! only for open connections to close, which being stale makes them do. So never call
//! `DatabaseFile::check`, or take or drop a `KeepOpen`, while holding an open connection's slot.
//! The healer works under that lock, with every connection closed. `recovery` gives the order of
//! its own locks. `sidecar.db` has one lock, under which none of these is taken.
//!
//! # Parts
//!
//! Each part imports only from those listed after it in `docs/architecture.md`, and
//! `tests/imports.rs` checks that.
#![warn(missing_docs)]

mod api;
pub(crate) mod archive;
mod checkpoint;
mod commit_record;
mod db;
mod error;
pub(crate) mod files;
pub(crate) mod history;
mod maintenance;
mod proxy;
pub(crate) mod recovery;
pub(crate) mod remote;
mod schedule;
mod sidecar_db;
mod sqlite;
mod stats;
mod transcript;

pub use api::{ConnectOptions, Connection, Handle, Pending, Rows, StateLayer};
pub use db::Progress;
pub use error::Error;
pub use recovery::{Contents, RestorePlan, Restored, Snapshot, SnapshotKind};
pub use sidecar_db::{Lease, LeaseRequest};
pub use sqlite::{Access, CheckpointMode, Checkpointed, Value};
pub use stats::{CheckpointCounts, Status, WriteCounts};

pub(crate) use checkpoint::CheckpointReason;
pub(crate) use db::space::RESERVE_BYTES;
pub(crate) use db::{Cancel, Control, damage_warning};
pub(crate) use proxy::{Begin, Job, Misuse, Outcome, Parameters, Proxy, Request, RowSink, Setup};
pub(crate) use recovery::{
    healing_notice, last_good_snapshot, lost_reach, snapshots, unmended_loss,
};
pub(crate) use sidecar_db::{Record, Retention};
pub(crate) use sqlite::{Evaluator, IndexGap, Signature};
pub(crate) use transcript::PastCall;
