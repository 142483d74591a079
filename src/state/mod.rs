//! The state layer: every access to a Hermes home's databases, behind a channel API.
//!
//! A [`StateLayer`] owns `state.db` and `sidecar.db`. Its [`Handle`] can be cloned and
//! sent to other threads; each method sends a request and returns a [`Pending`] reply.
//! Writers take turns in arrival order, the layer's own reads come from a pool, and
//! only PASSIVE and TRUNCATE checkpoints ever run. No socket is involved.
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
#![warn(missing_docs)]

mod actor;
mod backup;
mod checkpoint;
mod connection;
mod copy;
mod core;
mod damage;
mod error;
mod file;
mod handle;
mod integrity;
mod layer;
mod maintenance;
mod merge;
mod pending;
mod pool;
mod queue;
mod schedule;
mod seat;
mod session;
mod settle;
mod space;
mod sqlite;
mod stats;
mod store;
mod transcript;
mod value;
mod wal;
mod writeback;

pub use connection::{ConnectOptions, Connection, Rows};
pub use error::Error;
pub use handle::Handle;
pub use layer::StateLayer;
pub use pending::Pending;
pub use sqlite::{Access, CheckpointMode, Checkpointed};
pub use stats::{CheckpointCounts, Status, WriteCounts};
pub use store::{Lease, LeaseRequest};
pub use value::Value;

pub(crate) use actor::Actor;
pub(crate) use backup::{
    Contents, Progress, RESERVE_BYTES, RestorePlan, Restored, Snapshot, last_good_snapshot,
    snapshots,
};
pub(crate) use checkpoint::Occasion;
pub(crate) use damage::damage_warning;
pub(crate) use session::{
    Begin, Job, Misuse, Outcome, Parameters, Request, RowSink, Session, Setup,
};
pub(crate) use store::{Record, Retention};
pub(crate) use transcript::PastCall;
