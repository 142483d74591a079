//! How far long work has come.

use serde::{Deserialize, Serialize};

/// How far a backup or restore has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// The database is being copied.
    Copying {
        /// Pages copied so far.
        done: u64,
        /// Pages in all.
        total: u64,
    },
    /// The history's log is being applied to a base.
    Replaying {
        /// Records applied so far.
        done: u64,
        /// Records in all.
        total: u64,
    },
    /// The copy is being checked.
    Verifying,
}
