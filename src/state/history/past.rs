//! Reading the history: the database as it was at any moment.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;
use std::sync::MutexGuard;

use tempfile::TempPath;

use super::base::{self, Visit};
use super::fingerprints::{Fingerprints, RowSet};
use super::log::misfit;
use super::recorder::Position;
use super::scratch::{self, Extract};
use super::store::{Segment, Store};
use super::timeline::{Entry, Generation, Timeline};
use super::{replay, time};
use crate::hermes::home::Home;
use crate::state::db::{Cancel, Database, Progress, space};
use crate::state::error::{Error, Result};
use crate::state::sqlite::row_hash;
use crate::sys::files;

/// Progress is reported once in this many records.
const RECORDS_PER_STEP: u64 = 64;

/// What has been read of the files, so that it need not be read again.
#[derive(Default)]
pub struct Cache {
    /// By a segment's first record, with the length that its file had.
    entries: HashMap<u64, (u64, Vec<Entry>)>,
    fingerprints: Option<Fingerprints>,
}

/// The history's files. None is added, replaced or removed by others while this exists, and whoever
/// has it must not open or check `state.db`, for which the healer may be waiting.
pub struct Past<'h> {
    db: &'h Database,
    pub(super) store: &'h Store,
    pub(super) position: Position,
    pub timeline: Timeline,
    nul_ends_trigrams: bool,
    cancel: Cancel,
    cache: MutexGuard<'h, Cache>,
}

impl<'h> Past<'h> {
    pub(super) fn read(
        (db, store): (&'h Database, &'h Store),
        mut cache: MutexGuard<'h, Cache>,
        (position, nul_ends_trigrams): (Position, bool),
        cancel: &Cancel,
    ) -> Result<Self> {
        let (bases, mut entries) = (store.bases(), Vec::new());
        let segments = bases.first().map_or(Vec::new(), |it| store.segments_after(it.moment.seq));
        cache.entries.retain(|first, _| segments.first().is_some_and(|it| it.first_seq <= *first));
        for segment in &segments {
            entries.extend_from_slice(cache.entries_of(segment, cancel)?);
        }
        let timeline = Timeline::new(bases, &entries, position, time::now());
        Ok(Self { db, store, position, timeline, nul_ends_trigrams, cancel: cancel.clone(), cache })
    }

    pub fn home(&self) -> &Home {
        self.db.home()
    }

    /// A new, empty, private file in the history's folder, which goes unless it is given a name.
    pub fn partial(&self) -> Result<TempPath> {
        self.store.partial()
    }

    /// The number of the last record when this was made.
    pub fn last_seq(&self) -> u64 {
        self.position.last_seq
    }

    /// Visits the log's records after `after` and up to `through`.
    pub fn visit_log(&self, after: u64, through: u64, visit: &mut Visit) -> Result<()> {
        self.store.visit(after, through, &mut |record| {
            stop_if_asked(&self.cancel)?;
            visit(record)
        })
    }

    /// Visits the records that lead to record `seq`: a base's, and then the log's.
    pub fn visit(&self, seq: u64, visit: &mut Visit) -> Result<()> {
        let base = self.base_for(seq)?;
        base.visit(&mut |record| stop_if_asked(&self.cancel).and_then(|()| visit(record)))?;
        self.visit_log(base.moment.seq, seq, visit)
    }

    /// Visits a generation's base, and then as much of its log as can be applied.
    pub fn visit_generation(&self, generation: &Generation, visit: &mut Visit) -> Result<()> {
        let base = &generation.base;
        base.visit(&mut |record| stop_if_asked(&self.cancel).and_then(|()| visit(record)))?;
        self.visit_log(base.moment.seq, generation.end.seq, visit)
    }

    /// The nearest base that is sound, or else the last that there is to try.
    fn base_for(&self, seq: u64) -> Result<&base::Base> {
        let mut bases = self.timeline.bases_for(seq);
        let gone = || Error::NotFound("that moment is no longer in the history; try again".into());
        let last = bases.pop().ok_or_else(gone)?;
        for base in bases {
            if self.is_sound(base)? {
                return Ok(base);
            }
            tracing::error!(path = %base.path.display(), "a base is damaged");
        }
        Ok(last)
    }

    /// Reads a base from end to end.
    pub fn is_sound(&self, base: &base::Base) -> Result<bool> {
        match base.visit(&mut |_| stop_if_asked(&self.cancel)) {
            Err(error) if base::is_damage(&error) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// The fingerprints as of record `seq`.
    pub fn fingerprints(&mut self, seq: u64) -> Result<Fingerprints> {
        let start = self.timeline.bases_for(seq).first().map_or(u64::MAX, |base| base.moment.seq);
        match self.cache.fingerprints.take_if(|kept| (start..=seq).contains(&kept.seq)) {
            Some(kept) => self.advance(kept, seq),
            None => {
                let mut found = Fingerprints::default();
                self.visit(seq, &mut |record| found.apply(record)).map(|()| found)
            }
        }
    }

    /// Moves fingerprints on to record `seq`.
    pub fn advance(&self, mut fingerprints: Fingerprints, seq: u64) -> Result<Fingerprints> {
        self.visit_log(fingerprints.seq, seq, &mut |record| fingerprints.apply(record))?;
        match fingerprints.seq < seq {
            true => Err(misfit(seq, "a record cannot be read")),
            false => Ok(fingerprints),
        }
    }

    /// Hands fingerprints back, so that the next comparison can go on from them.
    pub fn keep(&mut self, fingerprints: Fingerprints) {
        self.cache.fingerprints = Some(fingerprints);
    }

    /// Has the files read afresh from here on.
    pub fn clear_cache(&mut self) {
        *self.cache = Cache::default();
    }

    /// The rows in `wanted`, as they were at the moment of these fingerprints.
    pub fn extract(&self, moment: &Fingerprints, wanted: &RowSet) -> Result<Extract> {
        let file = self.store.partial()?;
        let conn = scratch::open(self.db, &file, false, &self.cancel)?;
        replay::extract(&conn, moment, wanted, &|visit| self.visit(moment.seq, visit))?;
        for table in moment.schema.tables.iter().filter(|_| self.timeline.is_exact(moment.seq)) {
            let (Some(keys), hashes) = (wanted.get(&table.name), moment.hashes(&table.name)) else {
                continue;
            };
            let mut missing: BTreeSet<_> =
                keys.iter().filter(|key| hashes.contains_key(key)).collect();
            table.pick(&conn, keys, &mut |key, values| {
                if hashes.get(&key) == Some(&row_hash(&table.name, key, values.iter().copied())) {
                    missing.remove(&key);
                }
                Ok(())
            })?;
            if !missing.is_empty() {
                return Err(differs(moment));
            }
        }
        Ok(Extract { conn, _file: file })
    }

    /// Writes the database of these fingerprints to the empty file `target`, synced and with no WAL.
    pub fn rebuild(
        &self,
        moment: &Fingerprints,
        target: &Path,
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let base =
            self.timeline.bases_for(moment.seq).first().copied().cloned().unwrap_or_default();
        space::require("a restore", target, base.database_bytes / 2)?;
        let (first, staging) = (base.moment.seq, self.store.partial()?);
        let conn = scratch::open(self.db, target, self.nul_ends_trigrams, &self.cancel)?;
        let total = moment.seq.saturating_sub(first);
        progress(Progress::Replaying { done: 0, total });
        replay::rebuild(&conn, moment, &staging, &|visit| {
            self.visit(moment.seq, &mut |record| {
                if record.seq > first && record.seq % RECORDS_PER_STEP == 0 {
                    progress(Progress::Replaying { done: record.seq - first, total });
                }
                visit(record)
            })?;
            progress(Progress::Verifying);
            Ok(())
        })?;
        drop(conn);
        if self.timeline.is_exact(moment.seq) {
            let conn = scratch::open(self.db, target, false, &self.cancel)?;
            if !Fingerprints::of(&conn)?.differences_to(moment).is_empty() {
                return Err(differs(moment));
            }
        }
        File::open(target).and_then(|file| file.sync_all()).map_err(Error::io("write", target))
    }

    /// The bytes of the bases from this record on, and those of the log after it.
    pub fn bytes_from(&self, seq: u64) -> (u64, u64) {
        let bases = self.store.bases().into_iter().filter(|base| base.moment.seq >= seq);
        let segments = self.store.segments().into_iter().filter(|it| it.first_seq > seq);
        (
            bases.map(|it| files::size(&it.path)).sum(),
            segments.map(|it| files::size(&it.path)).sum(),
        )
    }

    pub(super) fn cancel(&self) -> &Cancel {
        &self.cancel
    }
}

impl Cache {
    fn entries_of(&mut self, segment: &Segment, cancel: &Cancel) -> Result<&[Entry]> {
        let (key, bytes) = (segment.first_seq, files::size(&segment.path));
        if self.entries.get(&key).is_none_or(|(known, _)| *known != bytes) {
            let mut entries = Vec::new();
            segment.visit(&mut |record| {
                entries.push(record.into());
                stop_if_asked(cancel)
            })?;
            entries.shrink_to_fit();
            self.entries.insert(key, (bytes, entries));
        }
        Ok(&self.entries[&key].1)
    }

    /// Frees the larger part.
    pub fn drop_fingerprints(&mut self) {
        self.fingerprints = None;
    }
}

pub fn stop_if_asked(cancel: &Cancel) -> Result<()> {
    if cancel.is_requested() { Err(Error::interrupted()) } else { Ok(()) }
}

fn differs(moment: &Fingerprints) -> Error {
    misfit(moment.seq, "the result differs from what was recorded")
}
