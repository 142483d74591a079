//! Putting a moment of the history, or a snapshot, in place of `state.db`, under running clients.
//!
//! A sound database of the same schema gets only the rows that differ. Any other is overwritten
//! page by page, and one that SQLite cannot open is replaced by a rename.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::catch_up::{Compare, Turn};
use super::live::{LOCK_TIMEOUT, Live};
use super::{Recovery, Snapshot, SnapshotKind, catalog, copy, integrity, loss, swap};
use crate::hermes::schema::{self, runtime::Runtime};
use crate::state::db::{Cancel, Progress, damage_warning, space};
use crate::state::error::{Error, Result};
use crate::state::history::{self, Cause, Fingerprints, Moment, Schema, scratch};
use crate::state::sqlite::{self, Access, Conn};
use crate::sys::files::{self, FileId};
use crate::testing::pause;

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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Restored {
    /// The database that was replaced, if it was kept as a file.
    pub kept: Option<Snapshot>,
    /// The time at which the history has that database, if it does. RFC 3339, in UTC.
    pub undo_at: Option<String>,
}

/// What is to be restored.
#[derive(Clone, Copy)]
pub enum Source<'p> {
    Moment(Moment),
    /// The history's last moment, whichever that is by now.
    LastCommit,
    Snapshot(&'p Path),
}

fn refusal(snapshot: &Path, why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("will not restore {}: {why}. Nothing was changed", snapshot.display()))
}

pub fn plan_restore(recovery: &Recovery, snapshot: &Path, cancel: &Cancel) -> Result<RestorePlan> {
    let about = fs::metadata(snapshot).map_err(|cause| refusal(snapshot, cause))?;
    if !about.is_file() {
        return Err(refusal(snapshot, "it is not a file"));
    }
    if Some(FileId::from(&about)) == FileId::of(recovery.db.file().path()) {
        return Err(refusal(snapshot, "it is the live database"));
    }
    let contents = sqlite::open(snapshot, Access::ReadOnly).and_then(|db| Contents::of(&db));
    Ok(RestorePlan {
        snapshot: contents.map_err(|error| {
            refusal(snapshot, format_args!("it is damaged or not Hermes's ({error})"))
        })?,
        present: recovery.db.read(cancel, |conn| Contents::of(conn)).ok().flatten(),
    })
}

pub fn restore(
    recovery: &Recovery,
    source: Source,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Restored> {
    let Recovery { db, catch_up, .. } = recovery;
    let turn = catch_up.turn();
    let _alone = recovery.backups.run_alone(cancel)?;
    if let Source::Snapshot(snapshot) = source {
        plan_restore(recovery, snapshot, cancel)?;
        if let Some(problem) = integrity::check_file(db, snapshot, cancel)?.first() {
            return Err(refusal(snapshot, format_args!("it is damaged ({problem})")));
        }
    }
    // What stands in the way of this shows again below, and the present is then kept as a file.
    let _ = catch_up.now(&turn, Compare::IfSuspected);
    let unmended = loss::unmended_loss(db.home());
    // Going back in time is no reason to read every page, unless damage has been seen.
    let needs_check = !matches!(source, Source::Moment(_)) || damage_warning(db.home()).is_some();
    let exists = files::size(db.file().path()) > 0;
    let is_sound = exists && (!needs_check || integrity::check_database(db, cancel)?.is_empty());

    let mut work =
        Restore { recovery, turn: &turn, source, cancel, progress, done: Restored::default() };
    let is_patched = match is_sound.then(|| work.patch()) {
        Some(Err(error)) if error.is_damage() => false,
        other => other.transpose()?.unwrap_or(false),
    };
    if !is_patched {
        work.replace(is_sound)?;
    }
    db.damage().clear();
    catch_up.clear_failure();
    unmended.inspect(|kept| loss::note_restore(db, kept));
    tracing::info!("restored state.db");
    // A failure is reported as the history's, and the restore has happened all the same.
    let _ = catch_up.now(&turn, Compare::IfSuspected);
    Ok(work.done)
}

struct Restore<'r> {
    recovery: &'r Recovery,
    turn: &'r Turn<'r>,
    source: Source<'r>,
    cancel: &'r Cancel,
    progress: &'r dyn Fn(Progress),
    done: Restored,
}

impl Restore<'_> {
    fn wanted(&self) -> Result<Fingerprints> {
        let seq = match self.source {
            Source::Snapshot(path) => {
                return Fingerprints::of(&sqlite::open(path, Access::ReadOnly)?);
            }
            Source::Moment(moment) => Some(moment.seq),
            Source::LastCommit => None,
        };
        let mut past = self.recovery.history.past(self.cancel)?;
        let last = past.timeline.moments().next_back().map(|moment| moment.seq);
        past.fingerprints(
            seq.or(last).ok_or_else(|| Error::NotFound("there is no history".into()))?,
        )
    }

    fn make_room_for(&self, bytes: u64) {
        let in_use = if let Source::Snapshot(path) = self.source { Some(path) } else { None };
        self.recovery.room.make_room_for(bytes, in_use);
    }

    /// Writes the rows that differ, in one transaction. False if the schemas differ.
    fn patch(&mut self) -> Result<bool> {
        // Writers need not wait for this, unless their commits are part of what is wanted.
        let known_early =
            (!matches!(self.source, Source::LastCommit)).then(|| self.wanted()).transpose()?;
        let live = Live::hold(self.recovery, self.cancel)?;
        live.with_connection(|conn| {
            let before = live.reader(conn)?;
            conn.execute_batch("BEGIN IMMEDIATE")?;
            before.execute_batch("BEGIN; PRAGMA schema_version")?;
            let has_schema = |it: &Fingerprints| {
                Schema::read(conn).map(|now| now.has_the_definitions_of(&it.schema))
            };
            if !known_early.as_ref().map_or(Ok(true), has_schema)? {
                return Ok(false);
            }
            self.keep_present(&live, &before, true)?;
            let wanted = known_early.map_or_else(|| self.wanted(), Ok)?;
            if !has_schema(&wanted)? {
                return Ok(false);
            }
            (self.progress)(Progress::Verifying);
            let runtime = Runtime::read(conn)?;
            match self.source {
                Source::Snapshot(path) => {
                    let open = |_: &_| sqlite::open(path, Access::ReadOnly).map(Box::new);
                    history::patch(conn, &before, &wanted, open)?;
                }
                _ => history::patch(conn, &before, &wanted, |rows| {
                    self.recovery.history.past(&live.cancel())?.extract(&wanted, rows)
                })?,
            }
            runtime.carry_into(conn)?;
            self.recovery.backups.note_orphans(&before, conn);
            drop(before);
            live.commit(conn).map(|()| true)
        })
    }

    /// Makes a whole new database, and puts that in place.
    fn replace(&mut self, is_sound: bool) -> Result<()> {
        let Recovery { db, history, .. } = self.recovery;
        let read = db
            .read(self.cancel, |conn| Ok::<_, Error>((Schema::read(conn)?, Runtime::read(conn)?)));
        let present = read.ok().flatten().filter(|_| files::size(db.file().path()) > 0);
        let early = matches!(self.source, Source::LastCommit)
            .then(|| Live::hold(self.recovery, self.cancel))
            .transpose()?;
        let database = files::resolved(db.file().path());
        let file = self.build(&database, present.as_ref().map(|(schema, _)| schema))?;
        if let Some((_, runtime)) = &present {
            runtime.carry_into(&*scratch::open(db, &file, false, self.cancel)?)?;
        }
        let live = early.map_or_else(|| Live::hold(self.recovery, self.cancel), Ok)?;
        self.make_room_for(files::size(&file));
        let overwritten =
            (files::size(&database) > 0).then(|| self.overwrite(&live, &file, is_sound));
        match overwritten {
            Some(Err(error)) if !error.is_damage() => return Err(error),
            Some(Ok(())) => {}
            _ if self.cancel.is_requested() => return Err(Error::interrupted()),
            _ => {
                history.suspect(Cause::Restored);
                // The files are kept even after an earlier copy, which has only what SQLite could read.
                let swap = || swap::swap(db, file, &database, SnapshotKind::BeforeRestore);
                self.done.kept = db.file().while_closed(swap)?.or(self.done.kept.take());
            }
        }
        Ok(())
    }

    /// The new database, beside `database`. It gets the page size and the `application_id` of the
    /// present one: SQLite needs the first, and a running Hermes takes another id for another file.
    fn build(&self, database: &Path, present: Option<&Schema>) -> Result<TempPath> {
        let Recovery { db, history, .. } = self.recovery;
        let page_size = present.map(|schema| schema.file.page_size);
        let application_id = present.map(|schema| schema.file.application_id).filter(|id| *id != 0);
        let file = swap::stage(database, ".restoring")?;
        if let Source::Snapshot(path) = self.source {
            self.make_room_for(files::size(path));
            space::require("a restore", &file, files::size(path))?;
            let snapshot = sqlite::open(path, Access::ReadOnly)?;
            page_size
                .map(|size| snapshot.pragma_update(None::<&str>, "page_size", size))
                .transpose()?;
            // Unlike a plain VACUUM, this keeps every rowid.
            snapshot
                .execute("VACUUM INTO CAST(? AS TEXT)", [file.as_os_str().as_encoded_bytes()])?;
        } else {
            let mut wanted = self.wanted()?;
            wanted.schema.file.page_size = page_size.unwrap_or(wanted.schema.file.page_size);
            self.make_room_for(history::bases(db.home()).last().map_or(0, |it| it.database_bytes));
            history.past(self.cancel)?.rebuild(&wanted, &file, self.progress)?;
        }
        let conn = scratch::open(db, &file, false, self.cancel)?;
        application_id
            .map(|id| conn.pragma_update(None::<&str>, "application_id", id))
            .transpose()?;
        Ok(file)
    }

    /// Overwrites the live database in one transaction, which even outside processes follow safely.
    fn overwrite(&mut self, live: &Live, file: &Path, is_sound: bool) -> Result<()> {
        let Recovery { db, history, checkpointer, backups, .. } = self.recovery;
        let (incoming, present) = (files::size(file), files::size(db.file().path()));
        space::require("a restore", file, incoming + incoming.saturating_sub(present))?;
        let (source, progress) = (sqlite::open(file, Access::ReadOnly)?, self.progress);
        live.with_connection(|conn| {
            let before = live.reader(conn)?;
            let when_locked = || {
                before.execute_batch("BEGIN; PRAGMA schema_version")?;
                self.keep_present(live, &before, is_sound)?;
                backups.note_orphans(&before, &source);
                Ok(before.execute_batch("COMMIT")?)
            };
            copy::over(&source, conn, live.slot.control(), when_locked, |done, total| {
                progress(Progress::Copying { done, total });
                pause::point("restore-copy");
            })?;
            history.suspect(Cause::Restored);
            drop(before);
            checkpointer.after_rewrite(&live.slot, conn, LOCK_TIMEOUT)
        })
    }

    /// Sees to it that the restore can be undone. No other process can write meanwhile.
    fn keep_present(&mut self, live: &Live, present: &Conn, is_sound: bool) -> Result<()> {
        let db = &self.recovery.db;
        self.done.undo_at = is_sound.then(|| live.log_present(self.turn, present).ok()).flatten();
        let needs_file = self.done.undo_at.is_none() || db.config().backup.are_files_asked_for();
        if needs_file && self.done.kept.is_none() {
            let (file, bytes) = (catalog::partial(db.home())?, space::total_bytes(present)?);
            self.make_room_for(bytes);
            space::require("a restore", &file, bytes)?;
            copy::to_file(present, &file, live.slot.control(), |done, total| {
                (self.progress)(Progress::Copying { done, total })
            })?;
            self.done.kept = Some(catalog::add(db.home(), file, SnapshotKind::BeforeRestore)?);
        }
        pause::point("restore-kept");
        Ok(())
    }
}
