//! The lock that makes a daemon the only one of its home.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use super::Error;
use crate::hermes::home::Home;
use crate::state;
use crate::sys::files::{self, FileId};
use crate::wire::address;

/// A client that looks whether the lock is held has it for a moment itself.
const ATTEMPTS: u32 = 10;

pub struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    pub fn take(home: &Home) -> Result<Self, Error> {
        // Files that root made here would lock the home's owner out.
        if home
            .sidecar_dir()
            .metadata()
            .is_ok_and(|about| about.uid() != nix::unistd::geteuid().as_raw())
        {
            return Err(Error::ForeignHome(home.sidecar_dir().display().to_string()));
        }
        home.create_dirs().map_err(state::Error::io("create", &home.cache_dir()))?;
        let path = address::lock_file(home);
        let opened = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(files::PRIVATE)
            .open(&path);
        let file = opened.map_err(state::Error::io("open", &path))?;
        for _ in 0..ATTEMPTS {
            match fs2::FileExt::try_lock_exclusive(&file) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                other => {
                    let pid = format!("{:<10}\n", std::process::id());
                    let written = other
                        .and_then(|()| file.write_all_at(pid.as_bytes(), 0))
                        .and_then(|()| file.set_len(pid.len() as u64));
                    written.map_err(state::Error::io("lock", &path))?;
                    return Ok(Self { path, file });
                }
            }
        }
        Err(Error::AlreadyRunning)
    }

    /// Whether the locked file is still the one that others would lock.
    pub fn is_in_place(&self) -> bool {
        self.file.metadata().is_ok_and(|about| Some(FileId::from(&about)) == FileId::of(&self.path))
    }
}
