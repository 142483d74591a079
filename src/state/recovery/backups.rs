//! Taking verified snapshots of `state.db`, as ordinary SQLite files.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::integrity::{self, READ_TIMEOUT};
use super::{Orphans, Snapshot, SnapshotKind, catalog, copy, loss, snapshots};
use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::db::{Cancel, Database, Progress, Role};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Access, Conn, Value};
use crate::sys::sync::{lock, try_lock};

/// How often a backup or restore looks whether the one before it has ended.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// Takes snapshots, and lets one backup or restore run at a time.
pub struct Backups {
    db: Arc<Database>,
    /// Held by the one backup or restore that is running.
    running: Mutex<()>,
    /// Why the daily backup failed, until a backup succeeds.
    failure: Mutex<Option<String>>,
    orphans: Orphans,
}

/// The turn of the one backup or restore that runs.
pub struct Alone<'a> {
    _turn: MutexGuard<'a, ()>,
    _folder: fs::File,
}

impl Backups {
    pub fn new(db: Arc<Database>) -> Arc<Self> {
        let (running, failure) = Default::default();
        let orphans = Orphans::of(db.home());
        Arc::new(Self { db, running, failure, orphans })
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

    /// Notes the running sessions that a restore removes. The restore goes on if that fails.
    pub fn note_orphans(&self, before: &Connection, after: &Connection) {
        if let Err(error) = self.orphans.note(before, after) {
            tracing::warn!(%error, "cannot read the sessions that are running");
        }
    }

    pub fn forget_orphans(&self, is_gone: impl Fn(&str) -> bool) -> Result<()> {
        self.orphans.remove(is_gone)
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
    pub fn run_alone(&self, cancel: &Cancel) -> Result<Alone<'_>> {
        while !cancel.is_requested() {
            match try_lock(&self.running) {
                Some(turn) => return Ok(Alone { _turn: turn, _folder: catalog::enter(&self.db)? }),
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
        loss::check_against_snapshots(&self.db)?;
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
        let gaps = integrity::index_gaps(&self.db, &partial, cancel)?;
        let snapshot = catalog::add(self.db.home(), partial, kind)?;
        *lock(&self.failure) = None;
        tracing::info!(path = %snapshot.path.display(), "took a snapshot");
        match gaps.first().inspect(|gap| self.db.damage().warn(gap)) {
            Some(gap) if kind == SnapshotKind::Manual => Err(Error::Unavailable(format!(
                "{} has every message, but state.db is damaged ({gap}); \
                 run `hermes-sidecar doctor`",
                snapshot.path.display()
            ))),
            _ => Ok(snapshot),
        }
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
