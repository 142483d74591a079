//! Records that came with a clone of another profile.
//!
//! Hermes leaves them out of a clone only while our Python package is on. Otherwise the clone has
//! the other profile's history and no `state.db`, which would look like the loss of every message.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Home;
use crate::sys::files::{self, FileId};

impl Home {
    /// If this home is such a clone, moves the records out of the way and returns where they are.
    /// The caller holds the daemon's lock.
    ///
    /// A home that was moved or renamed keeps them, and so does a copy that has the database too.
    pub fn set_aside_inherited(&self) -> io::Result<Option<PathBuf>> {
        let (note, own) = (self.cache_dir().join("home"), identity(self.root()));
        let noted = fs::read_to_string(&note).ok();
        if noted == own {
            return Ok(None);
        }
        let mut aside = None;
        if noted.is_some() && self.neighbours().any(|other| identity(&other) == noted) {
            // Copying keeps the note's time of modification, but not its time of change.
            let copied_at = fs::metadata(&note)?.ctime();
            if self.began_since(copied_at) {
                aside = Some(self.move_records(copied_at)?);
            }
        }
        files::replace_unsynced(&note, own.unwrap_or_default().as_bytes(), files::PRIVATE)?;
        Ok(aside)
    }

    /// For a profile, its root and all the root's profiles.
    fn neighbours(&self) -> impl Iterator<Item = PathBuf> {
        let folder = self.profile().and(self.root.parent());
        let profiles = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
        profiles.map(|entry| entry.path()).chain(folder.and_then(Path::parent).map(Into::into))
    }

    /// Whether `state.db` is known to have no conversation from before this second.
    fn began_since(&self, second: i64) -> bool {
        if !fs::metadata(self.state_db()).is_ok_and(|about| about.len() > 0) {
            return true;
        }
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM sessions WHERE started_at < ?)";
        let conn = Connection::open_with_flags(self.state_db(), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let answer = conn.and_then(|conn| conn.query_row(sql, [second], |row| row.get(0)));
        // `Unknown` is "no such table", from a database that Hermes has only begun to make.
        answer.unwrap_or_else(|error| error.sqlite_error_code() == Some(ErrorCode::Unknown))
    }

    fn move_records(&self, copied_at: i64) -> io::Result<PathBuf> {
        let aside = self.sidecar_dir().join(format!("backups-inherited-{copied_at}"));
        files::private_dir(&aside)?;
        let records = files::database_files(&self.sidecar_db());
        for path in records.into_iter().chain([self.backups_dir()]).filter(|it| it.exists()) {
            fs::rename(&path, aside.join(path.file_name().unwrap_or_default()))?;
        }
        Ok(aside)
    }
}

/// What a folder keeps when it is renamed, and a copy of it lacks.
fn identity(folder: &Path) -> Option<String> {
    FileId::of(folder).map(|id| format!("{} {}\n", id.device, id.inode))
}
