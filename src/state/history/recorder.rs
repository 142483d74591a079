//! The writing end of the log.
//!
//! A record is written before its commit is acknowledged, but not synced: the WAL is. If a power
//! cut takes records, the database's version is not the log's last, and that is a doubt.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use super::log::{Context, Doubt, Event, MAGIC, Reader, Record};
use super::store::Store;
use super::time::Moment;
use crate::state::error::{Error, Result};
use crate::state::recovery::{RESERVE_BYTES, space};
use crate::state::sqlite::{Commit, Version};
use crate::sys::files;

/// A segment is closed once it is this long.
const SEGMENT_BYTES: u64 = 8 << 20;

pub struct Recorder {
    store: Store,
    segment: Option<OpenSegment>,
    /// The number of the last record, or of one that was skipped to mark a hole.
    last_seq: u64,
    context: Context,
    /// Why nothing is being logged.
    failure: Option<String>,
    /// What has happened since [`Self::take_news`].
    news: News,
}

#[derive(Clone, Copy, Default)]
pub struct News {
    pub doubt: bool,
    pub full_segment: bool,
}

struct OpenSegment {
    file: File,
    bytes: u64,
    seed: u64,
}

impl Recorder {
    /// Goes on after the last record, in a new segment, so that no closed one ever changes.
    pub fn resume(store: Store) -> Self {
        let (mut last_seq, mut context) = (0, Context::default());
        if let Some(segment) = store.segments().last() {
            let bytes = segment.read().unwrap_or_else(|_| vec![0]);
            let mut reader = Reader::new(&bytes, segment.first_seq);
            let last = reader.by_ref().last();
            last_seq = last.map_or(segment.first_seq.saturating_sub(1), |record| record.seq);
            context = last.map(|record| record.context).unwrap_or_default();
            // A number that is left out tells every reader that records were lost.
            last_seq += u64::from(reader.unread() > 0 || (last.is_none() && !bytes.is_empty()));
        }
        if let Some(base) = store.bases().last().filter(|base| base.seq > last_seq) {
            (last_seq, context) = (base.seq, Context::default());
        }
        let (segment, failure, news) = Default::default();
        Self { store, segment, last_seq, context, failure, news }
    }

    pub fn last_seq(&self) -> u64 {
        self.last_seq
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

    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }

    pub fn commit(&mut self, commit: &Commit) {
        match commit.uncaptured {
            // The version before is not known, and one doubt says it all.
            Some(_) if commit.before.is_none() => {}
            _ => self.observe(commit.before),
        }
        if let Some(why) = commit.uncaptured {
            self.doubt(why.into());
        }
        if commit.after != commit.before || commit.after.is_none() || !commit.rows.is_empty() {
            self.context.advance(commit.after);
            self.log(if commit.rows.is_empty() {
                Event::Mark
            } else {
                Event::Commit(&commit.rows)
            });
        }
        if commit.after.is_none() {
            self.doubt(Doubt::OutsideCommit);
        }
    }

    /// Takes in the database's present version. One that the log did not lead to is a doubt.
    pub fn observe(&mut self, version: Option<Version>) {
        if !version.is_some_and(|version| self.context.knows(version)) {
            self.context.advance(version);
            let is_file = matches!(version, Some(Version::File(_)));
            self.doubt(if is_file { Doubt::FileChanged } else { Doubt::OutsideCommit });
        }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        self.news.doubt = true;
        self.log(Event::Doubt(doubt));
    }

    /// Whether the file's look in the state that the log ends in has been noted.
    pub fn knows_the_file(&self) -> bool {
        self.context.has_file_version()
    }

    /// Notes how the file looks in the state that the log ends in, to know it when next opened.
    pub fn rest(&mut self, (version, file): (Version, Version)) {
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

    /// Starts a segment with a mark, for a snapshot to be taken at. This ends a failure.
    pub fn start_generation(&mut self) -> Result<Moment> {
        self.close_segment();
        let marked = self.append(Event::Mark);
        match &marked {
            Ok(_) => self.failure = None,
            Err(error) => self.stop(error.to_string()),
        }
        marked
    }

    pub fn close_segment(&mut self) {
        self.segment = None;
    }

    /// Adds a record. A failure stops the log, and is never the writer's concern.
    pub fn log(&mut self, event: Event) {
        if self.failure.is_none()
            && let Err(error) = self.append(event)
        {
            self.stop(error.to_string());
        }
    }

    /// Logs nothing more until the next generation, and leaves a hole in the numbers to say so.
    pub fn stop(&mut self, why: String) {
        self.close_segment();
        if self.failure.is_none() {
            tracing::error!("the history has stopped: {why}");
            self.last_seq += 1;
            self.news.doubt = true;
            // An empty file needs no block, so this is likely to work on a full disk.
            let _ = self.create_segment();
        }
        self.failure = Some(why);
    }

    fn create_segment(&self) -> Result<File> {
        let path = self.store.segment_path(self.last_seq + 1);
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(files::PRIVATE);
        options.open(&path).map_err(Error::io("create", &path))
    }

    fn append(&mut self, event: Event) -> Result<Moment> {
        let moment = Moment::now(self.last_seq + 1);
        let mut bytes = Vec::with_capacity(256);
        let mut segment = match self.segment.take() {
            Some(segment) => segment,
            None => {
                self.store.create()?;
                // The last of the disk is for Hermes's own writes.
                space::require("the history", self.store.path(), RESERVE_BYTES)?;
                bytes.extend_from_slice(MAGIC);
                OpenSegment { file: self.create_segment()?, bytes: 0, seed: moment.seq }
            }
        };
        let record = Record { seq: moment.seq, at: moment.at, context: self.context, event };
        segment.seed = record.encode(segment.seed, &mut bytes);
        let written = segment.file.write_all(&bytes);
        written.map_err(|cause| Error::io("write in", self.store.path())(cause))?;
        segment.bytes += bytes.len() as u64;
        self.news.full_segment |= segment.bytes >= SEGMENT_BYTES;
        self.segment = Some(segment).filter(|segment| segment.bytes < SEGMENT_BYTES);
        self.last_seq = moment.seq;
        Ok(moment)
    }
}
