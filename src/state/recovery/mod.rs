//! Getting back from damage: integrity checks, verified snapshots of `state.db`, and restores.

mod catalog;
pub mod copy;
mod integrity;
mod loss;
mod orphans;
mod restore;
pub mod space;
mod swap;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use catalog::{Snapshot, SnapshotKind, last_good_snapshot, snapshots};
pub use integrity::{check_database, check_file};
pub use loss::{has_messages_beyond, unmended_loss};
pub use restore::{Contents, RestorePlan, Restored};
pub use swap::stage;

use super::checkpoint::Checkpointer;
use super::db::{Cancel, Database, Role};
use super::error::{Error, Result};
use super::sqlite::{Access, Conn, Value};
use crate::sys::sync::{lock, try_lock};
use orphans::Orphans;

/// Disk space that a backup leaves for Hermes's own writes.
pub const RESERVE_BYTES: u64 = 64 << 20;
/// How long a read of the whole database waits for another process's lock.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a backup or restore looks whether the one before it has ended.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// How far a backup or restore has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// The database is being copied.
    Copying {
        /// Pages copied so far.
        done: u64,
        /// Pages in all.
        total: u64,
    },
    /// The history's log is being applied to a snapshot.
    Replaying {
        /// Records applied so far.
        done: u64,
        /// Records in all.
        total: u64,
    },
    /// The copy is being checked.
    Verifying,
}

/// Takes and restores snapshots, one at a time.
pub struct Backups {
    db: Arc<Database>,
    checkpointer: Arc<Checkpointer>,
    /// Held by the one backup or restore that is running.
    running: Mutex<()>,
    /// Why the daily backup failed, until a backup succeeds.
    failure: Mutex<Option<String>>,
    orphans: Orphans,
}

impl Backups {
    pub fn new(db: Arc<Database>, checkpointer: Arc<Checkpointer>) -> Arc<Self> {
        let (running, failure, orphans) = Default::default();
        Arc::new(Self { db, checkpointer, running, failure, orphans })
    }

    pub fn is_running(&self) -> bool {
        try_lock(&self.running).is_none()
    }

    pub fn warning(&self) -> Option<String> {
        lock(&self.failure).as_ref().map(|why| format!("the daily backup was skipped: {why}"))
    }

    /// Puts back a session that a restore removed, if one of a failed statement's values names it.
    pub fn put_back_session(&self, conn: &Conn, values: &[Value]) -> bool {
        self.orphans.put_back(conn, values)
    }

    /// Takes a snapshot that stays until the user removes it.
    pub fn back_up(&self, cancel: &Cancel, progress: &dyn Fn(Progress)) -> Result<Snapshot> {
        self.take_snapshot(SnapshotKind::Manual, cancel, progress)
    }

    /// Takes the daily snapshot, and keeps only the newest `keep` of its kind.
    /// False if the file's last close cut it short.
    pub fn back_up_daily(&self, keep: usize) -> bool {
        match self.take_snapshot(SnapshotKind::Daily, &Cancel::default(), &|_| {}) {
            Ok(_) => {
                let all = snapshots(self.db.home()).into_iter();
                let daily = all.filter(|snapshot| snapshot.kind == SnapshotKind::Daily);
                daily.skip(keep).for_each(|old| drop(fs::remove_file(old.path)));
            }
            Err(error) if error.is(rusqlite::ffi::SQLITE_INTERRUPT) => return false,
            Err(Error::ShuttingDown) => {}
            Err(error) => {
                tracing::warn!(%error, "the daily backup was skipped");
                *lock(&self.failure) = Some(error.to_string());
            }
        }
        true
    }

    /// Waits until no other backup or restore runs, and keeps the next one waiting.
    pub fn run_alone(&self, cancel: &Cancel) -> Result<MutexGuard<'_, ()>> {
        while !cancel.is_requested() {
            match try_lock(&self.running) {
                Some(alone) => {
                    catalog::sweep(self.db.home());
                    return Ok(alone);
                }
                None => std::thread::sleep(LOOK_INTERVAL),
            }
        }
        Err(Error::interrupted())
    }

    /// Copies `state.db` while writers go on, and names the copy only once it has passed its check.
    fn take_snapshot(
        &self,
        kind: SnapshotKind,
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
    ) -> Result<Snapshot> {
        let _alone = self.run_alone(cancel)?;
        self.db.require_file()?;
        self.look_for_loss()?;
        if self.db.file().path().metadata().is_ok_and(|about| about.len() == 0) {
            return Err(Error::Unavailable("state.db is empty, so no snapshot was taken".into()));
        }
        let partial = catalog::partial(self.db.home())?;
        // A daily backup does not keep the file open: the last client's leaving cancels it.
        let keep_open = (kind != SnapshotKind::Daily).then(|| self.db.file().keep_open());
        let copied = self.copy_out(&partial, cancel, progress);
        drop(keep_open);
        progress(Progress::Verifying);
        crate::testing::pause::point("backup-verify");
        let problems = match copied {
            Err(error) if error.is_damage() => vec![error.to_string()],
            other => other.and_then(|()| integrity::check_file(&self.db, &partial, cancel))?,
        };
        if let Some(problem) = problems.first() {
            self.db.damage().record(problem);
            return Err(Error::Unavailable(format!(
                "state.db is damaged ({problem}), so no snapshot was kept and none was removed; \
                 run `hermes-sidecar doctor`"
            )));
        }
        let snapshot = catalog::add(self.db.home(), partial, kind)?;
        *lock(&self.failure) = None;
        tracing::info!(path = %snapshot.path.display(), "took a snapshot");
        Ok(snapshot)
    }

    fn copy_out(&self, path: &Path, cancel: &Cancel, progress: &dyn Fn(Progress)) -> Result<()> {
        let slot = self.db.file().new_slot(Role::Background, cancel.clone());
        let conn = self.db.file().open(&slot, Access::ReadOnly)?;
        slot.control().wait_for_locks(Instant::now() + READ_TIMEOUT);
        space::require("a snapshot", path, space::total_bytes(&conn)? + RESERVE_BYTES)?;
        copy::to_file(&conn, path, slot.control(), |done, total| {
            progress(Progress::Copying { done, total });
            crate::testing::pause::point("backup-copy");
        })
    }
}
