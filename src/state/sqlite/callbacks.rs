//! What SQLite tells us while it works, and what it asks: wait on, or stop?

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rusqlite::hooks::Wal;
use rusqlite::{Connection, ffi};

use super::Conn;
use super::changes::{Change, Changes};
use crate::state::error::Result;

/// Virtual machine steps between two looks at whether to stop.
const STEPS_PER_CHECK: c_int = 5000;

/// Pragmas that SQLite never runs. The layer answers them itself, because they
/// would pick a checkpoint mode or replace one of the callbacks below.
const INTERCEPTED: [&str; 3] = ["wal_checkpoint", "wal_autocheckpoint", "busy_timeout"];

/// Decides how long a connection waits and runs.
pub trait Supervisor: Send + Sync {
    /// Whether the running statement should be interrupted.
    fn should_stop(&self) -> bool;
    /// SQLite's busy handler: may sleep, and says whether to try for the lock again.
    fn wait_for_lock(&self, attempts: u32) -> bool;
}

/// A PRAGMA as SQLite's own parser read it.
#[derive(Clone, Debug)]
pub struct Pragma {
    /// In lower case.
    pub name: String,
    pub value: Option<String>,
    pub schema: Option<String>,
}

/// The data of one connection's callbacks.
pub(super) struct Callbacks {
    flags: Arc<Flags>,
    /// Never cloned. Unlike a `Box`, an `Rc` may be moved while SQLite has a pointer into it.
    seen: Rc<Seen>,
}

/// For the callbacks that rusqlite installs. Only the connection's thread touches these.
#[derive(Default)]
struct Flags {
    uninterrupted: AtomicBool,
    /// The WAL's length after the latest commit; 0 once it has been taken.
    wal_frames: AtomicU32,
}

/// For the callbacks that we install. rusqlite's own would panic on a name or a value that
/// is not UTF-8, which a damaged database can hold.
struct Seen {
    supervisor: Arc<dyn Supervisor>,
    parsed: RefCell<Parsed>,
    changes: RefCell<Changes>,
    trace: Cell<Vec<String>>,
}

/// What SQLite's parser reported of a statement.
#[derive(Default)]
pub(super) struct Parsed {
    /// The first PRAGMA.
    pub pragma: Option<Pragma>,
    /// Whether it changes rows of the main database.
    pub changes_main: bool,
    /// Whether it reads the table `pragma_busy_timeout`.
    pub reads_busy_timeout: bool,
}

impl Callbacks {
    /// # Safety
    /// The result must be kept until `db` is closed, and stay on the same thread as `db`.
    pub(super) unsafe fn install(
        db: &mut Connection,
        supervisor: Arc<dyn Supervisor>,
    ) -> Result<Self> {
        let (parsed, changes, trace) = Default::default();
        let seen = Rc::new(Seen { supervisor: supervisor.clone(), parsed, changes, trace });
        let callbacks = Self { flags: Arc::default(), seen };
        let flags = callbacks.flags.clone();
        let should_stop = move || !flags.uninterrupted.load(Relaxed) && supervisor.should_stop();
        db.progress_handler(STEPS_PER_CHECK, Some(should_stop))?;
        let flags = callbacks.flags.clone();
        // This also turns off SQLite's own checkpoints after a commit.
        db.wal_hook(Some(move |wal: &mut Wal, frames: c_int| {
            if wal.name() == c"main" {
                flags.wal_frames.store(frames.unsigned_abs(), Relaxed);
            }
            Ok(())
        }))?;
        // SAFETY: the handle is live, and the caller keeps the data valid for as long as it is.
        unsafe {
            ffi::sqlite3_busy_handler(db.handle(), Some(busy), callbacks.data());
            ffi::sqlite3_set_authorizer(db.handle(), Some(authorize), callbacks.data());
            ffi::sqlite3_update_hook(db.handle(), Some(changed), callbacks.data());
        }
        Ok(callbacks)
    }

    fn data(&self) -> *mut c_void {
        Rc::as_ptr(&self.seen).cast_mut().cast()
    }

    /// What has been parsed since the last call.
    pub(super) fn take_parsed(&self) -> Parsed {
        self.seen.parsed.take()
    }
}

impl Conn {
    /// Runs `work` with no interruption: SQLite can report one after a commit has landed.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let flag = &self.callbacks.flags.uninterrupted;
        let before = flag.swap(true, Relaxed);
        let result = work();
        flag.store(before, Relaxed);
        result
    }

    /// Runs `work` under SQLite's own busy timeout, which is all that `pragma_busy_timeout` shows.
    pub fn with_plain_timeout<T>(&self, timeout: Duration, work: impl FnOnce() -> T) -> T {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(c_int::MAX);
        // SAFETY: the handle is live.
        unsafe { ffi::sqlite3_busy_timeout(self.raw(), milliseconds) };
        let result = work();
        // SAFETY: the handle is live, and the data outlives it.
        unsafe { ffi::sqlite3_busy_handler(self.raw(), Some(busy), self.callbacks.data()) };
        result
    }

    /// The WAL's length in frames, if a commit has added to it since the last call.
    pub fn take_wal_frames(&self) -> Option<u32> {
        Some(self.callbacks.flags.wal_frames.swap(0, Relaxed)).filter(|frames| *frames > 0)
    }

    /// Whether [`Self::take_wal_frames`] has something to give.
    pub(super) fn has_wal_frames(&self) -> bool {
        self.callbacks.flags.wal_frames.load(Relaxed) > 0
    }

    /// The rows of the main database that have changed since this was last emptied.
    pub fn changed_rows(&self) -> &RefCell<Changes> {
        &self.callbacks.seen.changes
    }

    /// Runs `work`, and adds the statements that it ran, with their values, to `trace`.
    pub fn traced<T>(&self, trace: Option<&mut Vec<String>>, work: impl FnOnce() -> T) -> T {
        let Some(trace) = trace else { return work() };
        let (events, data) = (ffi::SQLITE_TRACE_STMT, self.callbacks.data());
        // SAFETY: the handle is live, and `data` outlives it.
        unsafe { ffi::sqlite3_trace_v2(self.raw(), events, Some(started), data) };
        let result = work();
        // SAFETY: the handle is live, and no callback is left.
        unsafe { ffi::sqlite3_trace_v2(self.raw(), 0, None, std::ptr::null_mut()) };
        trace.append(&mut self.callbacks.seen.trace.take());
        result
    }
}

/// # Safety
/// `data` comes from [`Callbacks::data`], for a connection that is still open.
unsafe fn seen<'a>(data: *mut c_void) -> &'a Seen {
    // SAFETY: the caller's promise. `Seen` is only ever borrowed shared.
    unsafe { &*data.cast::<Seen>() }
}

/// # Safety
/// `text` is null or NUL-terminated.
pub(super) unsafe fn owned(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

unsafe extern "C" fn busy(data: *mut c_void, attempts: c_int) -> c_int {
    // SAFETY: SQLite passes back the pointer that it was given.
    unsafe { seen(data) }.supervisor.wait_for_lock(attempts.unsigned_abs()).into()
}

unsafe extern "C" fn authorize(
    data: *mut c_void,
    action: c_int,
    name: *const c_char,
    value: *const c_char,
    schema: *const c_char,
    _trigger: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes back the pointer that it was given.
    let parsed = &unsafe { seen(data) }.parsed;
    match action {
        ffi::SQLITE_INSERT | ffi::SQLITE_UPDATE | ffi::SQLITE_DELETE => {
            // SAFETY: SQLite's strings are null or terminated.
            let is_main = !schema.is_null() && unsafe { CStr::from_ptr(schema) } == c"main";
            parsed.borrow_mut().changes_main |= is_main;
            ffi::SQLITE_OK
        }
        ffi::SQLITE_READ if !name.is_null() => {
            // SAFETY: SQLite's strings are terminated.
            let table = unsafe { CStr::from_ptr(name) }.to_bytes();
            if table.eq_ignore_ascii_case(b"pragma_busy_timeout") {
                parsed.borrow_mut().reads_busy_timeout = true;
            }
            ffi::SQLITE_OK
        }
        ffi::SQLITE_PRAGMA => {
            // SAFETY: SQLite's strings are null or terminated.
            let (name, value, schema) = unsafe { (owned(name), owned(value), owned(schema)) };
            let name = name.unwrap_or_default().to_ascii_lowercase();
            // The table `pragma_busy_timeout` gets its row from this form, which sets nothing.
            let only_reads = name == "busy_timeout" && value.is_none();
            let is_ours = INTERCEPTED.contains(&name.as_str()) && !only_reads;
            parsed.borrow_mut().pragma.get_or_insert(Pragma { name, value, schema });
            if is_ours { ffi::SQLITE_IGNORE } else { ffi::SQLITE_OK }
        }
        _ => ffi::SQLITE_OK,
    }
}

unsafe extern "C" fn changed(
    data: *mut c_void,
    action: c_int,
    schema: *const c_char,
    table: *const c_char,
    rowid: i64,
) {
    // SAFETY: SQLite passes back the pointer that it was given, and two terminated strings.
    let (seen, schema, table) =
        unsafe { (seen(data), CStr::from_ptr(schema), CStr::from_ptr(table)) };
    let change = match action {
        ffi::SQLITE_INSERT => Change::Insert,
        ffi::SQLITE_DELETE => Change::Delete,
        _ => Change::Update,
    };
    if let (true, Ok(table), Ok(mut changes)) =
        (schema == c"main", table.to_str(), seen.changes.try_borrow_mut())
    {
        changes.note(change, table, rowid);
    }
}

unsafe extern "C" fn started(
    _event: c_uint,
    data: *mut c_void,
    statement: *mut c_void,
    _: *mut c_void,
) -> c_int {
    // SAFETY: SQLite passes back the pointer that it was given. For SQLITE_TRACE_STMT the third
    // argument is a live statement, and its expanded text is null or ours to free.
    let (seen, sql) = unsafe {
        let text = ffi::sqlite3_expanded_sql(statement.cast());
        let sql = owned(text);
        ffi::sqlite3_free(text.cast());
        (seen(data), sql)
    };
    let mut trace = seen.trace.take();
    trace.extend(sql);
    seen.trace.set(trace);
    0
}
