//! Bringing the history up to the present: closing its gaps, and giving it a base when one is due.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ffi};

use super::comparison::Comparison;
use super::{integrity, loss};
use crate::hermes::schema;
use crate::state::db::{Cancel, Database};
use crate::state::error::{Error, Result};
use crate::state::history::{
    Cause, Event, Finding, Fingerprints, History, Past, Schema, View, compaction,
};
use crate::state::sqlite::Conn;
use crate::sys::files;
use crate::sys::sync::lock;

pub const ROWS_DIFFER: &str = "rows of state.db differ from what was committed";
/// For how long a command tries, while the database is busy or another process keeps committing.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// When the rows are compared with the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    IfSuspected,
    /// This also finds values that were overwritten, which pass SQLite's own checks.
    Always,
}

pub struct CatchUp {
    db: Arc<Database>,
    history: Arc<History>,
    /// Held for one round, and by work that must keep rounds out.
    running: Mutex<()>,
    /// Whether the latest comparison found rows that look damaged, and reported them.
    healer_was_asked: AtomicBool,
    /// The record before the last gap that was checked for a loss.
    loss_checked: AtomicU64,
    /// Why the history could not be brought up to date, until it is.
    failure: Mutex<Option<String>>,
}

/// The right to compare and to add a base.
pub struct Turn<'c>(#[expect(dead_code, reason = "it is only held")] MutexGuard<'c, ()>);

impl CatchUp {
    pub fn new(db: Arc<Database>, history: Arc<History>) -> Arc<Self> {
        let (running, healer_was_asked, failure) = Default::default();
        let loss_checked = AtomicU64::new(u64::MAX);
        Arc::new(Self { db, history, running, healer_was_asked, loss_checked, failure })
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn(lock(&self.running))
    }

    /// What keeps the history from following the database, for `status`.
    pub fn warning(&self) -> Option<String> {
        let stopped = || self.history.recorder().failure().map(str::to_owned);
        let why = self.history.is_on().then(|| lock(&self.failure).clone().or_else(stopped))??;
        Some(format!("the history is not being kept up: {why}; see `hermes-sidecar history`"))
    }

    /// Drops a failure that was met in a database that has been replaced since.
    pub fn clear_failure(&self) {
        *lock(&self.failure) = None;
    }

    /// For a command: it keeps the file open, and tries again while that is busy.
    pub fn now(&self, turn: &Turn, compare: Compare) -> Result<()> {
        let (_keep_open, began) = (self.db.file().keep_open(), Instant::now());
        let mut tries = 0..;
        loop {
            match self.round(turn, compare) {
                Err(Error::ShuttingDown) => return Err(Error::ShuttingDown),
                // The healer and a new schema each take a round, however long that is.
                Err(error)
                    if is_passing(&error)
                        && (tries.next() < Some(4) || began.elapsed() < PATIENCE) =>
                {
                    std::thread::sleep(RETRY_PAUSE);
                }
                other => return other,
            }
        }
    }

    /// One try. Someone must be keeping the file open.
    pub fn round(&self, turn: &Turn, compare: Compare) -> Result<()> {
        let outcome = match self.history.is_on() && files::size(self.db.file().path()) > 0 {
            true => self.compare_and_add_base(turn, compare),
            false => Ok(()),
        };
        self.history.recorder().keep_recent_rows(false);
        match &outcome {
            Ok(()) => self.clear_failure(),
            Err(error) if is_passing(error) => {}
            Err(error) => {
                self.db.note_failure("keeping the history", error);
                *lock(&self.failure) = Some(error.to_string());
            }
        }
        outcome
    }

    fn compare_and_add_base(&self, turn: &Turn, compare: Compare) -> Result<()> {
        let (history, bytes) = (&*self.history, files::size(self.db.file().path()));
        let past = history.past(&Cancel::default())?;
        let settings = self.db.config().history;
        let is_due = loop {
            let is_due = compaction::needs_new_base(&past, &settings);
            // A log may be long only because it has not been compressed yet.
            if !(is_due && compaction::compress_next(&past).unwrap_or(false)) {
                break is_due;
            }
        };
        let has_use_of_log = past.timeline.newest().is_ok_and(|newest| newest.is_unbroken);
        drop(past);
        let adds_base = match is_due.then(|| compaction::require_room_for_base(history, bytes)) {
            Some(Err(error)) if !has_use_of_log => {
                history.recorder().stop(error.to_string());
                return Err(error);
            }
            room => matches!(room, Some(Ok(()))),
        };
        history.recorder().restart()?;

        // Or else the new base would make overwritten rows part of the history.
        let compare = if adds_base { Compare::Always } else { compare };
        let mut view = View::open(history)?;
        view.begin_comparison(adds_base)?;
        while !self.close_gaps(turn, &view.conn, view.moment.seq, compare, &view.cancel())? {
            view.log_schema()?;
            view.begin_comparison(adds_base)?;
        }
        history.recorder().keep_recent_rows(false);
        if !adds_base {
            return Ok(());
        }
        if let Some(problem) = integrity::problem_in_rows(&view.conn)? {
            return Err(Error::damage(&problem));
        }
        // A database that is not Hermes's, or not yet, has none.
        let messages = schema::totals(&view.conn).map_or(0, |(_, messages, _)| messages);
        compaction::add_base(history, &view.conn, view.moment, messages)
    }

    /// Logs what differs between the log and `conn`, which sees the database as of record `through`.
    /// False if the schemas differ, and so that of `conn` must be logged first.
    pub fn close_gaps(
        &self,
        _turn: &Turn,
        conn: &Connection,
        through: u64,
        compare: Compare,
        cancel: &Cancel,
    ) -> Result<bool> {
        let mut past = self.history.past(cancel)?;
        let first_gap =
            past.timeline.open_gaps().next().copied().filter(|it| it.after.seq < through);
        let Ok(newest) = past.timeline.newest() else {
            return loss::keep_snapshot_if_lost(self.db.home(), schema::last_message_id(conn)?)
                .map(|()| true);
        };
        let is_unbroken = newest.is_unbroken;
        if let Some(gap) = first_gap.filter(|it| self.loss_checked.load(SeqCst) != it.after.seq) {
            loss::check_gap(&mut past, gap, conn, through)?;
            self.loss_checked.store(gap.after.seq, SeqCst);
        }
        if !is_unbroken || (first_gap.is_none() && compare == Compare::IfSuspected) {
            return Ok(true);
        }
        let known = past.fingerprints(through)?;
        let has_same_schema = Schema::read(conn)? == known.schema;
        let outcome = match has_same_schema {
            true => {
                self.log_differences(&past, conn, &known, first_gap.map(|gap| gap.after.seq + 1))
            }
            false => Ok(()),
        };
        past.keep(known);
        outcome.map(|()| has_same_schema)
    }

    /// `from` is the record of the first suspected gap, if there is one.
    fn log_differences(
        &self,
        past: &Past,
        conn: &Connection,
        known: &Fingerprints,
        from: Option<u64>,
    ) -> Result<()> {
        let mut comparison = Comparison::new(past, conn, known)?;
        let differs = !comparison.differences.is_empty() || !comparison.overwritten.is_empty();
        if from.is_some() {
            tracing::debug!(differs, "compared state.db with the history, for a suspected gap");
        }
        if let Some(problem) = comparison.first_problem()? {
            return Err(Error::damage(&problem));
        }
        let looks_damaged = !comparison.overwritten.is_empty()
            || (from.is_none() && !comparison.differences.replaced().is_empty());
        // Once such rows are logged, the history can no longer heal them. So the healer gets a try.
        if !self.healer_was_asked.swap(looks_damaged, SeqCst) && looks_damaged {
            self.db.damage().record(ROWS_DIFFER);
            return Err(Error::locked());
        }
        if looks_damaged {
            loss::keep(past, known)?;
            self.healer_was_asked.store(false, SeqCst);
            comparison.accept_overwritten();
        }
        if differs {
            comparison.log(&self.history, past)?;
        }
        let finding = if differs { Finding::Logged } else { Finding::Same };
        let compared =
            Event::Compared { from: from.unwrap_or(known.seq + 1), through: known.seq, finding };
        if differs || from.is_some() { self.history.recorder().try_log(compared) } else { Ok(()) }
    }

    /// With the write turn and SQLite's write lock held: has the log lead to what `conn` sees.
    pub fn close_gaps_under_lock(&self, turn: &Turn, conn: &Conn, cancel: &Cancel) -> Result<()> {
        self.history.recorder().restart()?;
        self.history.observe(conn.version());
        let last_seq = || self.history.recorder().position().last_seq;
        while !self.close_gaps(turn, conn, last_seq(), Compare::IfSuspected, cancel)? {
            let schema = Schema::read(conn)?.to_json();
            self.history.suspect(Cause::Schema);
            self.history.recorder().try_log(Event::Schema(&schema))?;
        }
        Ok(())
    }
}

/// Whether the work only met a busy or closing database.
pub fn is_passing(error: &Error) -> bool {
    matches!(error, Error::ShuttingDown)
        || error.is(ffi::SQLITE_INTERRUPT)
        || error.is(ffi::SQLITE_BUSY)
}
