//! What this process knows of the WAL's length.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::error::Result;
use super::sqlite::{CheckpointMode, Checkpointed};
use crate::sys::sync::{lock, try_lock};

/// Frames not yet copied at which a checkpoint is due: SQLite's own default.
pub const DUE_FRAMES: u32 = 1000;
/// The length at which writers are held for a moment, so that the WAL starts over.
pub const RESTART_FRAMES: u32 = 4000;
/// The length at which maintenance has fallen behind, and a writer checkpoints by itself.
pub const OVERDUE_FRAMES: u32 = 10_000;
/// The bytes of the longest file that is cut back while writers wait. Freeing blocks is slow.
pub const QUICKLY_CUT: u64 = 64 << 20;

/// How long the WAL is, as far as this process knows.
#[derive(Default)]
pub struct Wal {
    frames: AtomicU32,
    copied: AtomicU32,
    /// A reader kept the last checkpoint from copying much. What piles up behind it is for
    /// maintenance to copy, and not in a writer's turn.
    held_back: AtomicBool,
    /// Since when the file has been longer than [`QUICKLY_CUT`].
    long_since: Mutex<Option<Instant>>,
    /// Held during a checkpoint, since SQLite would tell a second one "busy".
    /// Never held while waiting for a turn.
    checkpointing: Mutex<()>,
}

impl Wal {
    pub fn frames(&self) -> u32 {
        self.frames.load(SeqCst)
    }

    /// Waits for a running checkpoint, which after a VACUUM can take longer than a client will.
    pub fn falls_idle_by(&self, deadline: Instant) -> bool {
        while try_lock(&self.checkpointing).is_none() {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        true
    }

    pub fn is_held_back(&self) -> bool {
        self.held_back.load(SeqCst)
    }

    /// Takes in the file's length. Returns for how long it has been too long to cut quickly.
    pub fn long_for(&self, bytes: u64) -> Option<Duration> {
        let mut since = lock(&self.long_since);
        *since = (bytes > QUICKLY_CUT).then(|| since.unwrap_or_else(Instant::now));
        since.map(|at| at.elapsed())
    }

    pub fn backlog(&self) -> u32 {
        self.frames().saturating_sub(self.copied.load(SeqCst))
    }

    /// Takes in the length that a commit left.
    pub fn note_commit(&self, frames: u32) {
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
        let known = self.frames();
        let done = checkpoint()?;
        if schema.is_none_or(|name| name.eq_ignore_ascii_case("main"))
            && (done.frames >= 0 || !done.busy)
        {
            let count = |frames: i64| u32::try_from(frames).unwrap_or(0);
            self.copied.store(count(done.copied), SeqCst);
            self.held_back.store(done.frames - done.copied > DUE_FRAMES.into(), SeqCst);
            if done.mode == CheckpointMode::Truncate && !done.busy {
                *lock(&self.long_since) = None;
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
            let wal = Wal::default();
            wal.long_for(QUICKLY_CUT + 1).unwrap();
            wal.measure(None, || Ok(Checkpointed { mode, busy, frames: 0, copied: 0 })).unwrap();
            assert_eq!(lock(&wal.long_since).is_none(), forgets, "{mode:?}, busy: {busy}");
        }
    }
}
