//! Making a sound `state.db` from the history, and from what the damaged one has beyond that.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use tempfile::TempPath;

use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::{Cancel, Control, Role};
use crate::state::error::{Error, Result};
use crate::state::history::{self, Cause, Fingerprints, Past, Schema, scratch};
use crate::state::recovery::comparison::Comparison;
use crate::state::recovery::live::LOCK_TIMEOUT;
use crate::state::recovery::{Recovery, Snapshot, SnapshotKind, copy, salvage, swap};
use crate::state::sqlite::{self, Access, Conn};
use crate::sys::files;

pub struct Rebuild<'r> {
    recovery: &'r Recovery,
    database: &'r Path,
    /// False if the file has lost commits, so that its rows may be older than the history's.
    is_current: bool,
    /// The highest id of a message that can be reached in the file.
    last_message_id: i64,
}

impl<'r> Rebuild<'r> {
    /// No connection may be open, since this reads the file's bytes.
    pub fn new(recovery: &'r Recovery, database: &'r Path, is_current: bool) -> Result<Self> {
        past(recovery)?;
        let last_message_id = match files::size(database) {
            0 => 0,
            _ => salvage::last_message_id(database)?,
        };
        Ok(Self { recovery, database, is_current, last_message_id })
    }

    /// For a file that no other process uses. The caller puts the result in its place.
    pub fn beside(&self) -> Result<TempPath> {
        self.log_outside_writes()?;
        self.build()
    }

    /// For a file that another process writes to, and would go on with after a rename. It is
    /// overwritten under SQLite's own lock. Returns the copy that is kept of it.
    pub fn in_place(&self) -> Result<Snapshot> {
        let Recovery { db, history, room, .. } = self.recovery;
        let (file, bytes) = (self.build()?, files::size(self.database));
        room.make_room_for(2 * bytes, None);
        let kept = swap::keep_copy(db.home(), self.database, SnapshotKind::Damaged)?;
        let overwrite = || {
            let control = Control::new(db.lifecycle(), Role::Command, Cancel::default());
            control.wait_for_locks(Instant::now() + LOCK_TIMEOUT);
            let mut live = Conn::open(self.database, Access::ReadWrite, control.clone())?;
            let add_the_latest = || {
                history.suspect(Cause::OutsideCommit);
                self.log_outside_writes()?;
                self.bring_up_to_date(&file)
            };
            let source = sqlite::open(&file, Access::ReadOnly)?;
            if let Err(error) = copy::over(&source, &mut live, &control, add_the_latest, |_, _| {})
            {
                // A checkpoint would change the damaged file, which then looks still in use.
                live.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
                return Err(error);
            }
            history.suspect(Cause::OutsideCommit);
            Ok(())
        };
        overwrite().map(|()| kept.clone()).inspect_err(|_| {
            files::database_files(&kept.path)
                .iter()
                .for_each(|path| drop(std::fs::remove_file(path)));
        })
    }

    fn build(&self) -> Result<TempPath> {
        let file = swap::stage(self.database, ".healing")?;
        let bytes = history::bases(self.recovery.db.home()).last().map(|it| it.database_bytes);
        self.recovery.room.make_room_for(bytes.unwrap_or(0).max(files::size(self.database)), None);
        let mut past = past(self.recovery)?;
        let last = past.fingerprints(past.last_seq())?;
        past.rebuild(&last, &file, &|_| {})?;
        past.keep(last);
        Ok(file)
    }

    /// Gives a file from [`Self::build`] the rows that have been logged since.
    fn bring_up_to_date(&self, file: &Path) -> Result<()> {
        let (db, mut past) = (&self.recovery.db, past(self.recovery)?);
        let last = past.fingerprints(past.last_seq())?;
        let conn = scratch::open(db, file, self.recovery.nul_ends_trigrams(), &Cancel::default())?;
        // With a WAL, the second connection goes on seeing the rows as they were.
        conn.execute_batch("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")?;
        let before = sqlite::open(file, Access::ReadOnly)?;
        history::patch(&conn, &before, &last, |rows| past.extract(&last, rows))?;
        drop(before);
        Ok(conn.execute_batch("COMMIT; PRAGMA journal_mode = DELETE")?)
    }

    /// Logs what another process has written and can still be read. Fails if any of that is known
    /// to be beyond reach, since the new file would lack it.
    fn log_outside_writes(&self) -> Result<()> {
        let mut past = past(self.recovery)?;
        let first_gap = past.timeline.open_gaps().next().copied();
        let write =
            past.timeline.open_gaps().map(|gap| gap.cause).find(|it| *it != Cause::FileChanged);
        let before = past.fingerprints(first_gap.map_or(past.last_seq(), |gap| gap.after.seq))?;
        let (after, counter) = (before.seq, before.counters.get(MESSAGES).copied().unwrap_or(0));
        let known = past.advance(before, past.last_seq())?;
        let is_worth_reading = self.is_current && first_gap.is_some();
        let damaged_tables =
            match is_worth_reading.then(|| self.log_readable(&past, &known, write.is_some())) {
                Some(Err(error)) if error.is_damage() => None,
                other => other.transpose()?.flatten(),
            };
        past.keep(known);
        match (damaged_tables, write) {
            (None, Some(cause)) => return Err(Error::Unavailable(cause.text().into())),
            (Some(tables), _) if !tables.iter().any(|table| table == MESSAGES) => return Ok(()),
            _ => {}
        }
        // Ids are given out one after another, so a message that the log lacks leaves a hole.
        let (mut ids, last_seq) =
            (BTreeSet::new(), self.recovery.history.recorder().position().last_seq);
        past.visit_log(after, last_seq, &mut |record| {
            let changes = record.changes()?.into_iter().filter(|it| it.table == MESSAGES);
            ids.extend(changes.map(|it| it.rowid).filter(|id| *id > counter));
            Ok(())
        })?;
        match ids.last().copied().unwrap_or(0).max(self.last_message_id) - counter
            > ids.len() as i64
        {
            true => Err(Error::Unavailable("it has messages that the history lacks".into())),
            false => Ok(()),
        }
    }

    /// Returns the tables that are damaged; `None` if the file is older than the history.
    fn log_readable(
        &self,
        past: &Past,
        known: &Fingerprints,
        had_writer: bool,
    ) -> Result<Option<Vec<String>>> {
        let conn = sqlite::open(self.database, Access::ReadOnly)?;
        conn.execute_batch("BEGIN")?;
        if Schema::read(&conn)? != known.schema {
            return Err(Error::Unavailable("it has changes that the history lacks".into()));
        }
        let is_older =
            schema::last_message_id(&conn)? < known.counters.get(MESSAGES).copied().unwrap_or(0);
        if is_older {
            return Ok(None);
        }
        let comparison = Comparison::of_damaged(past, &conn, known, had_writer)?;
        if !comparison.differences.is_empty() {
            comparison.log(&self.recovery.history, past)?;
        }
        Ok(Some(comparison.damaged_tables))
    }
}

/// The history, if it lacks at most what a comparison can add.
fn past(recovery: &Recovery) -> Result<Past<'_>> {
    let past = recovery.history.past(&Cancel::default())?;
    let grave = past.timeline.open_gaps().find(|gap| !gap.cause.is_minor());
    let why = match grave {
        _ if !recovery.history.is_on() => "it is turned off",
        _ if past.timeline.newest().is_err() => "it has no base yet",
        Some(gap) => gap.cause.text(),
        None => return Ok(past),
    };
    Err(Error::Unavailable(format!("the history is incomplete: {why}")))
}
