//! What we know of the open files, to tell when something other than SQLite has touched them.
//!
//! In WAL mode only a checkpoint writes to the main file. So if it changes between two of ours,
//! and no other process has checkpointed, it was written over.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::wal_links::{SUFFIXES, WalLinks};
use crate::state::sqlite::format::{Header, WalIndex};
use crate::sys::files::{self, FileId};
use crate::sys::held::Held;

/// A file, with its length and time of last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub id: FileId,
    pub bytes: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    pub(super) fn to_label(self) -> String {
        let (seconds, nanoseconds) = self.changed;
        format!("{:20} {:20} {seconds:20} {nanoseconds:9}\n", self.id.inode, self.bytes)
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(about: &fs::Metadata) -> Self {
        Self { id: about.into(), bytes: about.len(), changed: (about.mtime(), about.mtime_nsec()) }
    }
}

/// The main file as SQLite last left it.
#[derive(Clone, Copy)]
pub struct Known {
    pub stamp: Stamp,
    pub header: Option<Header>,
    index: Option<WalIndex>,
}

/// Where the WAL and the shared memory are.
pub enum Companions {
    InPlace,
    /// They are open, and their names cannot be given back.
    Lost,
    /// The same, and another process has written a WAL that does not know of our newest commits.
    Split,
    /// The same, but it shares our memory, so the commits counted there may be in either WAL.
    Mixed,
}

pub struct Watch {
    path: PathBuf,
    /// Only the daemon has them.
    links: Option<WalLinks>,
    /// The names of the WAL and the shared memory.
    names: [PathBuf; 2],
    /// Which files those are, once a connection has opened them.
    companions: Option<[FileId; 2]>,
    known: Option<Known>,
    checkpoints_running: usize,
    /// The WAL as it was when its frames last passed their check.
    verified: Option<WalIndex>,
}

impl Watch {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            links: None,
            names: Default::default(),
            companions: None,
            known: None,
            checkpoints_running: 0,
            verified: None,
        }
    }

    pub fn keep_wal_links(&mut self, folder: &Path) {
        self.links = Some(WalLinks::in_folder(folder));
    }

    pub fn before_first_open(&self) {
        self.links.iter().for_each(|links| links.recover(&self.path));
    }

    pub fn after_first_open(&mut self) {
        self.names = SUFFIXES.map(|suffix| files::companion(&self.path, suffix));
    }

    /// Forgets everything, once all connections have closed or the WAL has gone.
    pub fn reset(&mut self) {
        self.links.iter().for_each(WalLinks::remove);
        (self.companions, self.known, self.verified) = (None, None, None);
    }

    pub fn known(&self) -> Option<Known> {
        self.known
    }

    pub fn has_wal(&self) -> bool {
        self.companions.is_some()
    }

    pub fn wal_name(&self) -> Option<&Path> {
        self.has_wal().then_some(&self.names[0])
    }

    /// Notices a new WAL, and puts back one that was deleted.
    pub fn keep_companions(&mut self) -> Companions {
        let present = self.names.each_ref().map(|name| FileId::of(name));
        if let Some(ours) = self.companions {
            if present == ours.map(Some) {
                return Companions::InPlace;
            }
            // Otherwise SQLite itself has closed and removed them.
            if ours.iter().all(|id| Held::find(*id).is_some()) {
                if !self.links.as_ref().is_some_and(|links| links.put_back(&self.names, ours)) {
                    return self.kind_of_loss(ours);
                }
                tracing::warn!("state.db-wal or -shm was deleted while open; put it back");
                return Companions::InPlace;
            }
            self.reset();
        }
        if let [Some(wal), Some(shm)] = present
            && Held::find(shm).is_some()
        {
            self.companions = Some([wal, shm]);
            if let Some(Err(error)) = self.links.as_ref().map(|links| links.make(&self.names)) {
                tracing::debug!(%error, "the WAL has no second name");
            }
            self.accept(Stamp::of(&self.path));
        }
        Companions::InPlace
    }

    fn kind_of_loss(&self, [wal, shm]: [FileId; 2]) -> Companions {
        let is_rival = |other: Stamp| other.id != wal && other.bytes > 0;
        let has_backlog = self.index().is_some_and(|index| index.has_backlog());
        match Stamp::of(&self.names[0]).is_some_and(is_rival) && has_backlog {
            false => Companions::Lost,
            true if FileId::of(&self.names[1]) == Some(shm) => Companions::Mixed,
            true => Companions::Split,
        }
    }

    /// Whether the main file, which looks like `now`, was changed by something other than SQLite.
    /// This may be wrong either way, so it is only a reason to look.
    pub fn was_written_over(&mut self, now: Stamp) -> bool {
        let Some(known) = self.known.filter(|_| self.checkpoints_running == 0) else {
            return false;
        };
        // `now` may be from before the end of a checkpoint.
        if now == known.stamp || Stamp::of(&self.path) == Some(known.stamp) {
            // A backlog that is gone later is the proof of another process's checkpoint.
            if !known.index.is_some_and(|index| index.has_backlog())
                && let Some(index) = self.index().filter(WalIndex::has_backlog)
            {
                self.known = Some(Known { index: Some(index), ..known });
            }
            return false;
        }
        let (Some(before), Some(shm)) = (known.header, self.shared_memory()) else { return false };
        let header = header_of(known.stamp.id);
        let by_sqlite = header.is_some_and(|header| header.can_follow(&before))
            && (shm.is_locked_by_another().unwrap_or(false)
                || self.index().is_some_and(|now| was_checkpointed(known.index, now)));
        if by_sqlite {
            self.accept(Some(now));
        }
        !by_sqlite
    }

    pub fn begin_checkpoint(&mut self) {
        self.checkpoints_running += 1;
    }

    pub fn end_checkpoint(&mut self) {
        self.checkpoints_running -= 1;
        if self.has_wal() {
            self.accept(Stamp::of(&self.path));
        }
    }

    /// The WAL, and how many of its frames need no check. `None` if none does.
    pub fn unverified(&self) -> Option<(PathBuf, WalIndex, u32)> {
        let index = self.index()?;
        let verified = self.verified.filter(|old| old.salt == index.salt);
        let skip = verified.map_or(0, |old| old.frames).max(index.copied);
        let is_in_place = FileId::of(&self.names[0]) == self.companions.map(|[wal, _]| wal);
        (skip < index.frames && is_in_place).then(|| (self.names[0].clone(), index, skip))
    }

    pub fn note_verified(&mut self, index: WalIndex) {
        self.verified = Some(index);
    }

    pub fn index(&self) -> Option<WalIndex> {
        WalIndex::parse(self.shared_memory()?.start()?)
    }

    fn shared_memory(&self) -> Option<Held> {
        Held::find(self.companions?[1])
    }

    /// Takes the main file as SQLite's work.
    fn accept(&mut self, stamp: Option<Stamp>) {
        let Some(stamp) = stamp else { return };
        let unchanged = self.known.filter(|known| known.stamp == stamp);
        if unchanged.is_none()
            && let Some(Err(error)) = self.links.as_ref().map(|links| links.label(stamp))
        {
            tracing::debug!(%error, "cannot label the WAL's second name");
        }
        let header = unchanged.map_or_else(|| header_of(stamp.id), |known| known.header);
        // A file that a checkpoint found cut or garbled must not pass for our own work.
        if header.is_some() || self.known.is_none() {
            self.known = Some(Known { stamp, header, index: self.index() });
        }
    }
}

pub fn header_of(file: FileId) -> Option<Header> {
    Header::parse(Held::find(file)?.start()?)
}

/// Whether the shared memory shows a checkpoint since `before`.
fn was_checkpointed(before: Option<WalIndex>, now: WalIndex) -> bool {
    let started_over = before.is_none_or(|before| before.salt != now.salt);
    match now.attempted {
        // Without a backlog, any write may start the WAL over, ours too.
        0 => started_over && (now.frames == 0 || before.is_some_and(|it| it.has_backlog())),
        _ => started_over || before.is_some_and(|before| before.copied != now.copied),
    }
}
