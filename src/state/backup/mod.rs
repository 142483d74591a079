//! Taking verified snapshots of `state.db`.

mod catalog;
mod daily;
mod orphans;
mod restore;

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use catalog::{Snapshot, SnapshotKind, last_good_snapshot, snapshots};
pub use restore::{Contents, RestorePlan, Restored};

use super::core::Core;
use super::error::{Error, Result};
use super::sqlite::Access;
use super::{copy, space};
use crate::sys::sync::{lock, try_lock};

/// Disk space that a backup leaves for Hermes's own writes.
pub const RESERVE_BYTES: u64 = 64 << 20;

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
    pub fn is_running(&self) -> bool {
        try_lock(&self.running).is_none()
    }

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
        crate::testing::pause::point("backup-verify");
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
        copy::to_file(&open.conn, path, &seat.actor, |done, total| {
            progress(Progress::Copying { done, total })
        })
    }
}
