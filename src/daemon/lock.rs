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
                    let holder = address::Holder::this_process().to_text();
                    let written = other
                        .and_then(|()| file.write_all_at(holder.as_bytes(), 0))
                        .and_then(|()| file.set_len(holder.len() as u64));
                    written.map_err(state::Error::io("lock", &path))?;
                    disown_inherited(home);
                    return Ok(Self { path, file });
                }
            }
        }
        Err(Error::AlreadyRunning)
    }

    /// A file that becomes readable when a client touches the lock file. That is how one that
    /// cannot signal the daemon asks it to look at its socket.
    #[cfg(target_os = "linux")]
    pub fn doorbell(&self) -> io::Result<File> {
        use nix::libc::{IN_ATTRIB, IN_CLOEXEC, IN_NONBLOCK, inotify_add_watch, inotify_init1};
        use nix::{NixPath, errno::Errno};
        use std::os::fd::{AsRawFd, FromRawFd};

        // SAFETY: the descriptor is new, so nothing else owns it.
        let bell =
            unsafe { File::from_raw_fd(Errno::result(inotify_init1(IN_NONBLOCK | IN_CLOEXEC))?) };
        // SAFETY: the descriptor is open, and the path is terminated.
        let watch = |path: &std::ffi::CStr| unsafe {
            inotify_add_watch(bell.as_raw_fd(), path.as_ptr(), IN_ATTRIB)
        };
        Errno::result(self.path.with_nix_path(watch)?)?;
        Ok(bell)
    }

    /// Only Linux has containers.
    #[cfg(not(target_os = "linux"))]
    pub fn doorbell(&self) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Whether the locked file is still the one that others would lock.
    pub fn is_in_place(&self) -> bool {
        self.file.metadata().is_ok_and(|about| Some(FileId::from(&about)) == FileId::of(&self.path))
    }
}

/// The first daemon of a cloned profile must not take the original's history for its own.
fn disown_inherited(home: &Home) {
    match home.set_aside_inherited() {
        Ok(None) => {}
        Ok(Some(folder)) => {
            tracing::warn!(folder = %folder.display(), "set aside another profile's history");
        }
        Err(error) => tracing::warn!(%error, "cannot check whose history this home has"),
    }
}
