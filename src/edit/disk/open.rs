//! Opening files: refusing those that are not fit, and locking the rest against other editors.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::system::{ready_buffer, try_lock};
use super::target::Target;
use crate::edit::refusal::{MAX_FILE_BYTES, Reason};
use crate::sys::files::{FileId, allow_descriptors};

/// How long an edit waits for other editors.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
const SPARE_DESCRIPTORS: u64 = 64;

/// The files behind some paths, each locked once however many paths lead to it.
pub struct Locked {
    pub targets: Vec<Target>,
    /// For each path, the number of its target or why it has none.
    pub numbers: Vec<Result<usize, String>>,
}

/// Waits between tries, for a limited time in all.
pub struct Patience(Instant);

impl Patience {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    /// Sleeps a little, or says that `path` has been held for too long.
    pub fn wait_for(&self, path: &Path) -> Result<(), String> {
        let waited = self.0.elapsed();
        if waited > LOCK_PATIENCE {
            let (path, seconds) = (path.display(), LOCK_PATIENCE.as_secs());
            return Err(format!(
                "another process has kept {path} locked for {seconds} s; try again."
            ));
        }
        // The clock's last digits keep rivals from waking in step.
        std::thread::sleep(Duration::from_micros(500 + u64::from(waited.subsec_nanos() % 4001)));
        Ok(())
    }
}

/// Locks all the files or, letting go of each, waits. So two batches cannot deadlock.
pub fn lock_all(paths: &[PathBuf], patience: &Patience) -> Result<Locked, String> {
    allow_descriptors(2 * paths.len() as u64 + SPARE_DESCRIPTORS);
    loop {
        match try_lock_all(paths) {
            Ok(locked) => return Ok(locked),
            Err(busy) => patience.wait_for(busy)?,
        }
    }
}

fn try_lock_all(paths: &[PathBuf]) -> Result<Locked, &Path> {
    let mut locked = Locked { targets: Vec::new(), numbers: Vec::new() };
    let mut numbers = HashMap::new();
    for path in paths {
        let number = match open(path, true) {
            Err(error) => Err(error),
            Ok((_, _, metadata)) if numbers.contains_key(&FileId::from(&metadata)) => {
                Ok(numbers[&FileId::from(&metadata)])
            }
            Ok((real, file, metadata)) => {
                // The editor that held the lock may have put another file in this one's place.
                let current = || {
                    fs::metadata(&real)
                        .is_ok_and(|now| FileId::from(&now) == FileId::from(&metadata))
                };
                if !try_lock(&file) || !current() {
                    return Err(path);
                }
                content(&file, &metadata).map(|content| {
                    numbers.insert(FileId::from(&metadata), locked.targets.len());
                    locked.targets.push(Target::new(real, file, content));
                    locked.targets.len() - 1
                })
            }
        };
        locked.numbers.push(number);
    }
    Ok(locked)
}

/// A file's content, without a lock.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    open(path, false).and_then(|(_, file, metadata)| content(&file, &metadata))
}

fn open(path: &Path, write: bool) -> Result<(PathBuf, File, Metadata), String> {
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => {
            "file not found. Check the path; only an existing file can be used.".into()
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem if write => {
            format!("the file is read-only or out of reach: {error}.")
        }
        _ => format!("cannot open the file: {error}."),
    };
    // Checked before opening too, since opening a FIFO or a device can block or act.
    check(&fs::metadata(path).map_err(explain)?, write)?;
    let real = path.canonicalize().map_err(explain)?;
    let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY;
    let file = OpenOptions::new()
        .read(true)
        .write(write)
        .custom_flags(flags)
        .open(&real)
        .map_err(explain)?;
    let metadata = file.metadata().map_err(explain)?;
    check(&metadata, write)?;
    Ok((real, file, metadata))
}

fn check(metadata: &Metadata, write: bool) -> Result<(), String> {
    Err(match () {
        () if metadata.is_dir() => "this is a folder (a directory), not a file.".into(),
        () if !metadata.is_file() => {
            "this is not a regular file, but a FIFO, socket or device.".into()
        }
        () if metadata.len() > MAX_FILE_BYTES as u64 => Reason::TooLarge.to_string(),
        // The mode counts even for root, whom the system would let write.
        () if write && metadata.permissions().readonly() => "the file is read-only.".into(),
        () => return Ok(()),
    })
}

fn content(file: &File, metadata: &Metadata) -> Result<Vec<u8>, String> {
    let mut content = ready_buffer(metadata.len() as usize + 1);
    let read = file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content);
    read.map(|_| content).map_err(|error| format!("cannot read the file: {error}."))
}
