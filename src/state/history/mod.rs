//! The history: a base with every row, and a log of the rows that have changed since.
//!
//! | Term | Meaning |
//! |---|---|
//! | Base | All rows at one record. A *generation* is a base and the log up to the next one. |
//! | Moment | The state of the database after one record. |
//! | Version | A cheap name for a state of the live database, which any commit changes. |
//! | Suspected gap | A record that says that the log may lack a change, as when a version is unknown. |
//! | Fingerprint | A hash of one row. The log keeps those of all rows current. |
//! | Comparison | Finding the rows whose fingerprints differ from the log's, and logging them. It closes the suspected gaps. |
//!
//! A commit goes from `sqlite/capture.rs` to the `recorder`, on the writer's thread and within its
//! turn. [`Past`] reads the files: `timeline` says which moments they have, and `replay` writes
//! one. This part knows no table of Hermes's, and decides nothing: `recovery` does.
//!
//! The locks are taken in this order: the write turn, the files ([`Past`]), the recorder.

mod base;
pub mod compaction;
pub mod counters;
mod export;
mod fingerprints;
mod log;
mod packing;
mod past;
mod patch;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod recorder;
mod replay;
mod retention;
mod rewrite;
mod schema;
pub mod scratch;
pub mod search_indexes;
mod store;
pub mod time;
mod timeline;
mod view;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

pub use base::{Base, RECORD_BYTES, visit_database};
pub use counters::Counters;
pub use export::{Exported, Extent, Frozen, age_beyond, export};
pub use fingerprints::{Differences, Fingerprints, RowSet, hashes_of};
pub use log::{Cause, Event, Finding, Record};
pub use past::Past;
pub use patch::patch;
pub use recorder::Tally;
pub use rewrite::{Editor, Rewritten, rewrite};
pub use schema::{Schema, Table};
pub use store::folder;
pub use time::Moment;
pub use timeline::{Gap, Timeline};
pub use view::View;

use super::db::{Cancel, Database};
use super::error::Result;
use super::sqlite::{Conn, Uncaptured, Version};
use crate::hermes::home::Home;
use crate::sys::sync::{lock, try_lock};
use recorder::Recorder;
use store::Store;

/// Whether the Hermes that last wrote in this home stops making trigrams at a NUL.
pub fn nul_ended_trigrams(home: &Home) -> bool {
    Recorder::resume(Store::new(home)).nul_ends_trigrams()
}

/// A home's bases, oldest first.
pub fn bases(home: &Home) -> Vec<Base> {
    Store::new(home).bases()
}

pub struct History {
    db: Arc<Database>,
    store: Store,
    /// Whether this layer is the one that keeps the home's history.
    is_kept: AtomicBool,
    recorder: OnceLock<Mutex<Recorder>>,
    /// Its lock is held to read, add or remove files other than the open segment.
    cache: Mutex<past::Cache>,
}

impl History {
    /// It records nothing until [`Self::start`].
    pub fn new(db: Arc<Database>) -> Arc<Self> {
        let (store, (is_kept, recorder, cache)) = (Store::new(db.home()), Default::default());
        Arc::new(Self { db, store, is_kept, recorder, cache })
    }

    /// Begins to record. The caller holds the home's lock.
    pub fn start(&self) {
        self.store.sweep();
        self.is_kept.store(true, SeqCst);
    }

    pub fn is_kept(&self) -> bool {
        self.is_kept.load(SeqCst)
    }

    pub fn is_on(&self) -> bool {
        self.is_kept() && self.db.config().history.enabled
    }

    pub fn recorder(&self) -> MutexGuard<'_, Recorder> {
        lock(self.recorder.get_or_init(|| Mutex::new(Recorder::resume(self.store.clone()))))
    }

    /// Locks the files, and reads which moments they have.
    pub fn past(&self, cancel: &Cancel) -> Result<Past<'_>> {
        let cache = lock(&self.cache);
        let state = Some(self.recorder()).map(|it| (it.position(), it.nul_ends_trigrams()));
        Past::read((&self.db, &self.store), cache, state.unwrap_or_default(), cancel)
    }

    /// Frees the memory that only makes the next comparison quicker.
    pub fn release_memory(&self) {
        try_lock(&self.cache).into_iter().for_each(|mut cache| cache.drop_fingerprints());
    }

    /// Has the commits of a connection to `state.db` recorded, if the history is on. Each of its
    /// transactions needs [`Self::before_write`] and [`Self::after_write`].
    pub fn watch(&self, conn: &Conn) {
        if self.is_on() {
            conn.start_capture();
        }
    }

    pub fn before_write(&self, conn: &Conn) {
        if conn.is_captured() {
            // Any suspected gap may stand for a change of schema.
            let suspected_gaps = self.recorder().tally().suspected_gaps;
            conn.prepare_capture(suspected_gaps);
        }
    }

    /// Logs the commit that `conn` has just made, if any. The caller still has the write turn.
    pub fn after_write(&self, conn: &Conn) {
        let Some(commit) = conn.take_commit() else { return };
        crate::testing::pause::point("history-record");
        // What cannot be read here, the next comparison finds.
        let (schema, counters) = conn.uninterrupted(|| {
            let may_have_changed = commit.uncaptured >= Some(Uncaptured::Schema);
            let schema = may_have_changed.then(|| Schema::read(conn).ok()).flatten();
            let wrote = commit.before != commit.after;
            (schema.map(|it| it.to_json()), wrote.then(|| counters::read(conn).ok()).flatten())
        });
        self.recorder().commit(commit, schema.as_deref(), counters);
    }

    /// Takes in the database's version. One that the log did not lead to is a suspected gap.
    pub fn observe(&self, version: Option<Version>) {
        if self.is_on() {
            version.into_iter().for_each(|version| self.recorder().observe(Some(version)));
        }
    }

    /// Notes that the log may lack a change.
    pub fn suspect(&self, cause: Cause) {
        if self.is_on() {
            self.recorder().suspect(cause);
        }
    }
}
