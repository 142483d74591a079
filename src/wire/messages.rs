//! Every message but SQL. A body is one line of JSON, then any bytes that go with it.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::frame::garbled;
use crate::state::{self, Access, CheckpointMode, LeaseRequest, Retention};

/// A connection's first message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    /// The device and inode of the home, since an address can be copied along with a profile.
    pub home: (u64, u64),
    /// Asks the daemon to shut down, whatever protocol it speaks.
    #[serde(default)]
    pub stop: bool,
    /// Present for a SQL connection. Read only once the protocol is known to match.
    #[serde(default)]
    pub sql: Option<serde_json::Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SqlOptions {
    pub access: Access,
    pub timeout_ms: u32,
    /// As last reported in a result, for a client that reconnects.
    pub settings: Vec<(String, String)>,
    pub nul_ends_trigrams: bool,
}

/// The answer to a hello.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Welcome {
    pub version: String,
    /// In its own namespace, so never one to signal.
    pub pid: u32,
    /// Its namespace for files. To a client with another, a path may mean another file.
    pub files: String,
    /// The home's path in that namespace.
    pub home: String,
    /// SQL connections that are open.
    pub clients: usize,
    /// Whether it is shutting down, and so answers only `status`.
    pub stopping: bool,
    /// Names this connection in [`Call::Interrupt`].
    pub connection: u64,
    /// The name of this connection's commit record in `.cache/commits/`.
    pub record: Option<String>,
    /// For the client to pass on to its user.
    pub warning: Option<String>,
    /// Whether it has state.db open, for a client or for work of its own.
    pub has_the_file: bool,
    /// The process whose transaction has the write lock, where the system names a socket's peer.
    pub writer: Option<u32>,
}

/// A request, with what answers it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Call {
    /// [`state::Status`].
    Status,
    /// [`state::Checkpointed`].
    Checkpoint {
        mode: CheckpointMode,
    },
    Vacuum,
    /// Stops the statement that a SQL connection is running.
    Interrupt {
        connection: u64,
    },
    /// The JSONL, as attached bytes.
    Transcript {
        session: String,
        as_of: Option<i64>,
    },
    /// The file's path, as attached bytes.
    PublishTranscript {
        session: String,
    },
    /// A list of [`state::PastCall`].
    PastCalls {
        session: Option<String>,
        limit: usize,
    },
    /// [`state::Lease`].
    TakeLease(LeaseRequest),
    /// [`state::Lease`].
    RenewLease {
        id: String,
        ttl: Duration,
    },
    ReleaseLease {
        id: String,
    },
    /// A list of [`state::Lease`].
    Leases {
        session: Option<String>,
    },
    /// The body is attached. Answered by the record's id.
    AppendRecord {
        log: String,
        keep: Retention,
    },
    /// A list of [`RecordHead`], with the bodies attached one after another.
    Records {
        log: String,
        before: Option<i64>,
        limit: usize,
    },
    RemoveRecord {
        log: String,
        id: i64,
    },
    /// A list of problems.
    CheckIntegrity,
    /// [`state::Progress`] frames, then a [`state::Snapshot`].
    Backup,
    /// Answered once the home's other files are kept as they are now.
    KeepFiles,
    /// [`HistoryReport`].
    History {
        catch_up: CatchUp,
    },
    /// [`state::recovery::Plan`], or null if there is no history. `at` is in microseconds since 1970.
    PlanHistoryRestore {
        at: Option<i64>,
    },
    /// [`state::Progress`] frames, then a [`state::Restored`]. Without a moment, the last commit.
    RestoreFromHistory {
        moment: Option<state::history::Moment>,
    },
    Archive {
        call: super::ArchiveCall,
    },
    /// [`state::RestorePlan`].
    PlanRestore {
        snapshot: PathBuf,
    },
    /// [`state::Progress`] frames, then a [`state::Restored`].
    Restore {
        snapshot: PathBuf,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RecordHead {
    pub id: i64,
    pub at: f64,
    pub bytes: usize,
}

/// `{"ok": ...}` or `{"error": ...}`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer<T> {
    Ok(T),
    Error(Failure),
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// SQLite's extended result code, or the protocol that the daemon speaks.
    #[serde(default)]
    pub code: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Sqlite,
    /// Nothing was done; ask the next daemon.
    ShuttingDown,
    /// The client called it off in time.
    Cancelled,
    Invalid,
    NotFound,
    /// The daemon serves another home.
    WrongHome,
    /// The daemon speaks the protocol in `code`.
    Protocol,
    #[serde(other)]
    Unavailable,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), code: 0 }
    }
}

impl From<state::Error> for Failure {
    fn from(error: state::Error) -> Self {
        match error {
            state::Error::Sqlite { code, message } => {
                Self { kind: FailureKind::Sqlite, message, code: code.into() }
            }
            state::Error::ShuttingDown => {
                Self::new(FailureKind::ShuttingDown, "the daemon is shutting down")
            }
            state::Error::Cancelled => Self::new(FailureKind::Cancelled, error),
            state::Error::Invalid(_) => Self::new(FailureKind::Invalid, error),
            state::Error::NotFound(_) => Self::new(FailureKind::NotFound, error),
            _ => Self::new(FailureKind::Unavailable, error),
        }
    }
}

pub fn encode(message: &impl Serialize, attached: &[u8]) -> io::Result<Vec<u8>> {
    let mut body = serde_json::to_vec(message)?;
    body.push(b'\n');
    body.extend(attached);
    Ok(body)
}

pub fn decode<T: DeserializeOwned>(mut body: Vec<u8>) -> io::Result<(T, Vec<u8>)> {
    let end = memchr::memchr(b'\n', &body).map_or(body.len(), |at| at + 1);
    let message =
        serde_json::from_slice(&body[..end]).map_err(|error| garbled(error.to_string()))?;
    body.drain(..end);
    Ok((message, body))
}

/// What is brought up to the present before a [`HistoryReport`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    Nothing,
    Local,
    /// The history, and then its copy off the machine.
    Remote,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HistoryReport {
    #[serde(flatten)]
    pub local: state::recovery::Coverage,
    /// `None` if no repository is set.
    pub remote: Option<state::remote::Shipping>,
}
