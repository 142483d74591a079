//! Taking text out of the snapshots in `backups/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::state::db::{Cancel, Progress, space};
use crate::state::error::{Error, Result};
use crate::state::history::{Rewritten, Schema, scratch, search_indexes};
use crate::state::recovery::{self, Recovery, SnapshotKind, check_file};
use crate::state::sqlite::{FtsIndex, quoted};
use crate::sys::files;

/// What became of our copies.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cleaned {
    /// How many bases and snapshots, and how many records of the log, had the text.
    pub snapshots: usize,
    pub records: usize,
    /// How many entries of the gate log and the edit journal had it.
    pub entries: usize,
    /// Damaged files that could not be edited, and so are gone.
    pub removed: Vec<String>,
    /// What may still hold it, each with the reason.
    pub left: Vec<(String, String)>,
}

impl From<Rewritten> for Cleaned {
    fn from(rewritten: Rewritten) -> Self {
        Self { snapshots: rewritten.bases, records: rewritten.records, ..Self::default() }
    }
}

/// The files in `backups/` that SQLite may be able to open: snapshots, and what a user has put there.
pub fn databases(recovery: &Recovery) -> Vec<PathBuf> {
    let entries = fs::read_dir(recovery.db.home().backups_dir()).into_iter().flatten().flatten();
    let paths = entries.map(|entry| entry.path());
    let mut paths = Vec::from_iter(
        paths.filter(|it| it.is_file() && it.extension().is_some_and(|it| it == "db")),
    );
    paths.sort();
    paths
}

/// Runs `edit`, which says whether it found anything, on each of them. The caller is the one
/// running backup or restore.
pub fn clean(
    recovery: &Recovery,
    done: &mut Cleaned,
    progress: &dyn Fn(Progress),
    mut edit: impl FnMut(&Connection) -> Result<bool>,
) {
    let (paths, snapshots) = (databases(recovery), recovery::snapshots(recovery.db.home()));
    for (index, path) in (0..).zip(&paths) {
        progress(Progress::Copying { done: index, total: paths.len() as u64 });
        let name = path.display().to_string();
        // Editing a damaged file proves nothing of its unreadable parts.
        let is_damaged =
            snapshots.iter().any(|it| it.path == *path && it.kind == SnapshotKind::Damaged);
        let outcome = match is_damaged {
            true => remove(path).map(|()| done.removed.push(name.clone())),
            false => rewrite(recovery, path, &mut edit)
                .map(|had_it| done.snapshots += usize::from(had_it)),
        };
        done.left.extend(outcome.err().map(|error| (name, error.to_string())));
    }
}

fn remove(database: &Path) -> Result<()> {
    let mut present =
        files::database_files(database).into_iter().rev().filter(|path| path.exists());
    present.try_for_each(|path| fs::remove_file(&path).map_err(Error::io("remove", &path)))
}

/// Even if `edit` finds nothing, the text may be in free pages and in the search indexes.
fn rewrite(
    recovery: &Recovery,
    snapshot: &Path,
    edit: &mut impl FnMut(&Connection) -> Result<bool>,
) -> Result<bool> {
    if files::size(&files::with_suffix(snapshot, "-wal")) > 0 {
        return Err(Error::Invalid("it has a WAL, and so cannot be edited".into()));
    }
    let db = &recovery.db;
    let (work, clean) = (recovery::partial(db.home())?, recovery::partial(db.home())?);
    space::require("forgetting", &work, 2 * files::size(snapshot) + space::RESERVE_BYTES)?;
    fs::copy(snapshot, &work).map_err(Error::io("copy", snapshot))?;
    let conn = scratch::open(db, &work, recovery.nul_ends_trigrams(), &Cancel::default())?;
    let had_it = edit(&conn)?;
    search_indexes::drop_strays(&conn, &Schema::read(&conn)?)?;
    for index in FtsIndex::all(&conn)? {
        let name = quoted(index.name());
        conn.execute(&format!("INSERT INTO {name}({name}) VALUES('optimize')"), [])?;
    }
    conn.execute("VACUUM INTO CAST(? AS TEXT)", [clean.as_os_str().as_encoded_bytes()])?;
    if let Some(problem) = check_file(db, &clean, &Cancel::default())?.first() {
        return Err(Error::Unavailable(format!("it is damaged ({problem})")));
    }
    File::open(&clean).and_then(|file| file.sync_all()).map_err(Error::io("write", &clean))?;
    clean.persist(snapshot).map_err(|failed| Error::io("replace", snapshot)(failed.error))?;
    let folder = db.home().backups_dir();
    files::sync_folder(&folder).map_err(Error::io("sync", &folder)).map(|()| had_it)
}
