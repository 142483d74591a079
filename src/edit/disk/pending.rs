//! Records of writes in progress, from which the next edit rolls back one that was killed.
//!
//! A record is a file that its writer keeps locked, so one that can be locked is an orphan.
//! No daemon is involved.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::change::Change;
use super::open::{Patience, lock_all};
use super::stored::{Unreadable, load, store};
use super::system::{sync_folder, try_lock};
use super::target::Target;
use crate::hermes::home::Home;
use crate::sys::files;

/// The folders that hold records: the home's, and one for when there is no home to write in.
pub struct Pending<'a> {
    home: Option<&'a Home>,
    fallback: PathBuf,
}

/// The record of this process's write. Dropping it unfinished leaves it to the next edit.
pub struct Record {
    path: PathBuf,
    _lock: File,
}

impl Record {
    /// Declares that the files are as they should be, written or rolled back.
    pub fn finish(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        self.path.parent().map_or(Ok(()), sync_folder)
    }
}

impl<'a> Pending<'a> {
    pub fn new(home: Option<&'a Home>) -> Self {
        let name = format!("hermes-sidecar-edits-{}", nix::unistd::geteuid());
        Self { home, fallback: std::env::temp_dir().join(name) }
    }

    fn in_home(home: &Home) -> PathBuf {
        home.cache_dir().join("edits")
    }

    /// Stores a record durably.
    pub fn begin(&self, changes: &[Change]) -> io::Result<Record> {
        let stored = store(changes);
        let in_home = self.home.and_then(|home| {
            home.create_dirs().and_then(|()| write_record(&Self::in_home(home), &stored)).ok()
        });
        in_home.map_or_else(|| write_record(&self.fallback, &stored), Ok)
    }

    fn records(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.home.map(Self::in_home).into_iter().chain([self.fallback.clone()]);
        let listings =
            folders.filter(|folder| is_ours(folder)).filter_map(|f| fs::read_dir(f).ok());
        listings.flatten().flatten().map(|entry| entry.path())
    }

    /// A record that names one of these locked files. Its writer is dead or it would hold
    /// their locks, so it must be rolled back before they are edited.
    pub fn naming(&self, targets: &[Target]) -> Option<PathBuf> {
        self.records().find(|record| {
            let changes = fs::read(record).ok().and_then(|stored| load(&stored).ok());
            changes.iter().flatten().any(|change| targets.iter().any(|t| t.path == change.path))
        })
    }

    /// Rolls back every orphan. Returns what happened to each, by its record.
    pub fn recover(&self, patience: &Patience) -> Vec<(PathBuf, Result<String, String>)> {
        let mut outcomes = Vec::new();
        for path in self.records() {
            let Some(mut file) =
                File::options().read(true).write(true).open(&path).ok().filter(claim)
            else {
                continue;
            };
            let mut stored = Vec::new();
            let Ok(_) = file.read_to_end(&mut stored) else { continue };
            let record = Record { path: path.clone(), _lock: file };
            match load(&stored) {
                Ok(changes) => outcomes.push((path, roll_back(&changes, &record, patience))),
                // Its writer died before it touched any file.
                Err(Unreadable::Incomplete) => drop(record.finish()),
                Err(Unreadable::OtherVersion) => {}
            }
        }
        outcomes
    }
}

/// Locks a record, unless it is in use or was removed meanwhile.
fn claim(record: &File) -> bool {
    try_lock(record) && record.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
}

/// Records say what to write where, so only a folder that nobody else can write to is believed.
fn is_ours(folder: &Path) -> bool {
    files::is_own_dir(folder, 0o022)
}

fn write_record(folder: &Path, stored: &[u8]) -> io::Result<Record> {
    files::private_dir(folder)?;
    if !is_ours(folder) {
        return Err(io::Error::other(format!("{} is not private to you", folder.display())));
    }
    loop {
        let mut draft = tempfile::Builder::new().prefix("batch-").tempfile_in(folder)?;
        // Until it is locked, another editor may take it for an orphan and remove it.
        if claim(draft.as_file()) {
            draft.write_all(stored)?;
            draft.as_file().sync_all()?;
            sync_folder(folder)?;
            let (file, path) = draft.keep()?;
            return Ok(Record { path, _lock: file });
        }
    }
}

fn roll_back(changes: &[Change], record: &Record, patience: &Patience) -> Result<String, String> {
    let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
    let locked = lock_all(&paths, patience)?;
    let (mut restored, mut passed) = (0, Vec::new());
    for (change, number) in changes.iter().zip(&locked.numbers) {
        let failed = |cause: &dyn std::fmt::Display| format!("{}: {cause}", change.path.display());
        let target = match number {
            Ok(number) => &locked.targets[*number],
            Err(_) if !change.path.is_file() => continue,
            Err(cause) => return Err(failed(cause)),
        };
        target.discard_twin();
        if change.starts_from(&target.content) {
            continue;
        }
        match change.take_back(&target.content) {
            Some(old) => {
                restored += target.restore(&old).map(|()| 1).map_err(|cause| failed(&cause))?
            }
            None => passed.push(change.path.display().to_string()),
        }
    }
    record.finish().map_err(|cause| cause.to_string())?;
    let mut note =
        format!("An interrupted edit was rolled back first; files restored: {restored}.");
    if !passed.is_empty() {
        note += &format!(" Changed since, and left alone: {}.", passed.join(", "));
    }
    Ok(note)
}
