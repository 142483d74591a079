//! The facts about the whole layer that can end a statement or a wait.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

/// How far a shutdown has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// No new work starts; open transactions may finish.
    Draining = 1,
    /// Whatever still runs is interrupted.
    Interrupting,
    /// No connection opens any more.
    Closed,
}

/// Only atomics, since SQLite's callbacks read it while any lock may be held.
#[derive(Default)]
pub struct Lifecycle {
    phase: AtomicU8,
    stop_flag: OnceLock<Arc<AtomicBool>>,
    /// Goes up whenever all connections must close.
    epoch: AtomicU64,
    writers_waiting: AtomicUsize,
}

impl Lifecycle {
    pub fn enter(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
    }

    pub fn reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
            || (phase == Phase::Draining
                && self.stop_flag.get().is_some_and(|flag| flag.load(SeqCst)))
    }

    /// From the moment that `flag` is raised, [`Phase::Draining`] counts as reached.
    pub fn drain_on(&self, flag: Arc<AtomicBool>) {
        let _ = self.stop_flag.set(flag);
    }

    /// How many clients are in the write queue.
    pub fn writers_waiting(&self) -> usize {
        self.writers_waiting.load(SeqCst)
    }

    pub(super) fn set_writers_waiting(&self, count: usize) {
        self.writers_waiting.store(count, SeqCst);
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    /// Makes every open connection stale.
    pub(super) fn next_epoch(&self) {
        self.epoch.fetch_add(1, SeqCst);
    }
}
