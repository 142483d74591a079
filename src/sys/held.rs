//! Looking at a file through a descriptor that another part of this process has open.
//!
//! Opening the file again is no option where the process has POSIX locks on it, as SQLite does:
//! closing any descriptor drops them all.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;

use nix::libc;

use super::files::{self, FileId};

/// A descriptor that is not ours to close. If its owner closes it, answers are wrong or missing,
/// so find it right before use. Nothing here changes a file or a lock.
pub struct Held(RawFd);

impl Held {
    /// `None` if this process does not have the file open.
    pub fn find(file: FileId) -> Option<Self> {
        files::open_descriptors().into_iter().map(Self).find(|held| held.identity() == Some(file))
    }

    /// The descriptor is asked, because on macOS the names in `/dev/fd` give a device of their own.
    fn identity(&self) -> Option<FileId> {
        #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
        self.stat().map(|about| FileId { device: about.st_dev as u64, inode: about.st_ino as u64 })
    }

    /// Whether the file still has a name anywhere.
    pub fn has_name(&self) -> bool {
        self.stat().is_some_and(|about| about.st_nlink > 0)
    }

    /// The file's length, and the seconds and nanoseconds of its last change.
    pub fn length_and_time(&self) -> Option<(u64, i64, i64)> {
        self.stat().map(|about| (about.st_size as u64, about.st_mtime, about.st_mtime_nsec))
    }

    /// The file's first bytes; `None` if it is shorter.
    pub fn start<const N: usize>(&self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        // SAFETY: `bytes` has room for N bytes, and a closed descriptor only gives an error.
        let read = unsafe { libc::pread(self.0, bytes.as_mut_ptr().cast(), N, 0) };
        (usize::try_from(read) == Ok(N)).then_some(bytes)
    }

    /// Whether another process has a lock on any part of the file.
    pub fn is_locked_by_another(&self) -> io::Result<bool> {
        // SAFETY: `flock` is plain numbers. Zeroes for its range mean the whole file.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = libc::F_WRLCK as _;
        // SAFETY: F_GETLK takes no lock, and writes only to `lock`.
        if unsafe { libc::fcntl(self.0, libc::F_GETLK, &raw mut lock) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
    }

    fn stat(&self) -> Option<libc::stat> {
        let mut about = MaybeUninit::uninit();
        // SAFETY: `fstat` fails if the descriptor is closed, and has filled `about` if it returns 0.
        unsafe { (libc::fstat(self.0, about.as_mut_ptr()) == 0).then(|| about.assume_init()) }
    }
}
