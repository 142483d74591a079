//! Handing the history's files to a copier, and reading such a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{History, compaction, time};
use crate::hermes::home::Home;
use crate::state::db::{Cancel, Database, Progress};
use crate::state::error::{Error, Result};
use crate::sys::files;

/// How far the history goes: the numbers of its newest base and of its last record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    snapshot: u64,
    record: u64,
}

impl Extent {
    /// `None` until there is a base.
    pub fn of(history: &History) -> Option<Self> {
        let snapshot = history.store.bases().last()?.moment.seq;
        Some(Self { snapshot, record: history.recorder().position().last_seq })
    }
}

/// A folder with the history's files as they were at one moment. It goes when this is dropped.
pub struct Frozen {
    folder: PathBuf,
    /// `None` if the history has no base, and the folder is empty.
    pub extent: Option<Extent>,
    pub counters: super::Counters,
    /// The time of its oldest moment.
    pub since: Option<i64>,
}

impl Frozen {
    /// Links to every file, so that neither new commits nor compaction disturb a slow copy.
    /// Only one may exist at a time.
    pub fn new(history: &History) -> Result<Self> {
        let folder = history.store.frozen_path();
        let mut frozen =
            Self { folder, extent: None, counters: super::Counters::new(), since: None };
        if Extent::of(history).is_none() {
            history.store.create()?;
            return frozen.create().map(|()| frozen);
        }
        history.recorder().close_segment();
        let mut past = history.past(&Cancel::default())?;
        // A file that is shipped as it will stay is shipped only once.
        while compaction::compress_next(&past).unwrap_or(false) {}
        let newest = past.timeline.newest()?;
        let (extent, end) =
            (Extent { snapshot: newest.base.moment.seq, record: past.last_seq() }, newest.end);
        let last = past.fingerprints(end.seq)?;
        (frozen.extent, frozen.counters) = (Some(extent), last.counters.clone());
        frozen.since = past.timeline.moments().next().map(|moment| moment.at);
        past.keep(last);
        frozen.create()?;
        history.recorder().close_segment();
        let segments = past.store.segments().into_iter().filter(|it| it.first_seq <= extent.record);
        for path in
            past.store.bases().into_iter().map(|it| it.path).chain(segments.map(|it| it.path))
        {
            let link = frozen.folder.join(path.file_name().unwrap_or_default());
            fs::hard_link(&path, link).map_err(Error::io("make a hard link to", &path))?;
        }
        Ok(frozen)
    }

    fn create(&self) -> Result<()> {
        let _ = fs::remove_dir_all(&self.folder);
        files::private_dir(&self.folder).map_err(Error::io("create", &self.folder))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The age of the oldest change that a copy up to `extent` lacks.
pub fn age_beyond(history: &History, extent: Option<Extent>) -> Result<Duration> {
    let past = history.past(&Cancel::default())?;
    let lacked =
        past.timeline.moments().find(|it| extent.is_none_or(|copied| it.seq > copied.record));
    // A copy also lacks whatever the history itself does.
    let oldest = lacked.or(past.timeline.open_gaps().next().map(|gap| gap.after));
    Ok(Duration::from_micros(oldest.map_or(0, |moment| time::now().abs_diff(moment.at))))
}

/// A database that was built from a copy of a history.
pub struct Exported {
    pub file: TempPath,
    /// The time of its last commit, in microseconds since 1970.
    pub at: i64,
    /// Why later changes may be missing, if they may.
    pub gap: Option<&'static str>,
}

/// Builds the last commit, or the last at or before `at`, in a home that has only a history.
pub fn export(home: &Home, at: Option<i64>, progress: &dyn Fn(Progress)) -> Result<Exported> {
    let history = History::new(Database::new(home.clone()));
    let mut past = history.past(&Cancel::default())?;
    let moment = match at {
        Some(at) => past.timeline.at_or_before(at, time::now()),
        None => past.timeline.moments().next_back(),
    };
    let nothing = || Error::NotFound("the copy has nothing from that time or before".into());
    let (moment, file) = (moment.ok_or_else(nothing)?, past.store.partial()?);
    let fingerprints = past.fingerprints(moment.seq)?;
    past.rebuild(&fingerprints, &file, progress)?;
    let gap = past.timeline.gap_at(moment, at.unwrap_or(i64::MAX));
    Ok(Exported { file, at: moment.at, gap: gap.map(|gap| gap.cause.text()) })
}
