//! Noticing that `state.db` was replaced or written over while it was open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use super::{DatabaseFile, State};
use crate::state::actor::Phase;
use crate::state::seat::Place;
use crate::state::sqlite::CheckpointMode;
use crate::sys::files::FileId;
use crate::sys::sync::{lock, try_lock};

/// How long a file that is being replaced must stay as it is before we open it.
const SETTLE_TIME: Duration = Duration::from_millis(200);

/// A file's length and time of last change.
type Stamp = (u64, i64, i64);

fn stamp_of(about: &fs::Metadata) -> Stamp {
    (about.len(), about.mtime(), about.mtime_nsec())
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().as_ref().map(stamp_of)
}

/// The files as they were when the WAL last held nothing that the main file lacked.
pub struct AtRest {
    main: Stamp,
    wal: Stamp,
    checkpoints: u64,
}

impl DatabaseFile {
    /// Closes all connections if the file is no longer the one that they opened.
    /// The caller must not hold a seat's lock.
    pub fn check(&self) {
        drop(self.checked());
    }

    /// Must precede each checkpoint, since those are how we ourselves change the main file.
    pub fn note_checkpoint(&self) {
        self.checkpoints.fetch_add(1, SeqCst);
    }

    /// Remembers how the files look, if `checkpoint` finds that nothing is left to copy.
    /// False if it should be tried again.
    pub fn note_at_rest(&self, checkpoint: impl FnOnce() -> bool) -> bool {
        let stamps = || stamp(&self.path).zip(stamp(&self.companion("-wal")));
        let (checkpoints, before) = (self.checkpoints.load(SeqCst) + 1, stamps());
        let is_complete = checkpoint() && stamps() == before;
        // A reset holds this lock while it waits for the caller's seat.
        let Some(mut state) = try_lock(&self.state) else { return false };
        state.at_rest =
            before.filter(|_| is_complete).map(|(main, wal)| AtRest { main, wal, checkpoints });
        true
    }

    pub(super) fn checked(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let Some(identity) = state.identity else { return state };
        match fs::metadata(&self.path) {
            Ok(about) if FileId::from(&about) == identity => {
                if let Some(rest) = state.at_rest.take_if(|rest| rest.main != stamp_of(&about))
                    && self.checkpoints.load(SeqCst) == rest.checkpoints
                    && stamp(&self.companion("-wal")) == Some(rest.wal)
                {
                    self.leave_overwritten(&mut state);
                }
            }
            // The whole home was moved. Like stock, carry on with the open descriptors.
            Err(_) if !self.path.parent().is_some_and(Path::exists) => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {}
            _ => self.leave_replaced(&mut state),
        }
        state
    }

    /// Another file has this name now, or none has. The WAL belongs to the old one.
    fn leave_replaced(&self, state: &mut State) {
        tracing::warn!("state.db was replaced or removed while open; reopening it");
        let held: Vec<_> = fs::read_dir("/dev/fd")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|fd| FileId::of(&fd.path()))
            .collect();
        let stale = ["-wal", "-shm"]
            .map(|suffix| self.companion(suffix))
            .map(|path| (FileId::of(&path), path));
        self.close_all(state, |place| {
            place.abort();
            // The old file may have been moved aside to be kept, so it gets its last commits.
            if let Some(open) = &place.open {
                let _ = open.conn.checkpoint(None, CheckpointMode::Passive);
            }
            place.close();
        });
        for (identity, path) in stale {
            if identity.is_some_and(|id| held.contains(&id)) && identity == FileId::of(&path) {
                let _ = fs::remove_file(path);
            }
        }
        if !self.path.exists() {
            // Hermes restores a snapshot by unlinking the file and then moving a copy in.
            sleep(SETTLE_TIME);
        }
    }

    /// The file changed although the WAL had nothing for it: it was written over, as by
    /// `hermes import`. Closing drops the cached pages and the WAL, and is harmless otherwise.
    fn leave_overwritten(&self, state: &mut State) {
        tracing::warn!("state.db was changed from outside while open; reopening it");
        self.close_all(state, Place::close);
        let mut before = None;
        while before != Some(stamp(&self.path)) && !self.signals.reached(Phase::Draining) {
            before = Some(stamp(&self.path));
            sleep(SETTLE_TIME);
        }
    }
}
