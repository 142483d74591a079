//! SQLite's own file layer, with two changes to how a commit reaches the WAL.
//!
//! **Joined writes.** While a connection has the write lock, its frames are gathered and written
//! together (`frames.rs`). No other connection reads a frame before its commit.
//!
//! **The late sync.** Under `synchronous = FULL` SQLite syncs a commit while it holds the write
//! lock. A connection may put that off until [`Conn::sync_commits`], and let the next writer in.
//!
//! Only the methods below are replaced. Each file is SQLite's own, with an [`Extension`] after it.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::rc::Rc;
use std::sync::LazyLock;
use std::{ptr, slice};

use rusqlite::ffi::{self, SQLITE_OK, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use super::Conn;
use super::frames::{PendingFrames, Write};
use super::sync::{file_of, sync_file};
use crate::state::error::Result;

const NAME: &CStr = c"hermes-sidecar";
/// Its place among the locks in SQLite's "WAL-mode File Format".
const WRITE_LOCK: c_int = 0;

/// The name under which SQLite knows this file layer.
pub(super) fn name() -> &'static CStr {
    LazyLock::force(&INNER);
    NAME
}

/// SQLite's default file layer.
struct Inner {
    vfs: *mut sqlite3_vfs,
    /// Where in a file its [`Extension`] starts.
    extension_offset: usize,
}

// SAFETY: SQLite's file layer lives as long as the process, and any thread may call it.
unsafe impl Send for Inner {}
// SAFETY: as above.
unsafe impl Sync for Inner {}

static INNER: LazyLock<Inner> = LazyLock::new(|| {
    // SAFETY: a build for Unix always has a default file layer. The copy is never freed.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(ptr::null());
        let extension_offset = ((*vfs).szOsFile as usize).next_multiple_of(align_of::<Extension>());
        let ours = sqlite3_vfs {
            szOsFile: (extension_offset + size_of::<Extension>()) as c_int,
            zName: NAME.as_ptr(),
            xOpen: Some(open),
            ..*vfs
        };
        ffi::sqlite3_vfs_register(Box::into_raw(Box::new(ours)), 0);
        Inner { vfs, extension_offset }
    }
});

/// What we keep with a database's main file, and with its WAL.
struct Extension {
    /// The file points to these.
    methods: sqlite3_io_methods,
    inner: sqlite3_io_methods,
    /// The two files of one connection share it.
    writer: Rc<Writer>,
}

/// How far one connection is in writing a transaction.
#[derive(Default)]
struct Writer {
    stage: Cell<Stage>,
    pending: RefCell<PendingFrames>,
    syncs_late: Cell<bool>,
    /// The flags of a sync that was put off.
    owed_sync: Cell<Option<c_int>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// It does not have the write lock.
    #[default]
    Unlocked,
    Writing,
    /// It has written a commit's frames, and still has the lock.
    Committed,
}

impl Conn {
    /// Says whether to put off the sync of each commit from now on.
    pub fn set_late_sync(&self, is_late: bool) {
        self.writer().into_iter().for_each(|writer| writer.syncs_late.set(is_late));
    }

    /// Makes the sync that was put off, if one was.
    pub fn sync_commits(&self) -> Result<()> {
        let owed = self.writer().and_then(|writer| writer.owed_sync.take());
        owed.map_or(Ok(()), |flags| sync_file(self, ffi::SQLITE_FCNTL_JOURNAL_POINTER, flags))
    }

    /// `None` for a database in memory.
    fn writer(&self) -> Option<&Writer> {
        let file = file_of(self, ffi::SQLITE_FCNTL_FILE_POINTER)?;
        // SAFETY: an open file has methods. One that we extended stays open as long as `self`.
        unsafe {
            let is_ours = ptr::eq((*file).pMethods, &raw const (*place_of_extension(file)).methods);
            is_ours.then(|| &*extension(file).writer)
        }
    }
}

/// # Safety
/// `file` is an open main file or WAL of this file layer, and the result is not kept past its close.
unsafe fn extension<'a>(file: *mut sqlite3_file) -> &'a Extension {
    // SAFETY: the caller's promise.
    unsafe { &*place_of_extension(file) }
}

fn place_of_extension(file: *mut sqlite3_file) -> *mut Extension {
    file.wrapping_byte_add(INNER.extension_offset).cast()
}

/// Calls the method that one of ours replaced.
macro_rules! inner {
    ($file:ident.$method:ident($($argument:expr),*)) => {
        match extension($file).inner.$method {
            Some(method) => method($file, $($argument),*),
            None => ffi::SQLITE_MISUSE,
        }
    };
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: ffi::sqlite3_filename,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: the arguments are SQLite's own, and `file` has the room that we registered. A file
    // that opened has methods. A WAL's name leads to its main file, which this function opened.
    unsafe {
        let Some(inner_open) = (*INNER.vfs).xOpen else { return ffi::SQLITE_MISUSE };
        let code = inner_open(INNER.vfs, name, file, flags, granted);
        if code != SQLITE_OK || flags & (ffi::SQLITE_OPEN_MAIN_DB | ffi::SQLITE_OPEN_WAL) == 0 {
            return code;
        }
        let inner = *(*file).pMethods;
        let mut methods = sqlite3_io_methods { xClose: Some(close), ..inner };
        let writer = if flags & ffi::SQLITE_OPEN_WAL == 0 {
            methods.xShmLock = methods.xShmLock.and(Some(lock));
            Rc::default()
        } else {
            methods.xRead = Some(read);
            methods.xWrite = Some(write);
            methods.xSync = Some(sync);
            methods.xFileSize = Some(size);
            methods.xTruncate = Some(truncate);
            extension(ffi::sqlite3_database_file_object(name)).writer.clone()
        };
        let place = place_of_extension(file);
        place.write(Extension { methods, inner, writer });
        (*file).pMethods = &raw const (*place).methods;
        SQLITE_OK
    }
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: SQLite closes an open file once, and uses it no more.
    unsafe {
        let code = inner!(file.xClose());
        place_of_extension(file).drop_in_place();
        code
    }
}

/// Frames that are still pending when the write lock goes were rolled back.
unsafe extern "C" fn lock(
    file: *mut sqlite3_file,
    first: c_int,
    count: c_int,
    how: c_int,
) -> c_int {
    // SAFETY: the arguments are SQLite's own.
    let (code, writer) =
        unsafe { (inner!(file.xShmLock(first, count, how)), &extension(file).writer) };
    if first == WRITE_LOCK {
        let has_it = code == SQLITE_OK && how == ffi::SQLITE_SHM_LOCK | ffi::SQLITE_SHM_EXCLUSIVE;
        writer.stage.set(if has_it { Stage::Writing } else { Stage::Unlocked });
        writer.pending.borrow_mut().discard();
    }
    code
}

/// Runs `work` on the pending frames, and returns SQLite's code for the outcome.
///
/// # Safety
/// `file` is an open WAL of this file layer.
unsafe fn with_pending(
    file: *mut sqlite3_file,
    work: impl FnOnce(&mut PendingFrames, Write) -> Result<(), c_int>,
) -> c_int {
    let mut write = |bytes: &[u8], offset| {
        // SAFETY: the caller's promise, and the length is that of the bytes.
        let code =
            unsafe { inner!(file.xWrite(bytes.as_ptr().cast(), bytes.len() as c_int, offset)) };
        if code == SQLITE_OK { Ok(()) } else { Err(code) }
    };
    // SAFETY: the caller's promise.
    let pending = &unsafe { extension(file) }.writer.pending;
    work(&mut pending.borrow_mut(), &mut write).err().unwrap_or(SQLITE_OK)
}

/// Writes the pending frames, and then goes on with `next`.
///
/// # Safety
/// `file` is an open WAL of this file layer.
unsafe fn after_flush(file: *mut sqlite3_file, next: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the caller's promise.
    match unsafe { with_pending(file, PendingFrames::flush) } {
        SQLITE_OK => next(),
        failure => failure,
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: the arguments are SQLite's own, so `data` has `length` bytes.
    unsafe {
        let stage = &extension(file).writer.stage;
        if stage.get() != Stage::Writing {
            return inner!(file.xWrite(data, length, offset));
        }
        with_pending(file, |pending, write| {
            if pending.add(slice::from_raw_parts(data.cast(), length as usize), offset, write)? {
                stage.set(Stage::Committed);
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn read(
    file: *mut sqlite3_file,
    out: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: the arguments are SQLite's own.
    unsafe {
        let read = || inner!(file.xRead(out, length, offset));
        // A rollback reads only committed frames, and must work on a full disk.
        let is_pending = extension(file).writer.pending.borrow().overlaps(offset, length.into());
        if is_pending { after_flush(file, read) } else { read() }
    }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: the arguments are SQLite's own.
    unsafe {
        let writer = &extension(file).writer;
        if writer.stage.get() == Stage::Committed && writer.syncs_late.get() {
            writer.owed_sync.set(Some(flags));
            return SQLITE_OK;
        }
        after_flush(file, || inner!(file.xSync(flags)))
    }
}

unsafe extern "C" fn size(file: *mut sqlite3_file, bytes: *mut i64) -> c_int {
    // SAFETY: the arguments are SQLite's own.
    unsafe { after_flush(file, || inner!(file.xFileSize(bytes))) }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, bytes: i64) -> c_int {
    // SAFETY: the arguments are SQLite's own.
    unsafe { after_flush(file, || inner!(file.xTruncate(bytes))) }
}

#[cfg(test)]
mod tests {
    use crate::state::sqlite::{Access, open};

    #[test]
    fn frames_that_spill_are_read_back_and_go_with_their_rollback() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other] =
            [(); 2].map(|()| open(&folder.path().join("db"), Access::Create).unwrap());
        let run = |db: &rusqlite::Connection, sql: &str| db.execute_batch(sql).unwrap();
        let add = |letter: char| {
            format!(
                "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 30)
                 INSERT INTO t SELECT printf('%.3000c', '{letter}') FROM n;"
            )
        };
        run(&one, "PRAGMA journal_mode = WAL; PRAGMA cache_size = 5; CREATE TABLE t (x)");
        run(&one, &format!("BEGIN; {} ROLLBACK", add('a')));
        run(&other, &add('b'));
        run(&one, &format!("BEGIN; {} SAVEPOINT s; {} ROLLBACK TO s;", add('c'), add('d')));
        run(&one, &format!("UPDATE t SET x = upper(x); {} COMMIT", add('e')));

        let found = |sql| other.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
        assert_eq!(found("PRAGMA integrity_check"), "ok");
        let letters = ["B", "C", "e"].map(|letter| letter.repeat(30)).concat();
        assert_eq!(found("SELECT group_concat(substr(x, 3000), '') FROM t"), letters);
    }
}
