//! A sudden loss of history: `state.db` is sound, but it is a new database or an older one.
//!
//! Deleting conversations never lowers the id of the next message, so that tells the two apart.
//! The last full database is kept as a snapshot, and that file is the record of the loss.

use std::fs;
use std::path::Path;

use tempfile::TempPath;

use super::{Backups, Snapshot, SnapshotKind, catalog, snapshots};
use crate::hermes::home::Home;
use crate::hermes::schema;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access};

/// Whether the database in `file` holds a message that one whose last id is `now` has never had.
pub fn has_messages_beyond(file: &Path, now: i64) -> bool {
    let conn = sqlite::open(file, Access::ReadOnly);
    conn.is_ok_and(|conn| schema::newest_message_id(&conn).is_ok_and(|newest| newest > now))
}

/// What was kept of a loss that no restore has followed.
pub fn unmended_loss(home: &Home) -> Option<Snapshot> {
    let kinds = [SnapshotKind::BeforeLoss, SnapshotKind::BeforeRestore];
    let newest = snapshots(home).into_iter().find(|snapshot| kinds.contains(&snapshot.kind));
    newest.filter(|snapshot| snapshot.kind == SnapshotKind::BeforeLoss)
}

impl Backups {
    /// For a home without a history, which would otherwise be the one to notice.
    pub fn look_for_loss(&self) -> Result<()> {
        if self.db.config().history.enabled {
            return Ok(());
        }
        match self.db.read(&Cancel::default(), |conn| schema::last_message_id(conn)) {
            Ok(now) => self.keep_if_lost(now.unwrap_or(0)),
            // Whoever reads the database next reports that.
            Err(error) if error.is_damage() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Keeps the newest snapshot for good, if it has messages beyond the id `now`.
    pub fn keep_if_lost(&self, now: i64) -> Result<()> {
        let mut all = snapshots(self.db.home()).into_iter();
        let newest = all.find(|it| it.kind != SnapshotKind::Damaged);
        let Some(newest) = newest.filter(|it| it.kind.is_of_the_live_database()) else {
            return Ok(());
        };
        if has_messages_beyond(&newest.path, now) {
            let copy = catalog::partial(self.db.home())?;
            let copied =
                fs::copy(&newest.path, &copy).and_then(|_| fs::File::open(&copy)?.sync_all());
            copied.map_err(Error::io("copy", &newest.path))?;
            self.keep_before_loss(copy)?;
        }
        Ok(())
    }

    pub fn keep_before_loss(&self, file: TempPath) -> Result<()> {
        let kept = catalog::add(self.db.home(), file, SnapshotKind::BeforeLoss)?;
        tracing::error!(kept = %kept.path.display(), "state.db has lost messages");
        Ok(())
    }
}
