//! The continuous history: verified snapshots, and a log of the row changes of every commit.
//!
//! | Term | Meaning |
//! |---|---|
//! | Generation | A snapshot, its *base*, and the log from there to the next one. |
//! | Moment | The state of the database after one record of the log. |
//! | Version | A cheap name for a state of the live database, which any commit changes. |
//! | Doubt | A record that says that the log may lack a change, as when a version is unknown. |
//! | Digest | A hash of all rows that the log keeps current. Comparing it settles a doubt. |
//!
//! A commit goes from `sqlite/capture.rs` to the `recorder`, on the writer's thread and within
//! its turn. The `keeper` settles doubts, and takes a snapshot when the log does lack something.
//! `timeline` works out what can be restored, and `replay` builds it.
//!
//! The locks are taken in this order: `keeping`, the running backup or restore, the write turn,
//! `files`, `recorder`. Whoever holds one of the last two leaves `state.db` alone, so the last
//! commit can be rebuilt while that file is closed.

mod audit;
mod digest;
mod export;
mod forget;
mod keeper;
mod last_close;
mod log;
mod loss;
mod owned;
mod plan;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod recorder;
mod replay;
mod report;
mod restore;
mod retention;
mod store;
mod time;
mod timeline;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub use audit::Comparison;
pub use export::{Exported, Extent, export};
pub use forget::Forgotten;
pub use plan::{Counts, Plan, Wanted};
pub use report::Report;
pub use restore::Undo;
pub use store::folder;

use super::checkpoint::Checkpointer;
use super::db::{Cancel, Database};
use super::error::{Error, Result};
use super::recovery::Backups;
use super::sqlite::{Conn, Version};
use crate::hermes::home::Home;
use crate::sys::alarm::Alarm;
use crate::sys::sync::lock;
use log::{Doubt, Event};
use recorder::Recorder;
use store::Store;
use timeline::{Need, Timeline};

/// Whether the history leads to the last commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Complete,
    /// It has every commit of the daemon's. But the file changed while nobody watched, as damage
    /// makes it do, and has not been compared since: a write past the daemon might be missing.
    Unconfirmed,
    /// It does not, for this reason.
    Incomplete(String),
}

/// Whether the Hermes that last wrote in this home stops making trigrams at a NUL.
pub fn nul_ended_trigrams(home: &Home) -> bool {
    Recorder::resume(Store::new(home)).nul_ends_trigrams()
}

pub struct History {
    db: Arc<Database>,
    checkpointer: Arc<Checkpointer>,
    backups: Arc<Backups>,
    store: Store,
    /// Whether this layer is the one that keeps the home's history.
    is_kept: AtomicBool,
    /// Made on first use.
    recorder: Mutex<Option<Recorder>>,
    /// Goes up with each doubt, since any may stand for a change of schema.
    doubts: AtomicU64,
    /// Whether the latest comparison found overwritten text, and reported it.
    healer_was_asked: AtomicBool,
    alarm: Alarm,
    /// Held while doubts are settled and a snapshot is taken.
    keeping: Mutex<()>,
    /// Held to read, add or remove files other than the open segment.
    files: Mutex<()>,
    /// Why the history could not be brought up to date, until it is.
    failure: Mutex<Option<String>>,
}

impl History {
    /// It records nothing until [`Self::start`].
    pub fn new(
        db: Arc<Database>,
        checkpointer: Arc<Checkpointer>,
        backups: Arc<Backups>,
    ) -> Arc<Self> {
        let (is_kept, recorder, doubts, alarm, keeping, files, failure) = Default::default();
        let store = Store::new(db.home());
        Arc::new(Self {
            db,
            checkpointer,
            backups,
            store,
            is_kept,
            recorder,
            doubts,
            healer_was_asked: AtomicBool::new(false),
            alarm,
            keeping,
            files,
            failure,
        })
    }

    /// Begins to record. The caller holds the home's lock, and gives [`Self::run`] a thread.
    pub fn start(&self) {
        self.store.sweep();
        self.is_kept.store(true, SeqCst);
    }

    pub fn stop(&self) {
        self.alarm.stop();
    }

    pub fn is_kept(&self) -> bool {
        self.is_kept.load(SeqCst)
    }

    fn is_on(&self) -> bool {
        self.is_kept() && self.db.config().history.enabled
    }

    /// Has the commits of a connection to `state.db` recorded, if the history is on. Each of its
    /// transactions needs [`Self::before_write`] and [`Self::after_write`].
    pub fn watch(&self, conn: &Conn) {
        if self.is_on() {
            conn.start_capture();
        }
    }

    /// Takes note of a client that has opened the file, with its rule for trigrams if it has one.
    pub fn client_arrived(&self, nul_ends_trigrams: Option<bool>) {
        if self.is_kept() {
            if let Some(rule) = nul_ends_trigrams {
                self.with_recorder(|recorder| recorder.set_nul_ends_trigrams(rule));
            }
            if self.has_one_client() {
                self.alarm.ring_soon();
            }
        }
    }

    fn has_one_client(&self) -> bool {
        self.db.stats().snapshot().clients == 1
    }

    pub fn before_write(&self, conn: &Conn) {
        conn.prepare_capture(self.doubts.load(SeqCst));
    }

    /// Logs the commit that `conn` has just made, if any. The caller still has the write turn.
    pub fn after_write(&self, conn: &Conn) {
        if let Some(commit) = conn.take_commit() {
            crate::testing::pause::point("history-record");
            self.with_recorder(|recorder| recorder.commit(&commit));
        }
    }

    /// Looks for a commit that was not logged. The caller has the write turn.
    pub fn notice(&self, conn: &Conn) {
        conn.version().into_iter().for_each(|version| self.notice_version(version));
    }

    /// The same, given the state of the database.
    pub fn notice_version(&self, version: Version) {
        if self.is_on() {
            self.with_recorder(|recorder| recorder.observe(Some(version)));
        }
    }

    /// Takes note that `state.db` is another file now, which the log may not lead to.
    pub fn note_replacement(&self) {
        self.try_again();
        if self.is_on() {
            self.with_recorder(|recorder| recorder.doubt(Doubt::OutsideCommit));
        }
    }

    /// Drops a failure that was met in the database's former content, and has the new one tried.
    fn try_again(&self) {
        if lock(&self.failure).take().is_some() {
            self.alarm.ring_soon();
        }
    }

    /// Runs `work`, and wakes the keeper if that leaves it something to do.
    fn with_recorder<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> T {
        let (result, news) = self.record(work);
        if news.doubt || news.full_segment {
            self.alarm.ring_soon();
        }
        result
    }

    /// Runs `work` for the keeper, which deals with any doubt itself.
    fn quietly<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> T {
        self.record(work).0
    }

    fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> T) -> (T, recorder::News) {
        let mut recorder = lock(&self.recorder);
        let recorder = recorder.get_or_insert_with(|| Recorder::resume(self.store.clone()));
        let (result, news) = (work(recorder), recorder.take_news());
        self.doubts.fetch_add(news.doubt.into(), SeqCst);
        (result, news)
    }

    fn nul_ends_trigrams(&self) -> bool {
        self.with_recorder(|recorder| recorder.nul_ends_trigrams())
    }

    /// The caller holds `files`.
    fn timeline(&self) -> Result<Timeline> {
        let bases = self.store.bases();
        Timeline::read(&self.store, &bases, self.with_recorder(|recorder| recorder.last_seq()))
    }

    /// What keeps the history from following the database, for `status`.
    pub fn warning(&self) -> Option<String> {
        let stopped = lock(&self.recorder).as_ref().and_then(|it| it.failure().map(str::to_owned));
        let why = stopped.or_else(|| lock(&self.failure).clone()).filter(|_| self.is_on())?;
        Some(format!("the history is not being kept up: {why}; see `hermes-sidecar history`"))
    }

    /// The answer lasts only while the caller has the write turn, or all is closed.
    pub fn reach(&self) -> Reach {
        let _files = lock(&self.files);
        match self.timeline() {
            Ok(timeline) => self.reach_of(&timeline),
            Err(error) => Reach::Incomplete(error.to_string()),
        }
    }

    fn reach_of(&self, timeline: &Timeline) -> Reach {
        let incomplete = |why: &str| Reach::Incomplete(why.into());
        match timeline.generations.last() {
            _ if !self.is_on() => incomplete("the history is turned off"),
            None => incomplete("the history has no snapshot yet"),
            Some(newest) => match (newest.stop, newest.unconfirmed_after) {
                (Some(stop), _) => incomplete(stop.cause()),
                (None, Some(_)) => Reach::Unconfirmed,
                (None, None) => Reach::Complete,
            },
        }
    }

    /// Writes the database as of the last commit to `target`, as one synced file with no WAL.
    pub fn rebuild_last(&self, target: &Path, cancel: &Cancel) -> Result<()> {
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        if let Reach::Incomplete(why) = self.reach_of(&timeline) {
            return Err(Error::Unavailable(format!("the history is incomplete: {why}")));
        }
        self.rebuild(&timeline, timeline.newest()?.last_commit(), target, cancel, &|_| {})
    }

    /// Goes on with the log for a file from [`Self::rebuild_last`], which is closed and is, or is
    /// about to be renamed to, `state.db`.
    pub fn resume_from(&self, file: &Path) {
        self.try_again();
        let _files = lock(&self.files);
        let need = self.timeline().map(|timeline| timeline.need);
        self.with_recorder(|recorder| {
            if let Ok(Need::Check(open)) = need {
                let (from, through) = (open.from, recorder.last_seq());
                recorder.log(Event::Checked { from, through, agrees: true });
            }
            recorder.adopt(Version::of_closed(file));
        });
    }
}
