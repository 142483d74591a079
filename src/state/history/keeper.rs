//! The history's thread: it settles doubts, starts generations, and has old ones removed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rusqlite::ffi;

use super::audit::{Comparison, ROWS_DIFFER};
use super::log::Event;
use super::store::{self, Base};
use super::time::Moment;
use super::timeline::{Need, OpenDoubts, Timeline};
use super::{History, digest, retention};
use crate::hermes::schema;
use crate::state::db::{Cancel, OpenConnection, Phase, Role, Slot, WaitLimit};
use crate::state::error::{Error, Result};
use crate::state::recovery::{RESERVE_BYTES, check_file, copy, space};
use crate::state::schedule::TURN_TIMEOUT;
use crate::state::sqlite::Access;
use crate::sys::sync::lock;

/// After a snapshot, the next waits this many times as long as that one took, within limits.
/// A process that keeps writing past the daemon must not keep the disk busy.
const REST_FACTOR: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(600);
/// How soon a failure, such as a full disk, is tried again at the earliest.
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// How often the age of the generations is looked at.
const LOOK_INTERVAL: Duration = Duration::from_secs(3600);

/// A read transaction on the database exactly as it is after the log's last record.
pub(super) struct View {
    pub conn: OpenConnection,
    slot: Arc<Slot>,
    pub moment: Moment,
}

impl History {
    /// Works whenever the alarm says so, until it is stopped.
    pub fn run(&self) {
        let mut was_cut_short = false;
        while self.alarm.wait() {
            // The last client's leaving closes the file at once, and so cuts the work short. The
            // second try keeps it open, or short commands would never get a history.
            let keep_open = was_cut_short || !self.db.file().in_use();
            let started = Instant::now();
            let outcome = self.catch_up(keep_open);
            let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
            was_cut_short = false;
            match outcome {
                Ok(took_snapshot) => {
                    self.alarm.rest(if took_snapshot { rest } else { Duration::ZERO });
                    self.alarm.ring_after(LOOK_INTERVAL);
                }
                Err(error) if is_passing(&error) => {
                    was_cut_short = true;
                    self.alarm.ring_soon();
                }
                Err(_) => {
                    self.alarm.rest(rest);
                    self.alarm.ring_after(rest.max(RETRY_DELAY));
                }
            }
        }
    }

    /// Makes the history reach the present. Returns whether that took a snapshot.
    pub(super) fn catch_up(&self, keep_open: bool) -> Result<bool> {
        let _alone = lock(&self.keeping);
        let settings = self.db.config().history;
        if !settings.enabled || store::size(self.db.file().path()) == 0 {
            *lock(&self.failure) = None;
            return self.prune().map(|()| false);
        }
        let outcome = self.settle_and_renew(keep_open);
        let pruned = self.prune();
        let outcome = outcome.and_then(|took_snapshot| pruned.map(|()| took_snapshot));
        match &outcome {
            Ok(_) => *lock(&self.failure) = None,
            Err(error) if is_passing(error) => {}
            Err(error) => {
                self.db.note_failure("keeping the history", error);
                *lock(&self.failure) = Some(error.to_string());
                let newest = self.store.bases().pop();
                let (from, bytes) = newest.map_or((0, 0), |it| (it.seq, store::size(&it.path)));
                if self.store.bytes_from(from) > bytes + settings.max_bytes(bytes) {
                    let why =
                        format!("its log is at the limit, and no snapshot can be taken ({error})");
                    self.with_recorder(|recorder| recorder.stop(why));
                }
            }
        }
        outcome
    }

    fn settle_and_renew(&self, keep_open: bool) -> Result<bool> {
        let mut keep_open = keep_open.then(|| self.db.file().keep_open());
        let view = self.view(false)?;
        let need = self.settle(&view)?;
        drop(view);
        let is_due = self.store.bases().last().is_none_or(|base| {
            retention::is_due(base, self.store.bytes_from(base.seq), &self.db.config().history)
                || self.finds_damage_in(base)
        });
        if matches!(need, Need::Nothing) && !is_due {
            return Ok(false);
        }
        if matches!(need, Need::Nothing) {
            // Or else the new snapshot would make such damage part of the history.
            self.audit()?;
        }
        let partial = self.store.partial()?;
        let bytes = store::size(self.db.file().path()) + self.db.file().wal_bytes();
        space::require("the history's snapshot", &partial, bytes + RESERVE_BYTES)?;
        let view = self.view(true)?;
        copy::to_file(&view.conn, &partial, view.slot.control(), |_, _| {})?;
        let moment = view.moment;
        drop(view);
        keep_open.take();
        self.verify_and_add(partial, moment).map(|()| true)
    }

    /// Takes the write turn for a moment, to compare the database's version with the log's.
    pub(super) fn look(&self) -> Result<()> {
        let _keep_open = self.db.file().keep_open();
        let doubts = self.doubts.load(SeqCst);
        self.view(false)?;
        if self.doubts.load(SeqCst) != doubts {
            self.alarm.ring_soon();
        }
        Ok(())
    }

    pub(super) fn view(&self, starts_generation: bool) -> Result<View> {
        self.db.file().check();
        let slot = self.db.file().new_slot(Role::Background, Cancel::default());
        let conn = self.db.file().open(&slot, Access::ReadOnly)?;
        slot.control().wait_for_locks(Instant::now() + TURN_TIMEOUT);
        // A connection finds the WAL only by reading.
        conn.execute_batch("PRAGMA schema_version")?;
        conn.start_capture();
        conn.prepare_capture(0);
        let _turn = self.db.queue().wait(&slot, WaitLimit::Timeout(TURN_TIMEOUT))?;
        slot.control().wait_for_locks_unless_writers_queue(Instant::now() + TURN_TIMEOUT);
        let version = conn.version();
        conn.execute_batch("BEGIN; PRAGMA schema_version")?;
        if version.is_none() || conn.version() != version {
            // Another process committed meanwhile.
            return Err(Error::locked());
        }
        let moment = self.quietly(|recorder| {
            recorder.observe(version);
            match starts_generation {
                true => recorder.start_generation(),
                false => Ok(Moment::now(recorder.last_seq())),
            }
        })?;
        Ok(View { conn, slot, moment })
    }

    /// Settles the doubts that a comparison can, and returns what is needed after that.
    fn settle(&self, view: &View) -> Result<Need> {
        let Some(base) = self.store.bases().pop() else { return Ok(Need::Snapshot) };
        let through = view.moment.seq;
        let timeline = Timeline::read(&self.store, std::slice::from_ref(&base), through)?;
        let Need::Check(OpenDoubts { from }) = timeline.need else { return Ok(timeline.need) };
        let comparison = self.compare_as_of(&view.conn, &base, through)?;
        let is_overwritten = comparison == Comparison::Overwritten;
        // Once the difference is on record, the history can no longer heal it. So the healer
        // gets one try first.
        if !self.healer_was_asked.swap(is_overwritten, SeqCst) && is_overwritten {
            self.db.damage().record(ROWS_DIFFER);
            return Err(Error::locked());
        }
        if is_overwritten {
            self.keep_last_commit()?;
        }
        let agrees = comparison == Comparison::Same;
        tracing::debug!(agrees, "compared state.db with the history");
        self.with_recorder(|recorder| recorder.log(Event::Checked { from, through, agrees }));
        Ok(if agrees { Need::Nothing } else { Need::Snapshot })
    }

    fn verify_and_add(&self, file: tempfile::TempPath, moment: Moment) -> Result<()> {
        let lifecycle = self.db.lifecycle().clone();
        let cancel = Cancel::when(move || lifecycle.reached(Phase::Draining));
        if let Some(problem) = check_file(&self.db, &file, &cancel)?.first() {
            self.db.damage().record(problem);
            return Err(Error::Unavailable(format!("state.db is damaged ({problem})")));
        }
        let base = self.describe(&file, moment, &cancel)?;
        let _files = lock(&self.files);
        self.keep_what_was_lost(&base)?;
        let path = self.store.add_base(file, &base)?;
        tracing::info!(path = %path.display(), "the history has a new snapshot");
        Ok(())
    }

    /// What goes into the name of the snapshot in `file`.
    pub(super) fn describe(&self, file: &Path, at: Moment, cancel: &Cancel) -> Result<Base> {
        let conn = self.open_scratch(file, cancel)?;
        Ok(Base {
            path: file.into(),
            seq: at.seq,
            at: at.at,
            // A database that is not Hermes's, or not yet, has none.
            messages: schema::totals(&conn).map_or(0, |(_, messages, _)| messages),
            digest: digest::of(&conn)?,
            checksum: store::checksum(file)?,
        })
    }
}

/// Whether the work only met a busy or closing database.
pub(super) fn is_passing(error: &Error) -> bool {
    matches!(error, Error::ShuttingDown)
        || error.is(ffi::SQLITE_INTERRUPT)
        || error.is(ffi::SQLITE_BUSY)
}
