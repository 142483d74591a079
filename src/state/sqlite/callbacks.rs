//! What SQLite tells us while it works, and what it asks: wait on, or stop?

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;

use rusqlite::ffi;

use super::Conn;
use crate::state::actor::Actor;
use crate::state::settle::{Change, Changes};

/// Virtual machine steps between two looks at whether to stop.
const STEPS_PER_CHECK: c_int = 5000;

/// Pragmas that SQLite never runs. The layer answers them itself, because they
/// would pick a checkpoint mode or replace one of the callbacks below.
const INTERCEPTED: [&str; 3] = ["wal_checkpoint", "wal_autocheckpoint", "busy_timeout"];

/// A PRAGMA as SQLite's own parser read it.
#[derive(Clone, Debug)]
pub struct Pragma {
    /// In lower case.
    pub name: String,
    pub value: Option<String>,
    pub schema: Option<String>,
}

/// What the callbacks of one connection have seen.
pub struct Observed {
    actor: Arc<Actor>,
    pub(super) shielded: Cell<bool>,
    /// The first PRAGMA parsed since this was last taken.
    pub pragma: Cell<Option<Pragma>>,
    /// Whether SQL that changes rows of the main database was parsed since this was last taken.
    pub changes_main: Cell<bool>,
    /// The rows that the open transaction changed.
    pub changes: RefCell<Changes>,
    /// The length of the WAL in frames, if a commit added to it since this was last taken.
    pub wal_frames: Cell<Option<u32>>,
    /// The statements run, if tracing is on.
    trace: RefCell<Vec<String>>,
}

impl Observed {
    pub(super) fn new(actor: Arc<Actor>) -> Self {
        Self {
            actor,
            shielded: Cell::new(false),
            pragma: Cell::new(None),
            changes_main: Cell::new(false),
            changes: RefCell::default(),
            wal_frames: Cell::new(None),
            trace: RefCell::default(),
        }
    }
}

pub(super) fn install(conn: &Conn) {
    let (db, data) = (conn.raw(), data_of(conn));
    // SAFETY: `data` points into a box that `Conn` drops after closing `db`, and
    // SQLite calls back only on the thread that is using the connection.
    unsafe {
        ffi::sqlite3_set_authorizer(db, Some(authorize), data);
        ffi::sqlite3_busy_handler(db, Some(busy), data);
        ffi::sqlite3_progress_handler(db, STEPS_PER_CHECK, Some(progress), data);
        ffi::sqlite3_update_hook(db, Some(changed), data);
        // This also turns off SQLite's own checkpoints after a commit.
        ffi::sqlite3_wal_hook(db, Some(committed), data);
    }
}

impl Conn {
    /// Runs `work`, and adds the statements that it ran, with their values, to `trace`.
    pub fn traced<T>(&self, trace: Option<&mut Vec<String>>, work: impl FnOnce() -> T) -> T {
        let Some(trace) = trace else { return work() };
        // SAFETY: as in `install`.
        unsafe {
            ffi::sqlite3_trace_v2(self.raw(), ffi::SQLITE_TRACE_STMT, Some(started), data_of(self))
        };
        let result = work();
        // SAFETY: a live handle.
        unsafe { ffi::sqlite3_trace_v2(self.raw(), 0, None, std::ptr::null_mut()) };
        trace.append(&mut self.observed.trace.borrow_mut());
        result
    }
}

fn data_of(conn: &Conn) -> *mut c_void {
    std::ptr::from_ref::<Observed>(&conn.observed).cast_mut().cast()
}

/// # Safety
/// `data` comes from [`data_of`], for a connection that is still open.
unsafe fn observed<'a>(data: *mut c_void) -> &'a Observed {
    // SAFETY: the caller's promise.
    unsafe { &*data.cast::<Observed>() }
}

/// # Safety
/// `text` is null or NUL-terminated.
pub(super) unsafe fn owned(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

unsafe extern "C" fn authorize(
    data: *mut c_void,
    action: c_int,
    name: *const c_char,
    value: *const c_char,
    schema: *const c_char,
    _trigger: *const c_char,
) -> c_int {
    if matches!(action, ffi::SQLITE_INSERT | ffi::SQLITE_UPDATE | ffi::SQLITE_DELETE) {
        // SAFETY: SQLite passes our pointer, and a string that is null or terminated.
        unsafe {
            if !schema.is_null() && CStr::from_ptr(schema) == c"main" {
                observed(data).changes_main.set(true);
            }
        }
    }
    if action != ffi::SQLITE_PRAGMA {
        return ffi::SQLITE_OK;
    }
    // SAFETY: SQLite passes our pointer, and strings that are null or terminated.
    let (observed, name, value, schema) =
        unsafe { (observed(data), owned(name), owned(value), owned(schema)) };
    let name = name.unwrap_or_default().to_ascii_lowercase();
    let verdict =
        if INTERCEPTED.contains(&name.as_str()) { ffi::SQLITE_IGNORE } else { ffi::SQLITE_OK };
    observed.pragma.set(observed.pragma.take().or(Some(Pragma { name, value, schema })));
    verdict
}

unsafe extern "C" fn busy(data: *mut c_void, attempts: c_int) -> c_int {
    // SAFETY: SQLite passes our pointer.
    unsafe { observed(data) }.actor.wait_for_lock(attempts.unsigned_abs()).into()
}

unsafe extern "C" fn progress(data: *mut c_void) -> c_int {
    // SAFETY: SQLite passes our pointer.
    let observed = unsafe { observed(data) };
    (!observed.shielded.get() && observed.actor.should_stop()).into()
}

unsafe extern "C" fn changed(
    data: *mut c_void,
    action: c_int,
    schema: *const c_char,
    table: *const c_char,
    rowid: i64,
) {
    // SAFETY: SQLite passes our pointer and two terminated strings.
    let (observed, schema, table) =
        unsafe { (observed(data), CStr::from_ptr(schema), CStr::from_ptr(table)) };
    let change = match action {
        ffi::SQLITE_INSERT => Change::Insert,
        ffi::SQLITE_DELETE => Change::Delete,
        _ => Change::Update,
    };
    if let (true, Ok(table), Ok(mut changes)) =
        (schema == c"main", table.to_str(), observed.changes.try_borrow_mut())
    {
        changes.note(change, table, rowid);
    }
}

unsafe extern "C" fn committed(
    data: *mut c_void,
    _: *mut ffi::sqlite3,
    schema: *const c_char,
    frames: c_int,
) -> c_int {
    // SAFETY: SQLite passes our pointer and a terminated string.
    let (observed, schema) = unsafe { (observed(data), CStr::from_ptr(schema)) };
    if schema == c"main" {
        observed.wal_frames.set(Some(frames.unsigned_abs()));
    }
    ffi::SQLITE_OK
}

unsafe extern "C" fn started(
    _event: c_uint,
    data: *mut c_void,
    statement: *mut c_void,
    _: *mut c_void,
) -> c_int {
    // SAFETY: for SQLITE_TRACE_STMT the third argument is the statement, and the
    // expanded text is ours to free.
    unsafe {
        let text = ffi::sqlite3_expanded_sql(statement.cast());
        observed(data).trace.borrow_mut().extend(owned(text));
        ffi::sqlite3_free(text.cast());
    }
    0
}
