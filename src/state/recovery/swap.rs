//! Replacing the file itself, for when SQLite cannot write to it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempPath;

use super::{Snapshot, SnapshotKind, catalog};
use crate::hermes::home::Home;
use crate::state::db::Database;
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

/// Keeps the present files as a snapshot of this kind, and gives `staged` the name `database`.
/// All connections must be closed.
pub fn swap(
    db: &Database,
    staged: TempPath,
    database: &Path,
    kind: SnapshotKind,
) -> Result<Option<Snapshot>> {
    // Hermes avoids WAL mode where it is unsafe, but never takes a file out of it.
    let mode = match db.file().had_wal_mode() {
        true => "PRAGMA journal_mode = WAL",
        false => "PRAGMA journal_mode = DELETE",
    };
    sqlite::open(&staged, Access::ReadWrite)?.execute_batch(mode)?;
    File::open(&staged).and_then(|file| file.sync_all()).map_err(Error::io("write", &staged))?;
    let companions = ["-wal", "-shm", "-journal"].map(|suffix| with_suffix(database, suffix));
    // A second name takes neither time nor room, and the file is about to lose its first.
    let link_or_copy = |from: &Path, to: &Path| fs::hard_link(from, to).or_else(|_| copy(from, to));
    let kept = (database.exists() || companions[0].exists())
        .then(|| keep(db.home(), database, kind, link_or_copy))
        .transpose()?;
    // These must go first, or they would be replayed over the new file.
    companions.iter().for_each(|path| drop(fs::remove_file(path)));
    pause::point("restore-swap");
    staged.persist(database).map_err(|failed| Error::io("replace", database)(failed.error))?;
    let folder = database.parent().unwrap_or(db.home().root());
    files::sync_folder(folder).map_err(Error::io("sync", folder)).map(|()| kept)
}

/// Keeps a copy of the bytes as they are. Reading them as plain files is safe only while all
/// connections of this process are closed.
pub fn keep_copy(home: &Home, database: &Path, kind: SnapshotKind) -> Result<Snapshot> {
    keep(home, database, kind, copy)
}

fn keep(
    home: &Home,
    database: &Path,
    kind: SnapshotKind,
    transfer: impl Fn(&Path, &Path) -> io::Result<()>,
) -> Result<Snapshot> {
    let (partial, wal) = (catalog::partial(home)?, with_suffix(database, "-wal"));
    if database.exists() {
        let kept = fs::remove_file(&partial).and_then(|()| transfer(database, &partial));
        kept.map_err(Error::io("keep a copy of", database))?;
    }
    let kept = catalog::add(home, partial, kind)?;
    match copy(&wal, &with_suffix(&kept.path, "-wal")) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("keep a copy of", &wal)(error))
        }
        _ => Ok(kept),
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    files::replace_unsynced(to, b"", files::PRIVATE)?;
    let mut target = File::options().write(true).open(to)?;
    io::copy(&mut source, &mut target).and_then(|_| target.sync_all())
}
