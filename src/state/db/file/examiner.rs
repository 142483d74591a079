//! What the one who judges a suspect `state.db` gets to know.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use super::watch::{Known, Stamp};
use crate::state::db::{Lifecycle, Phase};
use crate::state::error::Error;
use crate::state::sqlite::Version;
use crate::state::sqlite::format::{Header, WalIndex};
use crate::sys::files::{self, FileId};
use crate::sys::held::Held;
use crate::sys::holders;

/// How long a file that is being replaced must stay as it is before we open it.
pub const SETTLE_TIME: Duration = Duration::from_millis(200);
/// How long it may go on changing, unless it grows by `COPY_BYTES` in each `SETTLE_TIME`.
const LONGEST_SETTLE_TIME: Duration = Duration::from_secs(3);
const COPY_BYTES: u64 = 256 << 10;

/// Judges and mends the files. It is called with the file's lock held, so it must open them by
/// itself, and every request waits for it.
pub trait Examiner: Send + Sync {
    /// Whether an error of SQLite's is worth closing all connections for.
    fn looks_into_errors(&self) -> bool;
    /// Called with all connections closed. False if the database is left damaged.
    fn examine(&self, case: &mut Case) -> bool;
}

/// Why the files are suspect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sign {
    WrittenOver,
    /// With the state after the last commit of its WAL, which is gone too.
    Deleted(Option<Version>),
    BrokenWal,
    SplitWal,
    /// SQLite or a check said this.
    Error(String),
}

impl fmt::Display for Sign {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::WrittenOver => "state.db was changed from outside while open",
            Self::Deleted(_) => "state.db was deleted while open",
            Self::BrokenWal => "commits in state.db-wal were cut off or written over",
            Self::SplitWal => "state.db-wal was deleted, and another process wrote to a new one",
            Self::Error(error) => error,
        })
    }
}

/// The closed files, and what was known of them.
pub struct Case {
    pub sign: Sign,
    /// The main file, with links followed.
    pub path: PathBuf,
    known: Option<Known>,
    stamp: Option<Stamp>,
    header: Option<Header>,
    /// Read before the next connection makes it anew from what is left of the WAL.
    index: Option<WalIndex>,
    lifecycle: Arc<Lifecycle>,
}

impl Case {
    pub(super) fn new(
        path: &Path,
        sign: Sign,
        known: Option<Known>,
        lifecycle: Arc<Lifecycle>,
    ) -> Self {
        // A link to a deleted file still says where that belongs.
        let target = path.parent().zip(fs::read_link(path).ok());
        let path = files::resolved(&target.map_or(path.into(), |(folder, to)| folder.join(to)));
        let index = known.and_then(|_| WalIndex::of_closed(&files::with_suffix(&path, "-shm")));
        let (stamp, header) = (Stamp::of(&path), Header::of_closed(&path));
        Self { sign, path, known, stamp, header, index, lifecycle }
    }

    /// Waits until whoever is writing the main file has finished, and takes it as it is then.
    /// A copy into place keeps growing. Another SQLite's checkpoints may never end, and count as done.
    pub fn settle(&mut self) {
        let mut last_growth = Instant::now();
        loop {
            self.stamp = Stamp::of(&self.path);
            thread::sleep(SETTLE_TIME);
            if files::size(&self.path).abs_diff(self.stamp.map_or(0, |it| it.bytes)) > COPY_BYTES {
                last_growth = Instant::now();
            }
            let is_steady = last_growth.elapsed() > LONGEST_SETTLE_TIME;
            if !self.is_outdated() || is_steady || self.lifecycle.reached(Phase::Draining) {
                break;
            }
        }
        self.header = Header::of_closed(&self.path);
    }

    pub fn wal(&self) -> PathBuf {
        files::with_suffix(&self.path, "-wal")
    }

    pub fn is_missing_or_empty(&self) -> bool {
        self.stamp.is_none_or(|stamp| stamp.bytes == 0)
    }

    /// Whether the main file has changed again since the case was opened, or last settled.
    pub fn is_outdated(&self) -> bool {
        Stamp::of(&self.path) != self.stamp
    }

    /// Whether the WAL is known to have nothing that the main file lacked.
    pub fn wal_is_spent(&self) -> bool {
        self.index.is_some_and(|index| !index.has_backlog())
    }

    /// Whether SQLite would drop commits when it next reads the WAL.
    pub fn wal_is_broken(&self) -> io::Result<bool> {
        match self.index.map_or(Ok(true), |index| index.matches(&self.wal(), 0)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
            other => other.map(|matches| !matches),
        }
    }

    /// Whether the WAL is broken, and not merely changed by a process that has opened it since.
    pub fn wal_is_surely_broken(&self) -> bool {
        self.wal_is_broken().unwrap_or(false)
            && WalIndex::of_closed(&files::with_suffix(&self.path, "-shm")) == self.index
    }

    /// Whether the main file's header is one that no checkpoint of ours could have led to.
    pub fn is_another_database(&self) -> bool {
        let before = self.known.and_then(|known| known.header);
        self.header.zip(before).is_some_and(|(now, before)| !now.can_follow(&before))
    }

    /// Whether another process has the database open, or a part of this one outside the layer.
    pub fn is_open_elsewhere(&self) -> io::Result<bool> {
        let Some(id) = FileId::of(&self.path) else { return Ok(false) };
        if Held::find(id).is_some() {
            return Ok(true);
        }
        let _open = File::open(&self.path)?;
        Held::find(id).map_or(Ok(false), |file| file.is_locked_by_another())
    }

    /// The state after the last commit that the WAL had, whoever made it.
    pub fn last_commit(&self) -> Option<Version> {
        if let Sign::Deleted(version) = self.sign { version } else { self.index?.version() }
    }

    /// Refuses if another process would go on with the file after it was replaced: an outside
    /// SQLite, or a slow copy. Hermes opens it for an instant now and then, so this tries again.
    pub fn require_alone(&self) -> Result<(), Error> {
        let mut other = None;
        for _ in 0..3 {
            let all = holders::of(std::slice::from_ref(&self.path)).unwrap_or_default();
            let mut others = all.into_iter().filter(|(pid, _)| *pid != std::process::id() as i32);
            let is_locked = self.is_open_elsewhere().map_err(Error::io("look at", &self.path))?;
            other =
                others.next().map(|(_, name)| name).or(is_locked.then(|| "another process".into()));
            if other.is_none() {
                break;
            }
            thread::sleep(SETTLE_TIME);
        }
        other.map_or(Ok(()), |name| Err(Error::Unavailable(format!("{name} has it open"))))
    }

    /// Removes the WAL and whatever else SQLite would apply to the main file.
    pub fn discard_wal(&self) -> io::Result<()> {
        ["-wal", "-shm", "-journal"].iter().try_for_each(|suffix| {
            match fs::remove_file(files::with_suffix(&self.path, suffix)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                other => other,
            }
        })
    }
}
