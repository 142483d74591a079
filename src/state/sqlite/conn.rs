//! A connection, with its callbacks and its cache of statements.

use std::cell::{OnceCell, RefCell};
use std::ffi::CStr;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use rusqlite::backup::Backup;
use rusqlite::{Connection, TransactionState, ffi};

use super::callbacks::{Callbacks, Supervisor};
use super::capture::Capture;
use super::prepared::StatementCache;
use super::{Access, open_as_python_does};
use crate::state::error::{Error, Result};
use crate::sys::files::FileId;

/// A connection whose waits and long statements answer to a [`Supervisor`].
pub struct Conn {
    // The fields are dropped in this order. SQLite closes a connection only once its
    // statements are gone, and may call back until it has closed.
    pub(super) statements: StatementCache,
    db: Connection,
    file: Option<FileId>,
    pub(super) callbacks: Callbacks,
    pub(super) capture: OnceCell<Rc<RefCell<Capture>>>,
}

// SAFETY: SQLite is built thread-safe, so a connection may change threads if all that belongs
// to it goes along. The cached statements and the callbacks' data are owned by this value, and
// every other statement borrows it.
unsafe impl Send for Conn {}

// There is no `DerefMut`: it would let a caller swap the connection from under the other fields.
impl Deref for Conn {
    type Target = Connection;

    fn deref(&self) -> &Self::Target {
        &self.db
    }
}

impl Conn {
    /// Opens the file with the defaults of Python's `sqlite3`. It is not read yet, so that a
    /// malformed one can be repaired.
    pub fn open(path: &Path, access: Access, supervisor: Arc<dyn Supervisor>) -> Result<Self> {
        let before = FileId::of(path);
        let mut db = open_as_python_does(path, access)?;
        let file = before.or_else(|| FileId::of(path));
        db.set_prepared_statement_cache_capacity(32);
        // SAFETY: `Self` keeps the result, and drops it after `db`.
        let callbacks = unsafe { Callbacks::install(&mut db, supervisor) }?;
        let (statements, capture) = (StatementCache::default(), OnceCell::new());
        Ok(Self { statements, db, file, callbacks, capture })
    }

    /// The main file as it was found, whatever has become of its name.
    pub fn file(&self) -> Option<FileId> {
        self.file
    }

    /// The handle, which is live for as long as `self` is.
    pub(super) fn raw(&self) -> *mut ffi::sqlite3 {
        // SAFETY: no code in this folder closes the handle, or keeps it past a borrow of `self`.
        unsafe { self.db.handle() }
    }

    pub fn in_transaction(&self) -> bool {
        !self.db.is_autocommit()
    }

    pub fn holds_write_lock(&self) -> bool {
        matches!(self.db.transaction_state(Some(c"main")), Ok(TransactionState::Write))
    }

    /// Whether it is reading or writing one version of the database, which pins the WAL.
    pub fn holds_snapshot(&self) -> bool {
        !matches!(self.db.transaction_state(Some(c"main")), Ok(TransactionState::None))
    }

    /// Ends the open transaction, if there is one, and keeps none of it.
    pub fn roll_back(&self) {
        if self.in_transaction()
            && let Err(error) = self.uninterrupted(|| self.db.execute_batch("ROLLBACK"))
        {
            tracing::error!(%error, "cannot roll back");
        }
    }

    pub(super) fn last_error(&self) -> Error {
        // SAFETY: the handle is live. Its message is never null, and is copied before the
        // next call that could free it.
        unsafe {
            let message = CStr::from_ptr(ffi::sqlite3_errmsg(self.raw())).to_string_lossy();
            Error::sqlite(ffi::sqlite3_extended_errcode(self.raw()), message)
        }
    }
}

/// A connection whose database can be overwritten through SQLite's backup interface.
pub trait CopyTarget {
    fn start_copy<'s, 't>(&'t mut self, source: &'s Connection) -> Result<Backup<'s, 't>>;
}

impl CopyTarget for Connection {
    fn start_copy<'s, 't>(&'t mut self, source: &'s Connection) -> Result<Backup<'s, 't>> {
        Ok(Backup::new(source, self)?)
    }
}

impl CopyTarget for Conn {
    fn start_copy<'s, 't>(&'t mut self, source: &'s Connection) -> Result<Backup<'s, 't>> {
        self.db.start_copy(source)
    }
}
