//! The writing end of the log.
//!
//! A record is written before its commit is acknowledged, but not synced: the WAL is. If a power
//! cut takes records, the database's version is not the log's last, and that is a suspected gap.

use std::collections::HashSet;
use std::fs::File;
use std::ops::RangeInclusive;
use std::time::Instant;

use super::counters::{self, Counters};
use super::log::{Cause, Context, Event, Record, Writer};
use super::store::Store;
use super::time::Moment;
use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Commit, RowChange, Version};

/// A segment is closed once it is this long.
const SEGMENT_BYTES: u64 = 4 << 20;

/// How far the log goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub last_seq: u64,
    /// Whether records after that are lost or were never written, which no record says yet.
    pub lacks_records: bool,
    /// The first record of the segment that is being written, if one is.
    pub open_segment: Option<u64>,
}

/// How often things have happened since the daemon started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub commits: u64,
    pub suspected_gaps: u64,
    pub closed_segments: u64,
    pub last_outside_commit: Option<Instant>,
}

pub struct Recorder {
    store: Store,
    writer: Option<Writer<File>>,
    position: Position,
    context: Context,
    /// The counters as they were last logged.
    counters: Counters,
    /// The rows of the commits since a comparison began, while one runs.
    recent_rows: Option<Vec<u8>>,
    /// Why nothing is being logged.
    failure: Option<String>,
    tally: Tally,
}

impl Recorder {
    /// Goes on after the last record, in a new segment, so that no closed one ever changes.
    pub fn resume(store: Store) -> Self {
        let (mut position, mut context) = (Position::default(), Context::default());
        if let Some(segment) = store.segments().last() {
            match segment.reader() {
                Ok(mut reader) => {
                    position.last_seq = segment.first_seq.saturating_sub(1);
                    while let Some(record) = reader.next_record() {
                        (position.last_seq, context) = (record.seq, record.context);
                    }
                    position.lacks_records = reader.is_damaged();
                }
                // It may be readable later, so no number that it can have is used again.
                Err(_) => position.last_seq = segment.first_seq + SEGMENT_BYTES,
            }
        }
        if let Some(base) = store.bases().last().filter(|it| it.moment.seq > position.last_seq) {
            (position.last_seq, context) = (base.moment.seq, Context::default());
        }
        let (writer, counters, recent_rows, failure, tally) = Default::default();
        Self { store, writer, position, context, counters, recent_rows, failure, tally }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub fn nul_ends_trigrams(&self) -> bool {
        self.context.nul_ends_trigrams
    }

    pub fn set_nul_ends_trigrams(&mut self, rule: bool) {
        self.context.nul_ends_trigrams = rule;
    }

    /// Logs a commit, with the schema if it changed that, and the counters that it left.
    pub fn commit(
        &mut self,
        mut commit: Commit,
        schema: Option<&[u8]>,
        counters: Option<Counters>,
    ) {
        // Without the version before, the suspected gap below says it all.
        if commit.before.is_some() || commit.uncaptured.is_none() {
            self.observe(commit.before);
        }
        commit.uncaptured.into_iter().for_each(|why| self.suspect(why.into()));
        schema.into_iter().for_each(|json| self.log(Event::Schema(json)));
        // A comparison follows a commit that was not captured, and finds its counters too.
        if let Some(counters) =
            counters.filter(|_| commit.uncaptured.is_none() || !commit.rows.is_empty())
        {
            counters::encode_changes(&self.counters, &counters, &mut commit.rows);
            self.counters = counters;
        }
        if commit.after != commit.before || commit.after.is_none() || !commit.rows.is_empty() {
            self.tally.commits += 1;
            self.context.advance(commit.after);
            self.recent_rows.iter_mut().for_each(|rows| rows.extend_from_slice(&commit.rows));
            self.log(match &commit.rows[..] {
                [] => Event::Mark,
                rows => Event::Commit(rows),
            });
        }
        if commit.after.is_none() {
            self.suspect(Cause::OutsideCommit);
        }
    }

    /// Takes in the database's present version. One that the log did not lead to is a suspected gap.
    pub fn observe(&mut self, version: Option<Version>) {
        if !version.is_some_and(|version| self.context.knows(version)) {
            self.context.advance(version);
            let is_file = matches!(version, Some(Version::File(_)));
            // A version that cannot be told, such as that of a new database, shows no other writer.
            if matches!(version, Some(Version::Commit(_))) {
                self.tally.last_outside_commit = Some(Instant::now());
            }
            self.suspect(if is_file { Cause::FileChanged } else { Cause::OutsideCommit });
        }
    }

    pub fn suspect(&mut self, cause: Cause) {
        self.tally.suspected_gaps += 1;
        self.log(Event::SuspectedGap(cause));
    }

    /// Starts or stops keeping the rows of commits for [`Self::log_difference`].
    pub fn keep_recent_rows(&mut self, keeps: bool) {
        self.recent_rows = keeps.then(Vec::new);
    }

    /// Whether a commit since the comparison began has changed one of these rows of a table.
    pub fn has_changed_any(&self, table: &str, keys: RangeInclusive<i64>) -> bool {
        let recent = RowChange::decode_all(self.recent_rows.as_deref().unwrap_or_default());
        recent.iter().flatten().any(|change| {
            change.table == table
                && (keys.contains(&change.rowid) || keys.contains(&change.new_rowid))
        })
    }

    /// Logs rows as they were when the comparison began. What commits have done to them since
    /// then is logged once more after them, or the older values would stand.
    pub fn log_difference(&mut self, mut rows: Vec<u8>) -> Result<()> {
        let recent = RowChange::decode_all(self.recent_rows.as_deref().unwrap_or_default());
        let mut again = Vec::new();
        if let Some(recent) = recent.filter(|recent| !recent.is_empty()) {
            let logged = RowChange::decode_all(&rows).unwrap_or_default();
            let mut keys: HashSet<_> =
                logged.iter().map(|change| (change.table, change.rowid)).collect();
            for change in &recent {
                if counters::is_counter(change) || keys.contains(&(change.table, change.rowid)) {
                    keys.insert((change.table, change.new_rowid));
                    change.encode(&mut again);
                }
            }
        }
        rows.append(&mut again);
        // The next commit logs the counters whole, whatever this says of them.
        self.counters.clear();
        self.try_log(Event::Difference(&rows))
    }

    /// Whether the log knows how the closed file looks in the state that it ends in.
    pub fn knows_the_file(&self) -> bool {
        self.context.has_file_version()
    }

    /// Notes how the file looks in the state that the log ends in, to know it when next opened.
    pub fn note_closed_file(&mut self, (version, file): (Version, Version)) {
        if self.context.knows(version) && !self.context.knows(file) {
            self.context.learn(file);
            self.log(Event::Mark);
        }
    }

    /// Notes that the database is now one that was rebuilt from the log's last record.
    pub fn adopt(&mut self, file: Option<Version>) {
        self.context.advance(file);
        self.log(Event::Mark);
    }

    pub fn close_segment(&mut self) {
        self.tally.closed_segments += u64::from(self.writer.take().is_some());
        self.position.open_segment = None;
    }

    /// Adds a record. A failure stops the log, and is never the writer's concern.
    pub fn log(&mut self, event: Event) {
        let _ = self.try_log(event);
    }

    pub fn try_log(&mut self, event: Event) -> Result<()> {
        if let Some(why) = &self.failure {
            return Err(Error::Unavailable(why.clone()));
        }
        let lacked = std::mem::take(&mut self.position.lacks_records);
        self.tally.suspected_gaps += u64::from(lacked);
        let events = lacked.then_some(Event::SuspectedGap(Cause::Unlogged)).into_iter();
        let logged = events.chain([event]).try_for_each(|event| self.append(event));
        logged.inspect_err(|error| self.stop(error.to_string()))
    }

    /// Logs nothing more until [`Self::restart`].
    pub fn stop(&mut self, why: String) {
        self.close_segment();
        if self.failure.is_none() {
            tracing::error!("the history has stopped: {why}");
            self.tally.suspected_gaps += 1;
            // An empty segment tells the next daemon, and needs no block of a full disk.
            let _ = self.store.create_segment(self.position.last_seq + 1);
        }
        (self.failure, self.position.lacks_records) = (Some(why), true);
    }

    /// Ends a failure, if its cause has passed, and puts the gap on record.
    pub fn restart(&mut self) -> Result<()> {
        if self.failure.is_some() {
            self.require_room()?;
            self.failure = None;
        }
        if self.position.lacks_records { self.try_log(Event::Mark) } else { Ok(()) }
    }

    /// The last of the disk is for Hermes's own writes.
    fn require_room(&self) -> Result<()> {
        self.store.create()?;
        space::require("the history", self.store.path(), RESERVE_BYTES)
    }

    fn append(&mut self, event: Event) -> Result<()> {
        let Moment { seq, at } = Moment::now(self.position.last_seq + 1);
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                self.require_room()?;
                self.position.open_segment = Some(seq);
                Writer::new(self.store.create_segment(seq)?)
            }
        };
        let written = writer.write(&Record { seq, at, context: self.context, event });
        written.map_err(|cause| Error::io("write in", self.store.path())(cause))?;
        self.position.last_seq = seq;
        if self.writer.insert(writer).bytes() >= SEGMENT_BYTES {
            self.close_segment();
        }
        Ok(())
    }
}
