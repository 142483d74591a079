//! Noticing that `state.db` or its WAL was replaced, deleted or written over while it was open.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, MutexGuard, Weak};
use std::thread::sleep;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use super::examiner::{Case, Examiner, SETTLE_TIME, Sign};
use super::wal_links::SUFFIXES;
use super::watch::{self, Companions, Stamp};
use super::{DatabaseFile, State};
use crate::state::db::{Control, SlotState};
use crate::state::sqlite::CheckpointMode;
use crate::sys::files::FileId;
use crate::sys::held::Held;
use crate::sys::sync::lock;

impl DatabaseFile {
    /// Closes all connections if the files are no longer as SQLite left them, and has the
    /// examiner look at them. The caller must not hold a slot's lock.
    pub fn check(&self) {
        drop(self.checked());
    }

    /// Checks, and tells whether the file is still open and not known to be damaged.
    pub fn passes_check(&self) -> bool {
        let state = self.checked();
        state.identity.is_some() && !state.is_damaged
    }

    /// Follows a request, which may have been the one to open the WAL.
    pub fn check_for_new_wal(&self) {
        if !lock(&self.watch).has_wal() {
            self.check();
        }
    }

    /// Follows a failed request. Whether its connection was closed for a reason that has passed,
    /// so that the request may succeed on a new one.
    pub fn was_put_right(&self, control: &Control) -> bool {
        !self.checked().is_damaged && control.is_stale()
    }

    /// Names the one who looks at the files when there is a sign of damage.
    pub fn set_examiner(&self, examiner: Weak<dyn Examiner>) {
        let _ = self.examiner.set(examiner);
    }

    /// Runs a checkpoint, unless it would write into a file that is no longer ours, or spread
    /// damage from the WAL. The next [`Self::check`] deals with either.
    pub fn guard_checkpoint<T>(&self, checkpoint: impl FnOnce() -> T) -> Option<T> {
        if !self.verify_wal() {
            return None;
        }
        {
            let mut watch = lock(&self.watch);
            if Stamp::of(&self.path).is_some_and(|now| watch.was_written_over(now)) {
                return None;
            }
            watch.begin_checkpoint();
        }
        let done = checkpoint();
        lock(&self.watch).end_checkpoint();
        Some(done)
    }

    /// False if frames that the main file lacks are damaged.
    pub(super) fn verify_wal(&self) -> bool {
        let Some((wal, index, skip)) = lock(&self.watch).unverified() else { return true };
        match index.matches(&wal, skip) {
            Ok(true) => lock(&self.watch).note_verified(index),
            // Unless the WAL has started over meanwhile.
            Ok(false) if lock(&self.watch).index().is_some_and(|now| now.salt == index.salt) => {
                self.wal_is_broken.store(true, SeqCst);
                return false;
            }
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "cannot check the WAL"),
        }
        true
    }

    /// Takes the file's lock, having done what [`Self::check`] says.
    pub(super) fn checked(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        if let Some(identity) = state.identity {
            self.compare(&mut state, identity);
        }
        if self.wal_is_broken.load(SeqCst) {
            self.examine(&mut state, Sign::BrokenWal);
        }
        if let Some(error) = self.damage.take_suspicion()
            && self.examiner().is_some_and(|examiner| examiner.looks_into_errors())
        {
            self.examine(&mut state, Sign::Error(error));
        }
        state
    }

    fn compare(&self, state: &mut State, identity: FileId) {
        match fs::metadata(&self.path).map(|about| Stamp::from(&about)) {
            Ok(now) if now.id == identity => {
                let mut watch = lock(&self.watch);
                let companions = watch.keep_companions();
                let was_written_over = watch.was_written_over(now);
                drop(watch);
                match companions {
                    Companions::Split => self.examine(state, Sign::SplitWal),
                    _ if was_written_over => self.examine(state, Sign::WrittenOver),
                    Companions::Mixed => self.examine(state, Sign::BrokenWal),
                    Companions::Lost => {
                        tracing::warn!("state.db-wal or -shm was deleted while open; reopening");
                        self.close_all(state, close_with_own_wal);
                    }
                    Companions::InPlace => {}
                }
            }
            // The whole home was moved. Like stock, carry on with the open descriptors.
            Err(_) if !self.path.parent().is_some_and(Path::exists) => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {}
            _ => self.close_replaced(state, identity),
        }
    }

    /// Another file has this name now, or none has. The WAL belongs to the old one.
    fn close_replaced(&self, state: &mut State, old: FileId) {
        tracing::warn!("state.db was replaced or removed while open; reopening it");
        let was_moved_aside =
            Held::find(old).is_some_and(|old| old.has_name()) && watch::header_of(old).is_some();
        // Another process may have made a WAL for the new file already, so only ours goes.
        let ours = SUFFIXES
            .map(|suffix| self.companion(suffix))
            .map(|path| (FileId::of(&path).filter(|id| Held::find(*id).is_some()), path));
        let index = Cell::new(lock(&self.watch).index());
        self.close_all(state, |slot| {
            // A commit that is under way still lands, so only the last reading is final.
            if slot.conn().is_some() {
                index.set(lock(&self.watch).index().or(index.get()));
            }
            // The old file may have been moved aside to be kept, so it gets its last commits.
            close_with_own_wal(slot);
        });
        for (identity, path) in ours {
            if identity.is_some() && identity == FileId::of(&path) {
                let _ = fs::remove_file(path);
            }
        }
        if !self.path.exists() {
            // Hermes restores a snapshot by unlinking the file and then moving a copy in.
            sleep(SETTLE_TIME);
        }
        if !was_moved_aside && Stamp::of(&self.path).is_none_or(|new| new.bytes == 0) {
            self.examine(state, Sign::Deleted(index.get().and_then(|index| index.version())));
        }
    }

    /// Closes everything without writing to the files, and hands them to the examiner.
    pub(super) fn examine(&self, state: &mut State, sign: Sign) {
        tracing::warn!("{sign}; checking state.db");
        let known = lock(&self.watch).known();
        self.close_all(state, close_without_checkpoint);
        let mut case = Case::new(&self.path, sign, known, self.lifecycle.clone());
        if case.sign == Sign::WrittenOver {
            case.settle();
        }
        state.is_damaged = self.examiner().is_some_and(|examiner| !examiner.examine(&mut case));
        if !state.is_damaged {
            self.empty_leftover_wal();
        }
        // Whatever was met up to now, was met in the files that have just been examined.
        self.damage.take_suspicion();
        self.wal_is_broken.store(false, SeqCst);
    }

    fn examiner(&self) -> Option<Arc<dyn Examiner>> {
        self.examiner.get()?.upgrade()
    }
}

/// Copies the open WAL into the open main file, whatever their names are now.
fn close_with_own_wal(slot: &mut SlotState) {
    slot.abort();
    let copied = slot.conn().map(|conn| conn.checkpoint(None, CheckpointMode::Passive));
    if let Some(Err(error)) = copied {
        tracing::debug!(%error, "a connection could not checkpoint the old file");
    }
    close_without_checkpoint(slot);
}

/// Nor does SQLite then remove whichever file has the WAL's name.
fn close_without_checkpoint(slot: &mut SlotState) {
    let told = slot.conn().map(|conn| conn.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true));
    if let Some(Err(error)) = told {
        tracing::error!(%error, "cannot keep a connection from checkpointing as it closes");
    }
    slot.close();
}
