//! Replacing the file itself, for when SQLite cannot write to it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempPath;

use super::{Backups, Snapshot, SnapshotKind, catalog};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access};
use crate::sys::files::{self, with_suffix};
use crate::testing::pause;

/// An empty file beside `database`, from where it can be renamed.
pub fn stage(database: &Path, suffix: &str) -> Result<TempPath> {
    let staged = with_suffix(database, suffix);
    files::replace_unsynced(&staged, b"", files::PRIVATE).map_err(Error::io("create", &staged))?;
    TempPath::try_from_path(&staged).map_err(Error::io("use", &staged))
}

impl Backups {
    /// Keeps the present files as a snapshot of this kind, and gives `staged` the name `database`.
    /// All connections must be closed.
    pub fn swap(
        &self,
        staged: TempPath,
        database: &Path,
        kind: SnapshotKind,
    ) -> Result<Option<Snapshot>> {
        // Hermes avoids WAL mode where it is unsafe, but never takes a file out of it.
        let mode = match self.db.file().had_wal_mode() {
            true => "PRAGMA journal_mode = WAL",
            false => "PRAGMA journal_mode = DELETE",
        };
        sqlite::open(&staged, Access::ReadWrite)?.execute_batch(mode)?;
        let companions = ["-wal", "-shm", "-journal"].map(|suffix| with_suffix(database, suffix));
        let kept = (database.exists() || companions[0].exists())
            .then(|| self.keep_raw(database, &companions[0], kind))
            .transpose()?;
        // These must go first, or they would be replayed over the new file.
        companions.iter().for_each(|path| drop(fs::remove_file(path)));
        pause::point("restore-swap");
        staged.persist(database).map_err(|failed| Error::io("replace", database)(failed.error))?;
        let folder = database.parent().unwrap_or(self.db.home().root());
        files::sync_folder(folder).map_err(Error::io("sync", folder)).map(|()| kept)
    }

    /// Keeps the bytes as they are. Reading them as plain files is safe only while all is closed.
    fn keep_raw(&self, database: &Path, wal: &Path, kind: SnapshotKind) -> Result<Snapshot> {
        let copy = |from: &Path, to: &Path| {
            let mut target = File::options().write(true).open(to)?;
            io::copy(&mut File::open(from)?, &mut target).and_then(|_| target.sync_all())
        };
        let partial = catalog::partial(self.db.home())?;
        if database.exists() {
            copy(database, &partial).map_err(Error::io("keep a copy of", database))?;
        }
        let kept = catalog::add(self.db.home(), partial, kind)?;
        if wal.exists() {
            let beside = with_suffix(&kept.path, "-wal");
            let copied =
                files::replace(&beside, b"", files::PRIVATE).and_then(|()| copy(wal, &beside));
            copied.map_err(Error::io("keep a copy of", wal))?;
        }
        Ok(kept)
    }
}
