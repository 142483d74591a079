//! Counters of what the layer really did.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::sync::lock;

/// What the layer has done since it started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// Open SQL connections.
    pub clients: usize,
    /// Checkpoints that ran.
    pub checkpoints: CheckpointCounts,
    /// Turns at the write lock.
    pub writes: WriteCounts,
    /// Slices of full-text index merging.
    pub merge_slices: u64,
    /// Full-text indexes that still await merging.
    pub merges_pending: usize,
    /// Things that need a person's attention.
    pub warnings: Vec<String>,
}

/// Checkpoints by kind. Each is counted once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckpointCounts {
    /// PASSIVE checkpoints for a client or for shutdown.
    pub passive: u64,
    /// TRUNCATE checkpoints for a client, or after VACUUM, that emptied the WAL.
    pub truncate: u64,
    /// Checkpoints of either mode that reported busy.
    pub busy: u64,
    /// Checkpoints that the layer ran by itself, in place of SQLite's automatic ones.
    pub background: u64,
    /// Times that the last connection closed and the WAL was removed.
    pub last_close: u64,
}

/// How writers fared in the queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WriteCounts {
    /// Writers in the queue now.
    pub waiting: usize,
    /// Turns given.
    pub turns: u64,
    /// Waits that ended without a turn.
    pub refused: u64,
    /// Transactions rolled back for sitting idle while others waited.
    pub evicted: u64,
    /// Time spent waiting, over all writers.
    pub total_wait_ms: f64,
    /// The longest single wait.
    pub longest_wait_ms: f64,
}

#[derive(Default)]
pub struct Stats(Mutex<Status>);

impl Stats {
    pub fn snapshot(&self) -> Status {
        lock(&self.0).clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        change(&mut lock(&self.0));
    }

    pub fn note_wait(&self, waited: Duration, served: bool) {
        let (writes, waited) = (&mut lock(&self.0).writes, waited.as_secs_f64() * 1e3);
        *(if served { &mut writes.turns } else { &mut writes.refused }) += 1;
        writes.total_wait_ms += waited;
        writes.longest_wait_ms = writes.longest_wait_ms.max(waited);
    }

    pub fn note_eviction(&self) {
        lock(&self.0).writes.evicted += 1;
    }
}
