//! Second names for the WAL and the shared memory, so that deleting the first ones loses nothing.
//!
//! They are hard links in `sidecar/.cache/`, which take no space and outlive a killed daemon.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::watch::Stamp;
use crate::sys::files::{self, FileId};

/// The WAL comes first: shared memory is of no use without it.
pub const SUFFIXES: [&str; 2] = ["-wal", "-shm"];

pub struct WalLinks {
    links: [PathBuf; 2],
    /// Says which version of the main file the WAL belongs to.
    label: PathBuf,
}

impl WalLinks {
    pub fn in_folder(folder: &Path) -> Self {
        let links = ["spare-wal", "spare-shm"].map(|name| folder.join(name));
        Self { links, label: folder.join("spare-label") }
    }

    /// Fails on a file system without hard links, or if the database lies on another.
    pub fn make(&self, names: &[PathBuf; 2]) -> io::Result<()> {
        self.remove();
        names.iter().zip(&self.links).try_for_each(|(name, link)| fs::hard_link(name, link))
    }

    /// Must follow each change of the main file.
    pub fn label(&self, main: Stamp) -> io::Result<()> {
        // In place and of one length, so that a kill never leaves half of it.
        let mut options = File::options();
        options.write(true).create(true).truncate(false).mode(files::PRIVATE);
        let file = options.open(&self.label)?;
        file.write_all_at(main.to_label().as_bytes(), 0)
    }

    /// Gives the files that are `expected` their names back. False if that cannot be done.
    pub fn put_back(&self, names: &[PathBuf; 2], expected: [FileId; 2]) -> bool {
        let is_back = names.iter().zip(&self.links).zip(expected).all(|((name, link), id)| {
            if FileId::of(link) == Some(id) {
                let _ = fs::hard_link(link, name);
            }
            FileId::of(name) == Some(id)
        });
        if let Some(Err(error)) = names[0].parent().map(files::sync_folder) {
            tracing::warn!(%error, "cannot sync the folder of state.db");
        }
        is_back
    }

    /// Before a first open: puts back the deleted WAL of a daemon that was killed.
    /// On any other version of the main file that WAL would do harm, so then it goes.
    pub fn recover(&self, database: &Path) {
        let [Some(wal), Some(shm)] = self.links.each_ref().map(|link| FileId::of(link)) else {
            return;
        };
        let names = SUFFIXES.map(|suffix| files::companion(database, suffix));
        let fits = Stamp::of(database).is_some_and(|main| {
            fs::read_to_string(&self.label).is_ok_and(|label| label == main.to_label())
        });
        if fits && !names[0].exists() {
            self.put_back(&names, [wal, shm]);
            if FileId::of(&names[0]) == Some(wal) {
                tracing::warn!("state.db-wal was deleted with commits in it; put it back");
            }
        }
        if FileId::of(&names[0]) != Some(wal) {
            self.remove();
        }
    }

    pub fn remove(&self) {
        self.links.iter().chain([&self.label]).for_each(|path| drop(fs::remove_file(path)));
    }
}
