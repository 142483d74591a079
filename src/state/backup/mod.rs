//! Verified snapshots of `state.db`: taking them, on request and daily.

mod catalog;
mod orphans;
mod restore;

use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use catalog::{Snapshot, SnapshotKind, snapshots};
pub use restore::{Contents, RestorePlan, Restored};

use super::actor::Actor;
use super::core::Core;
use super::error::{Error, Result};
use super::sqlite::{self, Access};
use super::{copy, space};
use crate::sync::{lock, try_lock};

/// Disk space that a backup leaves for Hermes's own writes.
const RESERVE_BYTES: u64 = 64 << 20;
/// A daily backup waits for writers to pause this long, but no longer than `LATEST`.
const QUIET: Duration = Duration::from_secs(2);
const LATEST: Duration = Duration::from_secs(600);
/// How often the clock is compared with the newest snapshot, and a failed backup is tried again.
const LOOK_INTERVAL: Duration = Duration::from_secs(3600);

/// How far a backup has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Copying { done: u64, total: u64 },
    Verifying,
}

#[derive(Default)]
pub struct Backups {
    /// Held by the one backup or restore that is running.
    running: Mutex<()>,
    due_since: Mutex<Option<Instant>>,
    failure: Mutex<Option<String>>,
    pub orphans: orphans::Orphans,
}

impl Backups {
    pub fn warning(&self) -> Option<String> {
        lock(&self.failure).as_ref().map(|why| format!("the daily backup was skipped: {why}"))
    }
}

impl Core {
    /// Copies `state.db` while writers go on, and names the copy only once it has passed its check.
    pub fn back_up(&self, kind: SnapshotKind, progress: &dyn Fn(Progress)) -> Result<Snapshot> {
        let _running = lock(&self.backups.running);
        if !self.file.path().exists() {
            return Err(self.no_database());
        }
        let partial = catalog::partial(&self.home)?;
        // A daily backup does not keep the file open: the last client's leaving cancels it.
        let user = (kind != SnapshotKind::Daily).then(|| self.file.enter());
        let copied = self.copy_out(&partial, progress);
        drop(user);
        progress(Progress::Verifying);
        crate::pause::point("backup-verify");
        let problem = match copied {
            Err(error) if error.is_damage() => Some(error.to_string()),
            other => other.and_then(|()| self.check_file(&partial))?.into_iter().next(),
        };
        if let Some(problem) = problem {
            self.report_damage(&problem);
            return Err(Error::Unavailable(format!(
                "state.db is damaged ({problem}), so no snapshot was kept and none was removed; \
                 run `hermes-sidecar doctor`"
            )));
        }
        let snapshot = catalog::add(&self.home, partial, kind)?;
        *lock(&self.backups.failure) = None;
        tracing::info!(path = %snapshot.path.display(), "took a snapshot");
        Ok(snapshot)
    }

    fn copy_out(&self, path: &Path, progress: &dyn Fn(Progress)) -> Result<()> {
        let seat = self.file.new_seat(true, None);
        let open = self.file.open(&seat, Access::ReadOnly)?;
        seat.actor.wait_for_locks(Instant::now() + Duration::from_secs(5), false);
        space::require("a snapshot", path, space::total_bytes(&open.conn)? + RESERVE_BYTES)?;
        write_copy(&open.conn, path, &seat.actor, progress)
    }

    /// Starts the daily backup if it is due. Returns when to look again.
    pub fn tend_backups(self: &Arc<Self>) -> Duration {
        let settings = self.config().backup;
        let Some(interval) = settings.interval() else { return LOOK_INTERVAL };
        let newest = snapshots(&self.home).into_iter().find(Snapshot::is_verified);
        if let Some(left) = newest.and_then(|snapshot| interval.checked_sub(snapshot.age())) {
            return left.clamp(QUIET, LOOK_INTERVAL);
        }
        let mut due_since = lock(&self.backups.due_since);
        let waiting = self.queue.quiet_for() < QUIET
            && due_since.get_or_insert_with(Instant::now).elapsed() < LATEST;
        if waiting || try_lock(&self.backups.running).is_none() {
            return QUIET;
        }
        *due_since = None;
        let core = self.clone();
        let started = std::thread::Builder::new()
            .name("backup".into())
            .spawn(move || core.back_up_daily(settings.keep.get()));
        if started.is_ok() { interval.min(LOOK_INTERVAL) } else { QUIET }
    }

    fn back_up_daily(&self, keep: usize) {
        match self.back_up(SnapshotKind::Daily, &|_| {}) {
            Ok(_) => {
                let daily = snapshots(&self.home)
                    .into_iter()
                    .filter(|snapshot| snapshot.kind == SnapshotKind::Daily);
                daily.skip(keep).for_each(|old| drop(fs::remove_file(old.path)));
            }
            Err(error) if error.is(rusqlite::ffi::SQLITE_INTERRUPT) => {
                self.maintenance.back_up_soon()
            }
            Err(Error::ShuttingDown) => {}
            Err(error) => {
                tracing::warn!(%error, "the daily backup was skipped");
                *lock(&self.backups.failure) = Some(error.to_string());
            }
        }
    }
}

/// Copies a database into the empty file at `path`, as one self-contained file on disk.
fn write_copy(
    source: &rusqlite::Connection,
    path: &Path,
    actor: &Actor,
    progress: &dyn Fn(Progress),
) -> Result<()> {
    let file = File::options().write(true).open(path).map_err(Error::io("open", path))?;
    let sync = || file.sync_data().map_err(Error::io("write", path));
    let mut target = sqlite::open(path, Access::ReadWrite)?;
    target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    copy::pages(source, &mut target, actor, |done, total| {
        progress(Progress::Copying { done, total });
        crate::pause::point("backup-copy");
        // One large sync at the end would hold up every commit's own.
        sync()
    })?;
    drop(target);
    // Bytes 18 and 19 of the header say "WAL", and even a reader would then add two files.
    if file.metadata().is_ok_and(|about| about.len() > 0) {
        std::os::unix::fs::FileExt::write_all_at(&file, &[1, 1], 18)
            .map_err(Error::io("write", path))?;
    }
    sync()
}
