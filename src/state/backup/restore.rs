//! Putting a snapshot in place of `state.db`, under running clients.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Snapshot, SnapshotKind, catalog};
use crate::state::checkpoint::{Occasion, Wish};
use crate::state::core::Core;
use crate::state::error::{Error, Result};
use crate::state::queue::Patience;
use crate::state::seat::Seat;
use crate::state::sqlite::{self, Access, CheckpointMode};
use crate::state::{copy, space};
use crate::sys::files::{self, FileId, with_suffix};
use crate::sys::sync::lock;
use crate::testing::pause;

const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// What a database holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub sessions: i64,
    pub messages: i64,
    /// In Unix seconds.
    pub newest_message_at: Option<f64>,
}

impl Contents {
    fn of(conn: &Connection) -> Result<Self> {
        let sql = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages),
                          (SELECT CAST(timestamp AS REAL) FROM messages ORDER BY id DESC LIMIT 1)";
        let (sessions, messages, newest_message_at) =
            conn.query_row(sql, [], |row| row.try_into())?;
        Ok(Self { sessions, messages, newest_message_at })
    }
}

/// What a restore would change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestorePlan {
    pub snapshot: Contents,
    /// `None` if `state.db` is missing or unreadable.
    pub present: Option<Contents>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restored {
    /// The database that was replaced, if there was one.
    pub kept: Option<Snapshot>,
}

fn refusal(snapshot: &Path, why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("will not restore {}: {why}. Nothing was changed", snapshot.display()))
}

impl Core {
    pub fn plan_restore(&self, snapshot: &Path) -> Result<RestorePlan> {
        let about = fs::metadata(snapshot).map_err(|cause| refusal(snapshot, cause))?;
        if !about.is_file() {
            return Err(refusal(snapshot, "it is not a file"));
        }
        if Some(FileId::from(&about)) == FileId::of(self.file.path()) {
            return Err(refusal(snapshot, "it is the live database"));
        }
        let contents = sqlite::open(snapshot, Access::ReadOnly).and_then(|db| Contents::of(&db));
        Ok(RestorePlan {
            snapshot: contents.map_err(|error| {
                refusal(snapshot, format_args!("it is damaged or not Hermes's ({error})"))
            })?,
            present: self.read(Contents::of).ok().flatten(),
        })
    }

    pub fn restore(&self, snapshot: &Path) -> Result<Restored> {
        let _running = lock(&self.backups.running);
        self.plan_restore(snapshot)?;
        if let Some(problem) = self.check_file(snapshot)?.first() {
            return Err(refusal(snapshot, format_args!("it is damaged ({problem})")));
        }
        let source = sqlite::open(snapshot, Access::ReadOnly)?;
        let present =
            fs::metadata(self.file.path()).map_or(0, |about| about.len()) + self.file.wal_bytes();
        let incoming = space::total_bytes(&source)?;
        space::require(
            "a restore",
            self.home.root(),
            present + incoming + incoming.saturating_sub(present),
        )?;

        let (_user, seat) = (self.file.enter(), self.file.new_seat(false, None));
        let mut kept = None;
        let rewritten = (present > 0 && self.file.path().exists())
            .then(|| self.rewrite(&seat, &source, &mut kept));
        match rewritten {
            Some(Err(error)) if error.is_damage() => self.swap_in(&seat, &source, &mut kept)?,
            Some(other) => other?,
            None => self.swap_in(&seat, &source, &mut kept)?,
        }
        self.forget_damage();
        tracing::info!(snapshot = %snapshot.display(), "restored");
        Ok(Restored { kept })
    }

    /// Rewrites the live database in one transaction, which even outside processes follow safely.
    fn rewrite(
        &self,
        seat: &std::sync::Arc<Seat>,
        source: &Connection,
        kept: &mut Option<Snapshot>,
    ) -> Result<()> {
        let mut open = self.file.open(seat, Access::ReadWrite)?;
        // Held across both copies, so that every acknowledged write is in one or the other.
        let _turn =
            self.queue.wait(seat, Patience { timeout: LOCK_TIMEOUT, outlasts_work: true })?;
        seat.actor.wait_for_locks(Instant::now() + LOCK_TIMEOUT, false);
        let version = || open.conn.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0));
        let (before, partial) = (version()?, catalog::partial(&self.home)?);
        copy::to_file(&open.conn, &partial, &seat.actor, |_, _| {})?;
        *kept = Some(catalog::add(&self.home, partial, SnapshotKind::BeforeRestore)?);
        if let Err(error) = self.backups.orphans.note(&open.conn, source) {
            tracing::warn!(%error, "cannot read the sessions that are running");
        }
        pause::point("restore-kept");
        if version()? != before {
            return Err(Error::Unavailable(
                "a process outside the daemon wrote to state.db meanwhile, and that would be lost; \
                 `hermes-sidecar doctor` names it. Nothing was changed".into(),
            ));
        }
        seat.actor.wait_for_locks(Instant::now() + LOCK_TIMEOUT, false);
        copy::pages(source, open.conn.exclusive(), &seat.actor, |_, _| {
            pause::point("restore-copy");
            Ok(())
        })?;
        let wish = Wish::new(CheckpointMode::Truncate, Occasion::AfterVacuum, LOCK_TIMEOUT);
        self.checkpoint(seat, &open.conn, true, wish).map(drop)
    }

    /// Replaces the file itself, for when SQLite cannot write to it.
    fn swap_in(&self, seat: &Seat, source: &Connection, kept: &mut Option<Snapshot>) -> Result<()> {
        let (database, staged) = (self.file.companion(""), self.file.companion(".restoring"));
        files::replace_unsynced(&staged, b"", files::PRIVATE)
            .map_err(Error::io("create", &staged))?;
        let staged =
            tempfile::TempPath::try_from_path(&staged).map_err(Error::io("use", &staged))?;
        copy::to_file(source, &staged, &seat.actor, |_, _| {})?;
        sqlite::open(&staged, Access::ReadWrite)?.execute_batch("PRAGMA journal_mode = WAL")?;
        self.file.while_closed(|| {
            let companions =
                ["-wal", "-shm", "-journal"].map(|suffix| with_suffix(&database, suffix));
            // Even after an earlier copy, since writers have had their turns again.
            if database.exists() || companions[0].exists() {
                *kept = Some(self.keep_raw(&database, &companions[0])?);
            }
            // These must go first, or they would be replayed over the new file.
            companions.iter().for_each(|path| drop(fs::remove_file(path)));
            pause::point("restore-swap");
            staged
                .persist(&database)
                .map_err(|failed| Error::io("replace", &database)(failed.error))?;
            let folder = database.parent().map_or_else(|| self.home.root().into(), PathBuf::from);
            files::sync_folder(&folder).map_err(Error::io("sync", &folder))
        })
    }

    /// Keeps the bytes as they are. Reading them as plain files is safe only while all is closed.
    fn keep_raw(&self, database: &Path, wal: &Path) -> Result<Snapshot> {
        let copy = |from: &Path, to: &Path| {
            let mut target = File::options().write(true).open(to)?;
            io::copy(&mut File::open(from)?, &mut target).and_then(|_| target.sync_all())
        };
        let partial = catalog::partial(&self.home)?;
        if database.exists() {
            copy(database, &partial).map_err(Error::io("keep a copy of", database))?;
        }
        let kept = catalog::add(&self.home, partial, SnapshotKind::BeforeRestore)?;
        if wal.exists() {
            let beside = with_suffix(&kept.path, "-wal");
            let copied =
                files::replace(&beside, b"", files::PRIVATE).and_then(|()| copy(wal, &beside));
            copied.map_err(Error::io("keep a copy of", wal))?;
        }
        Ok(kept)
    }
}
