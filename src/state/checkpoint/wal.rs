//! What this process knows of the WAL's length.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::policy::{DUE_FRAMES, SLOW_TO_CUT_BYTES, WalLength};
use crate::state::error::Result;
use crate::state::sqlite::{CheckpointMode, Checkpointed};
use crate::sys::sync::{lock, try_lock};

/// How long the WAL is, as far as this process knows.
#[derive(Default)]
pub struct WalTracker {
    frames: AtomicU32,
    copied: AtomicU32,
    held_back: AtomicBool,
    /// Since when the file has been longer than [`SLOW_TO_CUT_BYTES`].
    slow_to_cut_since: Mutex<Option<Instant>>,
    /// Held during a checkpoint, since SQLite would tell a second one "busy".
    /// Never held while waiting for a turn.
    checkpointing: Mutex<()>,
}

impl WalTracker {
    pub fn length(&self) -> WalLength {
        let frames = self.frames.load(SeqCst);
        let backlog = frames.saturating_sub(self.copied.load(SeqCst));
        WalLength { frames, backlog, held_back: self.held_back.load(SeqCst) }
    }

    pub fn is_checkpointing(&self) -> bool {
        try_lock(&self.checkpointing).is_none()
    }

    /// Waits for a running checkpoint, which after a VACUUM can take longer than a client will.
    pub fn falls_idle_by(&self, deadline: Instant) -> bool {
        while self.is_checkpointing() {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        true
    }

    /// Takes in the file's length. Returns for how long it has been too long to cut quickly.
    pub fn slow_to_cut_for(&self, bytes: u64) -> Option<Duration> {
        let mut since = lock(&self.slow_to_cut_since);
        *since = (bytes > SLOW_TO_CUT_BYTES).then(|| since.unwrap_or_else(Instant::now));
        since.map(|at| at.elapsed())
    }

    /// Takes in the length that a commit left.
    pub fn note_commit(&self, frames: u32) {
        // A WAL that is no longer than before has started over.
        if self.frames.swap(frames, SeqCst) >= frames {
            self.copied.store(0, SeqCst);
        }
    }

    /// Runs a checkpoint of `schema`, or of all, when no other runs, and takes in what it found.
    pub fn measure(
        &self,
        schema: Option<&str>,
        checkpoint: impl FnOnce() -> Result<Checkpointed>,
    ) -> Result<Checkpointed> {
        let _alone = lock(&self.checkpointing);
        let known = self.frames.load(SeqCst);
        let done = checkpoint()?;
        if schema.is_none_or(|name| name.eq_ignore_ascii_case("main"))
            && (done.frames >= 0 || !done.busy)
        {
            let count = |frames: i64| u32::try_from(frames).unwrap_or(0);
            self.copied.store(count(done.copied), SeqCst);
            self.held_back.store(done.frames - done.copied > DUE_FRAMES.into(), SeqCst);
            if done.mode == CheckpointMode::Truncate && !done.busy {
                *lock(&self.slow_to_cut_since) = None;
            }
            // Another process may have changed the WAL. A commit of ours since then knows better.
            let _ = self.frames.compare_exchange(known, count(done.frames), SeqCst, SeqCst);
        }
        Ok(done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_cut_is_long_afresh() {
        use CheckpointMode::{Passive, Truncate};

        for (mode, busy, forgets) in
            [(Truncate, false, true), (Truncate, true, false), (Passive, false, false)]
        {
            let wal = WalTracker::default();
            wal.slow_to_cut_for(SLOW_TO_CUT_BYTES + 1).unwrap();
            wal.measure(None, || Ok(Checkpointed { mode, busy, frames: 0, copied: 0 })).unwrap();
            assert_eq!(lock(&wal.slow_to_cut_since).is_none(), forgets, "{mode:?}, busy: {busy}");
        }
    }
}
