//! The snapshots in `backups/`, which are known by their names alone:
//! `state-20260131T235959.123Z-daily.db`.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::db::Database;
use crate::state::error::{Error, Result};
use crate::sys::files;

const PARTIAL_PREFIX: &str = ".partial-";

/// Why a snapshot was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SnapshotKind {
    /// Taken by the daemon, which also removes the old ones.
    Daily,
    /// Taken with `backup`.
    Manual,
    /// The database that a restore replaced, in whatever state it was.
    BeforeRestore,
    /// The last full database, from before `state.db` lost messages.
    BeforeLoss,
    /// The file that the daemon replaced when it healed `state.db`.
    Damaged,
}

impl SnapshotKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Daily => "daily",
            Self::Manual => "manual",
            Self::BeforeRestore => "before-restore",
            Self::BeforeLoss => "before-loss",
            Self::Damaged => "damaged",
        }
    }

    /// Whether it is a verified copy of `state.db` as that was at the snapshot's time.
    pub(super) fn is_of_the_live_database(self) -> bool {
        matches!(self, Self::Daily | Self::Manual)
    }
}

/// A copy of `state.db` in the home's `sidecar/backups/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The file, which is an ordinary SQLite database.
    #[serde(with = "crate::sys::files::lossy")]
    pub path: PathBuf,
    /// Why it was taken.
    pub kind: SnapshotKind,
    /// RFC 3339, in UTC.
    pub taken_at: String,
    /// The file's size.
    pub bytes: u64,
}

impl Snapshot {
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_prefix("state-")?.strip_suffix(".db")?;
        let (stamp, kind) = name.split_once('-')?;
        use SnapshotKind::{BeforeLoss, BeforeRestore, Daily, Damaged, Manual};
        let kinds = [Daily, Manual, BeforeRestore, BeforeLoss, Damaged];
        let kind = kinds.into_iter().find(|known| known.name() == kind)?;
        let parts = [0..4, 4..6, 6..11, 11..13, 13..stamp.len()].map(|range| stamp.get(range));
        let [Some(year), Some(month), Some(day_hour), Some(minute), Some(second)] = parts else {
            return None;
        };
        let taken_at = format!("{year}-{month}-{day_hour}:{minute}:{second}");
        humantime::parse_rfc3339(&taken_at).ok()?;
        Some(Self { bytes: fs::metadata(&path).ok()?.len(), path, kind, taken_at })
    }

    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether the user wanted it, so that it is outside the limit and never removed for room.
    pub(crate) fn was_asked_for(&self, config: &Config) -> bool {
        match self.kind {
            SnapshotKind::Manual => true,
            SnapshotKind::Daily | SnapshotKind::BeforeRestore => {
                config.backup.are_files_asked_for()
            }
            SnapshotKind::BeforeLoss | SnapshotKind::Damaged => false,
        }
    }

    /// How far its time is from now. A clock that was set back must not stop backups.
    pub(crate) fn age(&self) -> Duration {
        let taken = humantime::parse_rfc3339(&self.taken_at).unwrap_or(SystemTime::UNIX_EPOCH);
        taken.elapsed().unwrap_or_else(|ahead| ahead.duration())
    }
}

/// A home's snapshots, newest first.
pub fn snapshots(home: &Home) -> Vec<Snapshot> {
    let entries = fs::read_dir(home.backups_dir()).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter_map(|entry| Snapshot::at(entry.path())).collect();
    let order = fs::read_to_string(order_path(home)).unwrap_or_default();
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    found.sort_by_cached_key(|snapshot| {
        let place = order.lines().position(|name| name == snapshot.name());
        // Where only the time tells, one that has not come yet is from a clock that was wrong.
        Reverse((place, snapshot.taken_at <= now, snapshot.taken_at.clone()))
    });
    found
}

/// The names in the order of their making, oldest first, which their times may not show.
fn order_path(home: &Home) -> PathBuf {
    home.cache_dir().join("snapshot-order")
}

/// The newest snapshot that passed its check when it was taken.
pub fn last_good_snapshot(home: &Home) -> Option<Snapshot> {
    snapshots(home).into_iter().find(|snapshot| snapshot.kind.is_of_the_live_database())
}

/// Keeps other processes from removing this one's unfinished files, until the result is dropped.
/// The daemon first removes those of a process that was killed, if no other is at work.
pub fn enter(db: &Database) -> Result<fs::File> {
    let path = db.home().backups_dir();
    files::private_dir(&path).map_err(Error::io("create", &path))?;
    let folder = fs::File::open(&path).map_err(Error::io("open", &path))?;
    if db.owns_home() && fs2::FileExt::try_lock_exclusive(&folder).is_ok() {
        sweep(db.home());
    }
    fs2::FileExt::lock_shared(&folder).map_err(Error::io("lock", &path))?;
    Ok(folder)
}

fn sweep(home: &Home) {
    for entry in fs::read_dir(home.backups_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// A new, empty, private file that is no snapshot yet.
pub fn partial(home: &Home) -> Result<TempPath> {
    let folder = home.backups_dir();
    files::private_dir(&folder).map_err(Error::io("create", &folder))?;
    let file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&folder);
    Ok(file.map_err(Error::io("write in", &folder))?.into_temp_path())
}

/// Gives a finished file its name.
pub fn add(home: &Home, file: TempPath, kind: SnapshotKind) -> Result<Snapshot> {
    let folder = home.backups_dir();
    let stamp =
        humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(['-', ':'], "");
    let name = format!("state-{stamp}-{}.db", kind.name());
    let path = folder.join(&name);
    let earlier = snapshots(home).into_iter().rev().map(|snapshot| snapshot.name() + "\n");
    let order = earlier.collect::<String>() + &name;
    if let Err(error) = files::replace_unsynced(&order_path(home), order.as_bytes(), files::PRIVATE)
    {
        tracing::warn!(%error, "cannot note the order of the snapshots");
    }
    file.persist_noclobber(&path).map_err(|failed| Error::io("create", &path)(failed.error))?;
    files::sync_folder(&folder).map_err(Error::io("sync", &folder))?;
    Snapshot::at(path)
        .ok_or_else(|| Error::NotFound("the snapshot vanished as soon as it was taken".into()))
}
