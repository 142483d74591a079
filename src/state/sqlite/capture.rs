//! Capturing the row changes of a connection's transactions, in the order that they happen.
//!
//! This uses the pre-update hook, and not the session extension that is built on it. That one
//! merges and reorders changes, while Hermes's search triggers depend on their order.

use std::cell::{RefCell, RefMut};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::rc::Rc;

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::classify::StatementKind;
use super::row_change::{Action, RowChange, row_hash};
use super::tables::{TableKind, Tables};
use super::version::{self, Journal, Reading, Version};
use super::{Conn, Prepared};
use crate::state::error::Result;
use crate::sys::files::FileId;

/// The most that is kept in memory of one transaction.
const MAX_BYTES: usize = 64 << 20;

/// Why the captured rows may not be all that a commit changed. The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncaptured {
    /// A statement failed half-way, or changed a table whose rows the hook cannot give.
    Unsure,
    /// Documents went into or out of a full-text index other than by a trigger.
    Index,
    /// DDL, or a pragma that writes.
    Schema,
    /// VACUUM, or a copy of another database.
    Rewrite,
    /// Too many rows.
    Rows,
}

/// A transaction that ended in a commit.
pub struct Commit {
    /// The state that it found, and the one that it left; `None` if that cannot be told.
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// Encoded [`RowChange`]s.
    pub rows: Vec<u8>,
    pub uncaptured: Option<Uncaptured>,
}

pub(super) struct Capture {
    db: *mut ffi::sqlite3,
    file: Option<FileId>,
    journal: Option<Journal>,
    tables: Tables,
    /// The caller's count of schema changes when `tables` was read.
    tables_as_of: Option<u64>,
    open: Transaction,
}

#[derive(Default)]
struct Transaction {
    rows: Vec<u8>,
    uncaptured: Option<Uncaptured>,
    /// Each with the length of `rows` at its start.
    savepoints: Vec<(String, usize)>,
    statement: Progress,
    /// Set by the commit hook: the state before, and whether a rollback journal was open.
    committing: Option<(Option<Reading>, bool)>,
}

/// What the running statement has done.
#[derive(Default)]
struct Progress {
    /// The length of `rows` at its start.
    start: usize,
    changed_rows: bool,
    changed_documents: bool,
}

impl Transaction {
    fn note(&mut self, why: Uncaptured) {
        self.uncaptured = self.uncaptured.max(Some(why));
    }

    /// Follows SAVEPOINT, RELEASE and ROLLBACK TO, whose last word is the savepoint's name.
    fn follow_savepoints(&mut self, kind: &StatementKind, sql: &str) {
        let words = || sql.split(|c: char| c.is_whitespace() || c == ';').filter(|w| !w.is_empty());
        let name = words().next_back().unwrap_or_default();
        let name = name.trim_matches(['"', '\'', '`', '[', ']']).to_ascii_lowercase();
        let found = self.savepoints.iter().rposition(|(known, _)| *known == name);
        // A comment or a name with a blank in it could make two savepoints look alike.
        if sql.contains("--")
            || sql.contains("/*")
            || (*kind == StatementKind::Savepoint && words().count() > 2)
        {
            self.note(Uncaptured::Unsure);
        }
        match (kind, found) {
            (StatementKind::Savepoint, _) => self.savepoints.push((name, self.rows.len())),
            (StatementKind::Release, Some(index)) => self.savepoints.truncate(index),
            (_, Some(index)) => {
                self.rows.truncate(self.savepoints[index].1);
                self.savepoints.truncate(index + 1);
            }
            (_, None) => self.note(Uncaptured::Unsure),
        }
    }
}

impl Capture {
    fn read_version(&self) -> Option<Reading> {
        // SAFETY: only the connection's own methods and hooks get here. `journal` is forgotten
        // by any pragma that could change it, and others cannot end WAL mode while it is open.
        unsafe { version::read(self.db, self.journal?, self.file?) }
    }
}

impl Conn {
    /// Starts capturing, unless that has begun. It must precede the compiling of any DELETE,
    /// which would otherwise empty a table without a word.
    pub fn start_capture(&self) {
        self.capture.get_or_init(|| {
            let capture = Rc::new(RefCell::new(Capture {
                db: self.raw(),
                file: self.file(),
                journal: None,
                tables: Tables::default(),
                tables_as_of: None,
                open: Transaction::default(),
            }));
            let data = Rc::as_ptr(&capture).cast_mut().cast();
            // SAFETY: the handle is live, and `self` keeps the data until it has closed.
            unsafe {
                ffi::sqlite3_preupdate_hook(self.raw(), Some(changing), data);
                ffi::sqlite3_commit_hook(self.raw(), Some(committing), data);
                ffi::sqlite3_rollback_hook(self.raw(), Some(rolled_back), data);
            }
            capture
        });
    }

    pub fn is_captured(&self) -> bool {
        self.capture.get().is_some()
    }

    fn captured(&self) -> Option<RefMut<'_, Capture>> {
        self.capture.get().map(|capture| capture.borrow_mut())
    }

    /// Learns what the hooks cannot ask for. The tables are read again when `schema_changes`
    /// differs from the last time. Inside a transaction that would pin a snapshot too early.
    pub fn prepare_capture(&self, schema_changes: u64) {
        let Some(known) = self.captured().map(|capture| capture.tables_as_of) else { return };
        if self.in_transaction() {
            return;
        }
        // A failure here makes the commit count as uncaptured.
        let tables = (known != Some(schema_changes)).then(|| Tables::read(self).ok()).flatten();
        if let (Some(tables), Some(mut capture)) = (tables, self.captured()) {
            (capture.tables, capture.tables_as_of) = (tables, Some(schema_changes));
        }
        if self.captured().is_some_and(|capture| capture.journal != Some(Journal::Wal)) {
            let journal = self.journal().ok().flatten();
            self.captured().into_iter().for_each(|mut capture| capture.journal = journal);
        }
    }

    fn journal(&self) -> Result<Option<Journal>> {
        let setting = |sql| self.query_row(sql, [], |row| row.get::<_, String>(0));
        if setting("PRAGMA main.locking_mode")? != "normal" {
            return Ok(None);
        }
        Ok(match setting("PRAGMA main.journal_mode")?.as_str() {
            "wal" => Some(Journal::Wal),
            "off" => None,
            _ => Some(Journal::Rollback),
        })
    }

    /// Accounts for a client's statement, once it has run.
    pub fn capture_statement(&self, prepared: &Prepared, succeeded: bool) {
        let Some(mut capture) = self.captured() else { return };
        if prepared.pragma.as_ref().is_some_and(|pragma| pragma.name.ends_with("_mode")) {
            capture.journal = None;
        }
        let open = &mut capture.open;
        let statement = std::mem::take(&mut open.statement);
        if !succeeded && open.rows.len() > statement.start {
            // SQLite has undone it, unless it was to FAIL; then it counts the rows that stay.
            if self.changes() == 0 {
                open.rows.truncate(statement.start);
            }
            open.note(Uncaptured::Unsure);
        }
        match prepared.kind {
            StatementKind::Begin | StatementKind::Optimize(_) => {}
            StatementKind::Change { .. }
                if statement.changed_documents && !statement.changed_rows =>
            {
                open.note(Uncaptured::Index);
            }
            StatementKind::Change { .. } => {}
            _ if prepared.writes => open.note(Uncaptured::Schema),
            _ => {}
        }
        open.statement.start = open.rows.len();
    }

    /// Accounts for a statement that succeeded, if it concerns a savepoint.
    pub fn capture_savepoint(&self, kind: &StatementKind, sql: &str) {
        if matches!(
            kind,
            StatementKind::Savepoint | StatementKind::Release | StatementKind::RollbackTo
        ) && let Some(mut capture) = self.captured()
        {
            let open = &mut capture.open;
            open.follow_savepoints(kind, sql);
            open.statement.start = open.rows.len();
        }
    }

    /// The commit that has just been made, if one was. Call it when the write lock is free
    /// again, and before [`Self::take_wal_frames`].
    pub fn take_commit(&self) -> Option<Commit> {
        let mut capture = self.captured()?;
        if self.in_transaction() {
            return None;
        }
        let Transaction { rows, uncaptured, committing, .. } = std::mem::take(&mut capture.open);
        let Some((before, had_journal)) = committing else {
            // Pages that were copied in pass no hook.
            return self.has_wal_frames().then(|| Commit {
                before: None,
                after: capture.read_version().map(|reading| reading.version),
                rows: Vec::new(),
                uncaptured: Some(Uncaptured::Rewrite),
            });
        };
        let version = before.map(|reading| reading.version);
        if !self.has_wal_frames() && !had_journal && rows.is_empty() {
            let uncaptured = None;
            return before.map(|_| Commit { before: version, after: version, rows, uncaptured });
        }
        // Another process may have committed since the lock was freed.
        let after = (capture.read_version().zip(before))
            .filter(|(after, before)| after.commits == before.commits.wrapping_add(1));
        Some(Commit { before: version, after: after.map(|(it, _)| it.version), rows, uncaptured })
    }

    /// The newest committed state. [`Self::prepare_capture`] must have run.
    pub fn version(&self) -> Option<Version> {
        Some(self.captured()?.read_version()?.version)
    }

    /// Both names of the newest state, if closing the database will not change its file.
    pub fn versions_when_closed(&self) -> Option<(Version, Version)> {
        let capture = self.captured()?;
        let reading = capture.read_version().filter(|reading| reading.is_checkpointed)?;
        let file = Version::of_open_file(capture.file?)?;
        (capture.read_version() == Some(reading)).then_some((reading.version, file))
    }
}

/// # Safety
/// `data` is what [`Conn::start_capture`] registered, for a connection that has not closed yet.
unsafe fn capture<'a>(data: *mut c_void) -> RefMut<'a, Capture> {
    // SAFETY: the caller's promise. No method above runs a statement while it has the borrow.
    unsafe { &*data.cast::<RefCell<Capture>>() }.borrow_mut()
}

type GetValue =
    unsafe extern "C" fn(*mut ffi::sqlite3, c_int, *mut *mut ffi::sqlite3_value) -> c_int;

/// The old or the new row; `None` if it cannot be read, or has text of over `limit` bytes.
///
/// # Safety
/// The pre-update hook of `db` is running, and the values are not kept past its end.
unsafe fn row<'a>(db: *mut ffi::sqlite3, get: GetValue, limit: usize) -> Option<Vec<ValueRef<'a>>> {
    // SAFETY: the caller's promise. A value is only read as the type that it has, and its
    // length is read after its pointer.
    unsafe {
        let count = ffi::sqlite3_preupdate_count(db);
        let mut values = Vec::with_capacity(count as usize);
        for column in 0..count {
            let mut value = ptr::null_mut();
            if get(db, column, &mut value) != ffi::SQLITE_OK {
                return None;
            }
            let bytes = |start: *const u8| match start.is_null() {
                true => &[][..],
                false => {
                    std::slice::from_raw_parts(start, ffi::sqlite3_value_bytes(value) as usize)
                }
            };
            values.push(match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                // Reading text copies it, to add a NUL.
                ffi::SQLITE_TEXT if ffi::sqlite3_value_bytes(value) as usize > limit => {
                    return None;
                }
                ffi::SQLITE_TEXT => ValueRef::Text(bytes(ffi::sqlite3_value_text(value))),
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value).cast())),
                _ => ValueRef::Null,
            });
        }
        Some(values)
    }
}

unsafe extern "C" fn changing(
    data: *mut c_void,
    db: *mut ffi::sqlite3,
    action: c_int,
    schema: *const c_char,
    table: *const c_char,
    old_rowid: i64,
    new_rowid: i64,
) {
    // SAFETY: SQLite passes back the pointer that it was given, and two terminated strings.
    let (mut capture, schema, table) =
        unsafe { (capture(data), CStr::from_ptr(schema), CStr::from_ptr(table)) };
    let Capture { tables, open, .. } = &mut *capture;
    let table = match tables.find(table.to_bytes()) {
        _ if schema != c"main" => return,
        Some((_, TableKind::Index | TableKind::Internal)) => return,
        Some((_, TableKind::Unusual)) => return open.note(Uncaptured::Unsure),
        Some((_, TableKind::IndexDocuments)) => return open.statement.changed_documents = true,
        Some((name, TableKind::Rows)) if open.rows.len() < MAX_BYTES => name,
        // It is newer than the list, so a change of schema is on record or will be.
        None => return open.note(Uncaptured::Schema),
        _ => return open.note(Uncaptured::Rows),
    };
    open.statement.changed_rows = true;
    // The log cannot have this transaction anyway, and reading a large row copies it twice.
    if open.uncaptured == Some(Uncaptured::Rows) {
        return;
    }
    let (action, rowid, new_rowid) = match action {
        ffi::SQLITE_INSERT => (Action::Insert, new_rowid, new_rowid),
        ffi::SQLITE_DELETE => (Action::Delete, old_rowid, old_rowid),
        _ => (Action::Update, old_rowid, new_rowid),
    };
    let read = |get: GetValue, absent: Action, limit| match action == absent {
        true => Some(Vec::new()),
        // SAFETY: this is the hook, and the values are used only below.
        false => unsafe { row(db, get, limit) },
    };
    let old = read(ffi::sqlite3_preupdate_old, Action::Insert, usize::MAX);
    let Some((old, new)) = old.zip(read(ffi::sqlite3_preupdate_new, Action::Delete, MAX_BYTES))
    else {
        return open.note(Uncaptured::Rows);
    };
    let bytes: usize = new.iter().filter_map(|value| Some(value.as_bytes().ok()?.len())).sum();
    if bytes > MAX_BYTES {
        return open.note(Uncaptured::Rows);
    }
    let hash = |rowid, row: &[ValueRef]| match row {
        [] => 0,
        _ => row_hash(table, rowid, row.iter().copied()),
    };
    let delta = hash(new_rowid, &new).wrapping_sub(hash(rowid, &old));
    let differs = |(column, value): &(u16, ValueRef)| old.get(usize::from(*column)) != Some(value);
    let values: Vec<_> = (0..).zip(new).filter(differs).collect();
    if action != Action::Update || rowid != new_rowid || !values.is_empty() {
        RowChange { action, table, rowid, new_rowid, delta, values }.encode(&mut open.rows);
    }
}

unsafe extern "C" fn committing(data: *mut c_void) -> c_int {
    // SAFETY: SQLite passes back the pointer that it was given, so the connection is open.
    unsafe {
        let mut capture = capture(data);
        if ffi::sqlite3_txn_state(capture.db, c"main".as_ptr()) == ffi::SQLITE_TXN_WRITE {
            let had_journal =
                capture.journal != Some(Journal::Wal) && version::has_open_journal(capture.db);
            capture.open.committing = Some((capture.read_version(), had_journal));
        }
    }
    0
}

unsafe extern "C" fn rolled_back(data: *mut c_void) {
    // SAFETY: SQLite passes back the pointer that it was given.
    unsafe { capture(data) }.open = Transaction::default();
}
