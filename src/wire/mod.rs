//! The daemon's protocol, and how a client finds the daemon of a home.
//!
//! A connection starts with a [`Hello`]. It then carries either SQL for one SQLite
//! connection ([`sql`]) or [`Call`]s. The shim's `link.py` is the other end of both.

pub mod address;
mod archive;
pub mod frame;
mod marshal;
mod messages;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
pub mod sql;

pub use archive::ArchiveCall;
pub use messages::{
    Answer, Call, CatchUp, Failure, FailureKind, Hello, HistoryReport, RecordHead, SqlOptions,
    Welcome, decode, encode,
};

/// Goes up with any change that an older peer would misread. The frame header and
/// the `protocol`, `home` and `stop` fields of [`Hello`] never change.
pub const PROTOCOL: u32 = 2;
