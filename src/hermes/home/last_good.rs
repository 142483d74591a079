//! Copies of the files that people edit, as they were when they last loaded.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Home;
use crate::sys::files;

/// How long a file may be empty or absent because an editor is saving it.
const SAVING_TIME: Duration = Duration::from_secs(2);

/// The copies of one home, under the names of their files.
pub struct LastGood {
    folder: PathBuf,
}

impl LastGood {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.cache_dir().join("last-good") }
    }

    pub fn read(&self, file: &Path) -> Option<Vec<u8>> {
        fs::read(self.copy_of(file)).ok()
    }

    /// The names of the files that have a copy.
    pub fn names(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().into()).collect()
    }

    /// Notes that the file loads with this content. A home without a cache folder keeps no copy.
    pub fn keep(&self, file: &Path, content: &[u8]) {
        if content.is_empty() {
            return self.forget(file);
        }
        let copy = self.copy_of(file);
        let write = || -> io::Result<()> {
            // A command under `sudo` must not leave files that the home's owner cannot replace.
            if self.folder.parent().is_some_and(|cache| files::is_own_dir(cache, 0)) {
                files::private_dir(&self.folder)?;
                files::replace(&copy, content, files::PRIVATE)?;
            }
            Ok(())
        };
        // An older copy must not pass for the last good version.
        if self.read(file).is_none_or(|kept| kept != content) && write().is_err() {
            let _ = fs::remove_file(copy);
        }
    }

    /// Drops the copy of a file that was emptied or deleted, so that it never comes back.
    pub fn forget(&self, file: &Path) {
        let copy = self.copy_of(file);
        let changed = || fs::metadata(file).or_else(|_| fs::metadata(file.with_file_name("")));
        let age = || changed().ok()?.modified().ok()?.elapsed().ok();
        if copy.exists() && age().is_none_or(|age| age > SAVING_TIME) {
            let _ = fs::remove_file(copy);
        }
    }

    fn copy_of(&self, file: &Path) -> PathBuf {
        self.folder.join(file.file_name().unwrap_or_default())
    }
}
