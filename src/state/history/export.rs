//! Handing the history's files to a copier, and reading such a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::log::Doubt;
use super::{History, time};
use crate::hermes::home::Home;
use crate::state::checkpoint::Checkpointer;
use crate::state::db::{Cancel, Database};
use crate::state::error::{Error, Result};
use crate::state::recovery::{Backups, Progress};
use crate::sys::sync::lock;

/// How far the history goes: the numbers of its newest snapshot and of its last record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    snapshot: u64,
    record: u64,
}

/// A folder with the history's files as they were at one moment. It goes when this is dropped.
pub struct Frozen {
    folder: PathBuf,
    pub extent: Extent,
    pub last_message_id: i64,
}

impl Frozen {
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl History {
    /// `None` until there is a snapshot.
    pub fn extent(&self) -> Option<Extent> {
        let snapshot = self.store.bases().last()?.seq;
        Some(Extent { snapshot, record: self.with_recorder(|recorder| recorder.last_seq()) })
    }

    /// Links to every file, so that neither new commits nor pruning disturb a slow copy.
    /// Only one may exist at a time.
    pub fn freeze(&self) -> Result<Frozen> {
        let _files = lock(&self.files);
        let record = self.with_recorder(|recorder| {
            recorder.close_segment();
            recorder.last_seq()
        });
        let timeline = self.timeline()?;
        let newest = timeline.newest()?;
        let frozen = Frozen {
            folder: self.store.frozen_path(),
            extent: Extent { snapshot: newest.base.seq, record },
            last_message_id: self.last_message_id_at(&newest.base, newest.last_commit().seq)?,
        };
        self.store.link_into(&frozen.folder, record)?;
        Ok(frozen)
    }

    /// The age of the oldest snapshot or commit that a copy up to `extent` lacks.
    pub fn age_beyond(&self, extent: Option<Extent>) -> Result<Duration> {
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        // A copy also lacks whatever the history itself does.
        let stopped = timeline.generations.last().filter(|it| it.stop.is_some());
        let oldest = timeline.generations.iter().find_map(|generation| match extent {
            Some(copied) if generation.base.seq <= copied.snapshot => {
                generation.moments.iter().find(|it| it.seq > copied.record).map(|it| it.at)
            }
            _ => Some(generation.base.at),
        });
        let oldest = oldest.or(stopped.map(|generation| generation.end.at));
        Ok(Duration::from_micros(oldest.map_or(0, |at| time::now().abs_diff(at))))
    }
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
    let db = Database::new(home.clone());
    let checkpointer = Checkpointer::new(db.clone(), Default::default());
    let history = History::new(db.clone(), checkpointer.clone(), Backups::new(db, checkpointer));
    let timeline = history.timeline()?;
    let (index, moment) = timeline
        .at_or_before(at.unwrap_or(i64::MAX))
        .ok_or_else(|| Error::NotFound("the copy has nothing from that time or before".into()))?;
    let (generation, file) = (&timeline.generations[index], history.store.partial()?);
    history.rebuild(&timeline, moment, &file, &Cancel::default(), progress)?;
    let stop = generation.stop.filter(|_| moment == generation.last_commit());
    let unconfirmed =
        generation.unconfirmed_after.filter(|after| at.is_none_or(|at| after.at < at));
    let gap = stop.map(|stop| stop.cause()).or(unconfirmed.map(|_| Doubt::FileChanged.cause()));
    Ok(Exported { file, at: moment.at, gap })
}
