//! Telling one committed state of a database from the next, whichever process commits.
//!
//! `PRAGMA data_version` cannot: it is private to a connection. The headers that are read here
//! are described in SQLite's "Database File Format" and "WAL-mode File Format".

use std::ffi::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr;

use rusqlite::ffi;
use xxhash_rust::xxh3::xxh3_64;

use super::format::Header;
use crate::sys::files::FileId;
use crate::sys::held::Held;

/// The size of a region of the WAL's index.
const REGION_BYTES: c_int = 32 << 10;
/// Where the database's header counts commits, which it does only without a WAL.
const CHANGE_COUNTER_OFFSET: i64 = 24;

/// Names a state of the database. One state may go by a name of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// From the last commit: the checksum of its last WAL frame, or else its number.
    Commit(u64),
    /// From the file's inode, length and time, while the WAL adds nothing to it.
    File(u64),
}

impl Version {
    /// `None` for the checksum of a WAL that has never had a frame.
    pub(super) fn of_checksum([high, low]: [u32; 2]) -> Option<Self> {
        Some(u64::from(high) << 32 | u64::from(low)).filter(|sum| *sum != 0).map(Self::Commit)
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        let about = path.metadata().ok()?;
        Some(Self::of_stamp(about.ino(), (about.len(), about.mtime(), about.mtime_nsec())))
    }

    /// What the first connection will find, for a file that is closed and has no WAL beside it.
    pub fn of_closed(path: &Path) -> Option<Self> {
        match Header::of_closed(path)? {
            header if header.uses_wal() => Self::of_file(path),
            header => Some(Self::of_counter(FileId::of(path)?, header.change_counter())),
        }
    }

    fn of_counter(file: FileId, commits: u32) -> Self {
        Self::Commit(file.inode << 32 | u64::from(commits))
    }

    /// Like [`Self::of_file`], for a file that this process has open, which may have been deleted.
    pub(super) fn of_open_file(file: FileId) -> Option<Self> {
        Some(Self::of_stamp(file.inode, Held::find(file)?.length_and_time()?))
    }

    fn of_stamp(inode: u64, (bytes, seconds, nanoseconds): (u64, i64, i64)) -> Self {
        let stamp = [inode, bytes, seconds as u64, nanoseconds as u64];
        Self::File(xxh3_64(stamp.map(u64::to_le_bytes).as_flattened()))
    }
}

/// How a connection journals its commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Journal {
    /// A WAL whose index is in shared memory.
    Wal,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub version: Version,
    /// Goes up by one with each commit.
    pub commits: u32,
    /// Whether there is a WAL, and the main file has all that is in it.
    pub is_checkpointed: bool,
}

/// # Safety
/// `db` is open, on this thread, and journals as `journal` says.
pub(super) unsafe fn read(
    db: *mut ffi::sqlite3,
    journal: Journal,
    main: FileId,
) -> Option<Reading> {
    // SAFETY: the caller's promise.
    let (file, methods) = unsafe { open_file(db, ffi::SQLITE_FCNTL_FILE_POINTER) }?;
    if journal == Journal::Rollback {
        let mut counter = [0; 4];
        // SAFETY: this is the open file's own method, and `counter` has room for four bytes.
        let code =
            unsafe { methods.xRead?(file, counter.as_mut_ptr().cast(), 4, CHANGE_COUNTER_OFFSET) };
        let commits = u32::from_be_bytes(counter);
        let version = Version::of_counter(main, commits);
        return [ffi::SQLITE_OK, ffi::SQLITE_IOERR_SHORT_READ].contains(&code).then_some(Reading {
            version,
            commits,
            is_checkpointed: false,
        });
    }
    let mut region: *mut c_void = ptr::null_mut();
    let map = if methods.iVersion >= 2 { methods.xShmMap? } else { return None };
    // SAFETY: this is the open file's own method. It only gives the region that SQLite has mapped.
    if unsafe { map(file, 0, REGION_BYTES, 0, &mut region) } != ffi::SQLITE_OK || region.is_null() {
        return None;
    }
    // SAFETY: the region is aligned, far longer than this, and mapped while the WAL is open.
    // Other processes write to it, hence the volatile read.
    let words = unsafe { region.cast::<[u32; 25]>().read_volatile() };
    // The header is there twice, so that a reader can tell that it met a writer.
    if words[..12] != words[12..24] {
        return None;
    }
    let (commits, frames, copied) = (words[2], words[4], words[24]);
    let version =
        Version::of_checksum([words[6], words[7]]).or_else(|| Version::of_open_file(main))?;
    Some(Reading { version, commits, is_checkpointed: frames == copied })
}

/// Whether a rollback journal is open, as it is once a transaction has changed a page.
///
/// # Safety
/// `db` is open, and on this thread.
pub(super) unsafe fn has_open_journal(db: *mut ffi::sqlite3) -> bool {
    // SAFETY: the caller's promise.
    unsafe { open_file(db, ffi::SQLITE_FCNTL_JOURNAL_POINTER) }.is_some()
}

/// # Safety
/// `db` is open and on this thread, and the result is not kept past the next call on it.
pub(super) unsafe fn open_file<'a>(
    db: *mut ffi::sqlite3,
    operation: c_int,
) -> Option<(*mut ffi::sqlite3_file, &'a ffi::sqlite3_io_methods)> {
    let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
    // SAFETY: both operations write one pointer, to a file that belongs to the connection.
    // A file has methods only while it is open.
    unsafe {
        ffi::sqlite3_file_control(db, c"main".as_ptr(), operation, (&raw mut file).cast());
        Some((file, file.as_ref()?.pMethods.as_ref()?))
    }
}
