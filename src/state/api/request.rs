//! Every request that a [`Handle`](super::Handle) can send, with the type of its reply.
//! The methods of the same names say what each does.

use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::connection::{ConnectOptions, Connection};
use super::pending::Reply;
use super::rows::Rows;
use crate::state::db::Progress;
use crate::state::recovery::{RestorePlan, Restored, Snapshot};
use crate::state::sidecar_db::{Lease, LeaseRequest, Record, Retention};
use crate::state::sqlite::{CheckpointMode, Checkpointed, Value};
use crate::state::stats::Status;
use crate::state::transcript::PastCall;

pub enum Request {
    Status(Reply<Status>),
    Connect { options: ConnectOptions, timeout: Option<Duration>, reply: Reply<Connection> },
    Snapshots(Reply<Vec<Snapshot>>),

    Query { sql: String, parameters: Vec<Value>, reply: Reply<Rows> },
    Transcript { session: String, as_of: Option<i64>, reply: Reply<String> },
    PublishTranscript { session: String, reply: Reply<PathBuf> },
    PastCalls { session: Option<String>, limit: usize, reply: Reply<Vec<PastCall>> },

    TakeLease { request: LeaseRequest, reply: Reply<Lease> },
    RenewLease { id: String, ttl: Duration, reply: Reply<Lease> },
    ReleaseLease { id: String, reply: Reply<()> },
    Leases { session: Option<String>, reply: Reply<Vec<Lease>> },
    AppendRecord { log: String, body: Vec<u8>, keep: Retention, reply: Reply<i64> },
    Records { log: String, before: Option<i64>, limit: usize, reply: Reply<Vec<Record>> },
    RemoveRecord { log: String, id: i64, reply: Reply<()> },

    Checkpoint { mode: CheckpointMode, reply: Reply<Checkpointed> },
    Vacuum(Reply<()>),
    CheckIntegrity(Reply<Vec<String>>),
    Backup { progress: Option<Sender<Progress>>, reply: Reply<Snapshot> },
    PlanRestore { snapshot: PathBuf, reply: Reply<RestorePlan> },
    Restore { snapshot: PathBuf, reply: Reply<Restored> },
}

/// A queue of requests with workers of its own, so that slow kinds hold up no others.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Requests that read next to nothing.
    Quick,
    /// Reads of `state.db`.
    Read,
    /// Leases and logs.
    SidecarDb,
    /// Work on the whole of `state.db`.
    Bulk,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Quick, Self::Read, Self::SidecarDb, Self::Bulk];

    /// The most threads that serve it.
    pub fn workers(self) -> usize {
        match self {
            Self::Quick => 2,
            // It has one connection.
            Self::SidecarDb => 1,
            Self::Read | Self::Bulk => 4,
        }
    }
}

impl Request {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Status(_) | Self::Connect { .. } | Self::Snapshots(_) => Lane::Quick,
            Self::Query { .. }
            | Self::Transcript { .. }
            | Self::PublishTranscript { .. }
            | Self::PastCalls { .. } => Lane::Read,
            Self::TakeLease { .. }
            | Self::RenewLease { .. }
            | Self::ReleaseLease { .. }
            | Self::Leases { .. }
            | Self::AppendRecord { .. }
            | Self::Records { .. }
            | Self::RemoveRecord { .. } => Lane::SidecarDb,
            Self::Checkpoint { .. }
            | Self::Vacuum(_)
            | Self::CheckIntegrity(_)
            | Self::Backup { .. }
            | Self::PlanRestore { .. }
            | Self::Restore { .. } => Lane::Bulk,
        }
    }
}
