//! Noticing that `state.db` was replaced or written over while it was open.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use super::{DatabaseFile, State};
use crate::state::db::{Phase, SlotState};
use crate::state::sqlite::CheckpointMode;
use crate::sys::files::{self, FileId};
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
    /// The caller must not hold a slot's lock.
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
        // `close_all` holds this lock while it waits for the caller's slot.
        let Some(mut state) = try_lock(&self.state) else { return false };
        state.at_rest =
            before.filter(|_| is_complete).map(|(main, wal)| AtRest { main, wal, checkpoints });
        true
    }

    /// Takes the file's lock, having done what [`Self::check`] says.
    pub(super) fn checked(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let Some(identity) = state.identity else { return state };
        match fs::metadata(&self.path) {
            Ok(about) if FileId::from(&about) == identity => {
                if let Some(rest) = state.at_rest.take_if(|rest| rest.main != stamp_of(&about))
                    && self.checkpoints.load(SeqCst) == rest.checkpoints
                    && stamp(&self.companion("-wal")) == Some(rest.wal)
                {
                    self.close_overwritten(&mut state);
                }
            }
            // The whole home was moved. Like stock, carry on with the open descriptors.
            Err(_) if !self.path.parent().is_some_and(Path::exists) => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {}
            _ => self.close_replaced(&mut state),
        }
        state
    }

    /// Another file has this name now, or none has. The WAL belongs to the old one.
    fn close_replaced(&self, state: &mut State) {
        tracing::warn!("state.db was replaced or removed while open; reopening it");
        // Another process may have made a WAL for the new file already, so only ours goes.
        let ours = files::open_files();
        let stale = ["-wal", "-shm"]
            .map(|suffix| self.companion(suffix))
            .map(|path| (FileId::of(&path), path));
        self.close_all(state, |slot| {
            slot.abort();
            // The old file may have been moved aside to be kept, so it gets its last commits.
            let copied = slot.conn().map(|conn| conn.checkpoint(None, CheckpointMode::Passive));
            if let Some(Err(error)) = copied {
                tracing::debug!(%error, "a connection could not checkpoint the old file");
            }
            slot.close();
        });
        for (identity, path) in stale {
            if identity.is_some_and(|id| ours.contains(&id)) && identity == FileId::of(&path) {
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
    fn close_overwritten(&self, state: &mut State) {
        tracing::warn!("state.db was changed from outside while open; reopening it");
        self.close_all(state, SlotState::close);
        let mut before = None;
        while before != Some(stamp(&self.path)) && !self.lifecycle.reached(Phase::Draining) {
            before = Some(stamp(&self.path));
            sleep(SETTLE_TIME);
        }
    }
}
