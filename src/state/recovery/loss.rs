//! A sudden loss: `state.db` is sound, but it is a new database or an older one.
//!
//! Deleting conversations never lowers the id of the next message, so that tells the two apart.
//! The last full database is kept as a snapshot, and that file is the record of the loss.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;
use tempfile::TempPath;

use super::{Snapshot, SnapshotKind, catalog, snapshots};
use crate::hermes::home::Home;
use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::{Cancel, Database};
use crate::state::error::{Error, Result};
use crate::state::history::{Cause, Event, Fingerprints, Gap, Past};
use crate::state::sqlite::{self, Access, Action};
use crate::sys::files;

/// The file that names the snapshot of the last loss that a restore has followed. The name comes
/// after [`NOT`] if that restore did not bring the messages back.
fn mended_path(home: &Home) -> PathBuf {
    home.cache_dir().join("loss-mended")
}

const NOT: &str = "not ";

/// What was kept of a loss that no restore has mended.
pub fn unmended_loss(home: &Home) -> Option<Snapshot> {
    let mut all = snapshots(home);
    let place = all.iter().position(|it| it.kind == SnapshotKind::BeforeLoss)?;
    let was_restored = all[..place].iter().any(|it| it.kind == SnapshotKind::BeforeRestore);
    let (loss, note) = (all.swap_remove(place), fs::read_to_string(mended_path(home)).ok());
    let is_mended = match note.as_deref().and_then(|note| note.strip_suffix(&loss.name())) {
        Some(start) => start != NOT,
        None => was_restored,
    };
    (!is_mended).then_some(loss)
}

/// Takes note of a restore of the whole database. It has mended the loss if it brought back the
/// last message that was lost.
pub fn note_restore(db: &Database, loss: &Snapshot) {
    let is_back = || -> Result<bool> {
        let lost = sqlite::open(&loss.path, Access::ReadOnly)?;
        let found = db.read(&Cancel::default(), |conn| schema::has_last_message_of(conn, &lost))?;
        Ok(found == Some(true))
    };
    let note = format!("{}{}", if is_back().unwrap_or(false) { "" } else { NOT }, loss.name());
    if let Err(error) = files::replace(&mended_path(db.home()), note.as_bytes(), files::PRIVATE) {
        tracing::warn!(%error, "cannot note whether the loss is mended");
    }
}

/// For a home without a history, which would otherwise be the one to notice.
pub fn check_against_snapshots(db: &Database) -> Result<()> {
    if db.config().history.enabled {
        return Ok(());
    }
    match db.read(&Cancel::default(), |conn| schema::last_message_id(conn)) {
        Ok(last_id) => keep_snapshot_if_lost(db.home(), last_id.unwrap_or(0)),
        // Whoever reads the database next reports that.
        Err(error) if error.is_damage() => Ok(()),
        Err(error) => Err(error),
    }
}

/// Keeps the newest snapshot for good, if it has messages beyond `last_id`.
pub fn keep_snapshot_if_lost(home: &Home, last_id: i64) -> Result<()> {
    let newest = snapshots(home).into_iter().find(|it| it.kind != SnapshotKind::Damaged);
    let Some(newest) = newest.filter(|it| it.kind.is_of_the_live_database()) else { return Ok(()) };
    let conn = sqlite::open(&newest.path, Access::ReadOnly);
    if conn.is_ok_and(|conn| schema::newest_message_id(&conn).is_ok_and(|id| id > last_id)) {
        let copy = catalog::partial(home)?;
        let copied = fs::copy(&newest.path, &copy).and_then(|_| fs::File::open(&copy)?.sync_all());
        copied.map_err(Error::io("copy", &newest.path))?;
        add(home, copy)?;
    }
    Ok(())
}

fn add(home: &Home, file: TempPath) -> Result<()> {
    let kept = catalog::add(home, file, SnapshotKind::BeforeLoss)?;
    tracing::error!(kept = %kept.path.display(), "state.db has lost messages");
    Ok(())
}

/// Keeps the database from before `gap`, if `conn` has never had some of its messages.
/// `conn` sees the database as of record `through`.
pub fn check_gap(past: &mut Past, gap: Gap, conn: &Connection, through: u64) -> Result<()> {
    let was_restored = past.timeline.open_gaps().any(|it| it.cause == Cause::Restored);
    if was_restored || !gap.cause.is_unseen() {
        return Ok(());
    }
    let before = past.fingerprints(gap.after.seq)?;
    let mut last_id = schema::last_message_id(conn)?;
    // Hermes may have used the lost ids again by now.
    past.visit_log(gap.after.seq, through, &mut |record| {
        let commit = matches!(record.event, Event::Commit(_)).then(|| record.changes());
        let added = commit.transpose()?.into_iter().flatten();
        let added = added.filter(|it| it.table == MESSAGES && it.action == Action::Insert);
        last_id = added.fold(last_id, |least, change| least.min(change.rowid - 1));
        Ok(())
    })?;
    let had_counter = before.counters.contains_key(MESSAGES);
    if had_counter && before.hashes(MESSAGES).last_key_value().is_some_and(|(id, _)| *id > last_id)
    {
        keep(past, &before)?;
    }
    past.keep(before);
    Ok(())
}

/// Keeps the database of a moment for good. `status` and `doctor` then report a loss.
pub fn keep(past: &Past, moment: &Fingerprints) -> Result<()> {
    let file = past.partial()?;
    past.rebuild(moment, &file, &|_| {})?;
    add(past.home(), file)
}
