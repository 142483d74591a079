//! Putting a snapshot in place of `state.db`, under running clients.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{Backups, Progress, Snapshot, SnapshotKind, catalog, copy, integrity, space};
use crate::hermes::schema;
use crate::state::db::{Cancel, Role, Slot, WaitLimit};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access};
use crate::sys::files::{self, FileId};
use crate::testing::pause;

const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// What a database holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contents {
    /// How many conversations.
    pub sessions: i64,
    /// How many messages, in all of them.
    pub messages: i64,
    /// The time of the newest message, in Unix seconds.
    pub newest_message_at: Option<f64>,
}

impl Contents {
    fn of(conn: &Connection) -> Result<Self> {
        let (sessions, messages, newest_message_at) = schema::totals(conn)?;
        Ok(Self { sessions, messages, newest_message_at })
    }
}

/// What a restore would change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RestorePlan {
    /// What the snapshot holds.
    pub snapshot: Contents,
    /// What `state.db` holds; `None` if it is missing or unreadable.
    pub present: Option<Contents>,
}

/// What a restore did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Restored {
    /// The database that was replaced, if there was one.
    pub kept: Option<Snapshot>,
}

fn refusal(snapshot: &Path, why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("will not restore {}: {why}. Nothing was changed", snapshot.display()))
}

impl Backups {
    pub fn plan_restore(&self, snapshot: &Path, cancel: &Cancel) -> Result<RestorePlan> {
        let about = fs::metadata(snapshot).map_err(|cause| refusal(snapshot, cause))?;
        if !about.is_file() {
            return Err(refusal(snapshot, "it is not a file"));
        }
        if Some(FileId::from(&about)) == FileId::of(self.db.file().path()) {
            return Err(refusal(snapshot, "it is the live database"));
        }
        let contents = sqlite::open(snapshot, Access::ReadOnly).and_then(|db| Contents::of(&db));
        Ok(RestorePlan {
            snapshot: contents.map_err(|error| {
                refusal(snapshot, format_args!("it is damaged or not Hermes's ({error})"))
            })?,
            present: self.db.read(cancel, |conn| Contents::of(conn)).ok().flatten(),
        })
    }

    pub fn restore(&self, snapshot: &Path, cancel: &Cancel) -> Result<Restored> {
        let _alone = self.run_alone(cancel)?;
        self.plan_restore(snapshot, cancel)?;
        if let Some(problem) = integrity::check_file(&self.db, snapshot, cancel)?.first() {
            return Err(refusal(snapshot, format_args!("it is damaged ({problem})")));
        }
        self.put_in_place(cancel, &|_| {}, || Ok(snapshot))
    }

    /// Restores the sound database that `build` makes. Writers wait from before it starts.
    pub fn restore_built(
        &self,
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
        build: impl FnOnce() -> Result<TempPath>,
    ) -> Result<Restored> {
        let _alone = self.run_alone(cancel)?;
        self.put_in_place(cancel, progress, build)
    }

    fn put_in_place<P: AsRef<Path>>(
        &self,
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
        source: impl FnOnce() -> Result<P>,
    ) -> Result<Restored> {
        let _keep_open = self.db.file().keep_open();
        let slot = self.db.file().new_slot(Role::Command, cancel.clone());
        // Held to the end, so that every acknowledged write is in the kept copy or the new file.
        let _turn = self.db.queue().wait(&slot, WaitLimit::IdleTimeout(LOCK_TIMEOUT))?;
        let path = source()?;
        let source = sqlite::open(path.as_ref(), Access::ReadOnly)?;
        let present = fs::metadata(self.db.file().path()).map_or(0, |about| about.len())
            + self.db.file().wal_bytes();
        let incoming = space::total_bytes(&source)?;
        space::require(
            "a restore",
            self.db.home().root(),
            present + incoming + incoming.saturating_sub(present),
        )?;

        let mut kept = None;
        let rewritten = (present > 0 && self.db.file().path().exists())
            .then(|| self.rewrite(&slot, &source, &mut kept, progress));
        match rewritten {
            Some(Err(error)) if error.is_damage() => self.swap_in(&slot, &source, &mut kept)?,
            Some(other) => other?,
            None => self.swap_in(&slot, &source, &mut kept)?,
        }
        self.db.damage().clear();
        tracing::info!(from = %path.as_ref().display(), "restored");
        Ok(Restored { kept })
    }

    /// Rewrites the live database in one transaction, which even outside processes follow safely.
    fn rewrite(
        &self,
        slot: &Arc<Slot>,
        source: &Connection,
        kept: &mut Option<Snapshot>,
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let mut conn = self.db.file().open(slot, Access::ReadWrite)?;
        slot.control().wait_for_locks(Instant::now() + LOCK_TIMEOUT);
        let version = || conn.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0));
        let (before, partial) = (version()?, catalog::partial(self.db.home())?);
        copy::to_file(&conn, &partial, slot.control(), |done, total| {
            progress(Progress::Copying { done, total: 2 * total })
        })?;
        *kept = Some(catalog::add(self.db.home(), partial, SnapshotKind::BeforeRestore)?);
        if let Err(error) = self.orphans.note(&conn, source) {
            tracing::warn!(%error, "cannot read the sessions that are running");
        }
        pause::point("restore-kept");
        if version()? != before {
            return Err(Error::Unavailable(
                "a process outside the daemon wrote to state.db meanwhile, and that would be lost; \
                 `hermes-sidecar doctor` names it. Nothing was changed".into(),
            ));
        }
        slot.control().wait_for_locks(Instant::now() + LOCK_TIMEOUT);
        copy::pages(source, &mut *conn, slot.control(), |done, total| {
            progress(Progress::Copying { done: total + done, total: 2 * total });
            pause::point("restore-copy");
            Ok(())
        })?;
        self.checkpointer.after_rewrite(slot, &conn, LOCK_TIMEOUT)
    }

    fn swap_in(&self, slot: &Slot, source: &Connection, kept: &mut Option<Snapshot>) -> Result<()> {
        let database = files::resolved(self.db.file().path());
        let staged = super::stage(&database, ".restoring")?;
        copy::to_file(source, &staged, slot.control(), |_, _| {})?;
        // The files are kept even after an earlier copy, which has only what SQLite could read.
        let swap = || self.swap(staged, &database, SnapshotKind::BeforeRestore);
        *kept = self.db.file().while_closed(swap)?.or(kept.take());
        Ok(())
    }
}
