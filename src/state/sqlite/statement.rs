//! A compiled statement: binding, stepping and reading columns.
//!
//! The borrows carry SQLite's rules. A [`Statement`] borrows its connection, so it can neither
//! outlive it nor be on another thread. A [`Row`] borrows its statement, so its values are gone
//! before the next step or reset frees them.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::callbacks::owned;
use super::{Conn, Value, check};
use crate::state::error::Result;

/// Bound text and blobs of up to this many bytes are copied, and stay with a statement after its run.
const KEPT_BYTES: usize = 1024;

/// Owns a statement's handle, apart from the borrow of its connection.
pub(super) struct Detached(NonNull<ffi::sqlite3_stmt>);

impl Drop for Detached {
    fn drop(&mut self) {
        // SAFETY: the handle is ours alone and is not used again. Its connection is still open:
        // this value is either in a `Statement`, which borrows it, or in its cache.
        unsafe { ffi::sqlite3_finalize(self.0.as_ptr()) };
    }
}

pub struct Statement<'conn> {
    handle: Detached,
    conn: &'conn Conn,
    /// Whether SQLite points into bound values that were too large to copy.
    borrows_values: bool,
}

/// The row that a statement is on.
pub struct Row<'statement>(&'statement Statement<'statement>);

impl<'conn> Statement<'conn> {
    /// Compiles the first statement of `sql`, and returns it with the bytes that it took up.
    /// Blanks and comments alone give no statement.
    pub fn prepare(conn: &'conn Conn, sql: &CStr) -> Result<(Option<Self>, usize)> {
        let (mut raw, mut tail) = (ptr::null_mut(), sql.as_ptr());
        // SAFETY: the connection is live, the text is terminated, and both outputs are writable.
        let code = unsafe {
            ffi::sqlite3_prepare_v3(conn.raw(), sql.as_ptr(), -1, 0, &mut raw, &mut tail)
        };
        if code != ffi::SQLITE_OK {
            return Err(conn.last_error());
        }
        let statement = NonNull::new(raw).map(|raw| Self {
            handle: Detached(raw),
            conn,
            borrows_values: false,
        });
        Ok((statement, tail.addr() - sql.as_ptr().addr()))
    }

    /// Splits the statement for its connection's cache, the only place where it may go.
    pub(super) fn detach(mut self) -> (Detached, &'conn Conn) {
        if self.borrows_values {
            self.reset();
        }
        (self.handle, self.conn)
    }

    /// # Safety
    /// `handle` was compiled by `conn`.
    pub(super) unsafe fn attach(handle: Detached, conn: &'conn Conn) -> Self {
        Self { handle, conn, borrows_values: false }
    }

    /// The handle. It is live, and only this thread uses it and its connection.
    fn raw(&self) -> *mut ffi::sqlite3_stmt {
        self.handle.0.as_ptr()
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: this needs only a live handle.
        unsafe { ffi::sqlite3_stmt_readonly(self.raw()) != 0 }
    }

    /// Whether the compiled program takes the main database's write lock.
    ///
    /// `CREATE TABLE IF NOT EXISTS` on an existing table does not, nor does work on
    /// a temporary table, and on stock neither waits for a writer.
    pub(super) fn takes_write_lock(&mut self) -> Result<bool> {
        self.set_explain(true)?;
        let mut search = || {
            while let Some(row) = self.step()? {
                // The opcode, the database's number, and whether the transaction writes.
                if row.value(1) == ValueRef::Text(b"Transaction")
                    && row.value(2) == ValueRef::Integer(0)
                    && row.value(3) != ValueRef::Integer(0)
                {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let found = search();
        self.reset();
        self.set_explain(false).and(found)
    }

    /// Has the statement list its program, or run it again.
    fn set_explain(&mut self, explain: bool) -> Result<()> {
        // SAFETY: the handle is live, and no row is borrowed. SQLite refuses if it is running.
        match unsafe { ffi::sqlite3_stmt_explain(self.raw(), explain.into()) } {
            ffi::SQLITE_OK => Ok(()),
            _ => Err(self.conn.last_error()),
        }
    }

    pub fn parameter_count(&self) -> usize {
        // SAFETY: this needs only a live handle.
        unsafe { ffi::sqlite3_bind_parameter_count(self.raw()) as usize }
    }

    /// The name of each parameter, with its prefix; `None` for a bare `?`.
    pub fn parameter_names(&self) -> Vec<Option<String>> {
        (1..=self.parameter_count() as c_int)
            // SAFETY: the handle is live, and a name is null or terminated.
            .map(|index| unsafe { owned(ffi::sqlite3_bind_parameter_name(self.raw(), index)) })
            .collect()
    }

    /// Large values are not copied, so they are borrowed for as long as the connection is.
    pub fn bind(&mut self, values: &'conn [Value]) -> Result<()> {
        let (raw, utf8) = (self.raw(), ffi::SQLITE_UTF8 as u8);
        let bytes = values.iter().filter_map(|value| Some(value.borrowed().as_bytes().ok()?.len()));
        let is_large = bytes.sum::<usize>() > KEPT_BYTES;
        let copy = if is_large { ffi::SQLITE_STATIC() } else { ffi::SQLITE_TRANSIENT() };
        self.borrows_values |= is_large;
        (1..).zip(values).try_for_each(|(index, value)| {
            // SAFETY: the handle is live, and no row is borrowed. SQLite checks the index. It
            // either copies the bytes before it returns, or reads them only while `self` runs,
            // which they outlive: `detach` unbinds them.
            check(unsafe {
                match value {
                    Value::Null => ffi::sqlite3_bind_null(raw, index),
                    Value::Integer(number) => ffi::sqlite3_bind_int64(raw, index, *number),
                    Value::Real(number) => ffi::sqlite3_bind_double(raw, index, *number),
                    Value::Text(text) => {
                        let (start, length) = (text.as_ptr().cast(), text.len() as u64);
                        ffi::sqlite3_bind_text64(raw, index, start, length, copy, utf8)
                    }
                    Value::Blob(bytes) => {
                        let (start, length) = (bytes.as_ptr().cast(), bytes.len() as u64);
                        ffi::sqlite3_bind_blob64(raw, index, start, length, copy)
                    }
                }
            })
        })
    }

    /// Moves to the next row; `None` at the end.
    pub fn step(&mut self) -> Result<Option<Row<'_>>> {
        // SAFETY: the handle is live, and no row is borrowed.
        match unsafe { ffi::sqlite3_step(self.raw()) } {
            ffi::SQLITE_ROW => Ok(Some(Row(self))),
            ffi::SQLITE_DONE => Ok(None),
            _ => Err(self.conn.last_error()),
        }
    }

    /// Makes the statement ready to run again. Small values stay bound, since SQLite plans a query
    /// anew whenever a value such as its LIMIT changes, even to NULL and back.
    pub fn reset(&mut self) {
        // SAFETY: the handle is live, and no row is borrowed.
        unsafe {
            ffi::sqlite3_reset(self.raw());
            if std::mem::take(&mut self.borrows_values) {
                ffi::sqlite3_clear_bindings(self.raw());
            }
        }
    }

    pub fn column_count(&self) -> usize {
        // SAFETY: this needs only a live handle.
        unsafe { ffi::sqlite3_column_count(self.raw()) as usize }
    }

    /// The column names, each followed by a NUL.
    pub fn column_names(&self) -> Vec<u8> {
        let mut names = Vec::new();
        for index in 0..self.column_count() as c_int {
            // SAFETY: the handle is live. The name is null or terminated, and is copied before
            // the next call that could free it.
            let name = unsafe {
                let name = ffi::sqlite3_column_name(self.raw(), index);
                if name.is_null() { c"" } else { CStr::from_ptr(name) }
            };
            names.extend(name.to_bytes_with_nul());
        }
        names
    }
}

impl Row<'_> {
    pub fn values(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        (0..self.0.column_count()).map(|index| self.value(index))
    }

    /// A column's value; NULL if there is no such column.
    fn value(&self, index: usize) -> ValueRef<'_> {
        // SAFETY: the statement is on a row, and stays there while `self` is borrowed. A value is
        // only read as the type that it has, so no conversion frees bytes that were lent out
        // before. The length is read after the pointer, as SQLite's manual requires.
        unsafe {
            let value = ffi::sqlite3_column_value(self.0.raw(), index as c_int);
            let bytes = |start: *const u8| match start.is_null() {
                true => &[][..],
                false => {
                    std::slice::from_raw_parts(start, ffi::sqlite3_value_bytes(value) as usize)
                }
            };
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => ValueRef::Text(bytes(ffi::sqlite3_value_text(value))),
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value).cast())),
                _ => ValueRef::Null,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::state::sqlite::{Access, Supervisor};

    struct Patient;

    impl Supervisor for Patient {
        fn should_stop(&self) -> bool {
            false
        }

        fn wait_for_lock(&self, _: u32) -> bool {
            true
        }
    }

    #[test]
    fn a_query_with_the_same_limit_is_not_planned_again() {
        let conn = Conn::open(":memory:".as_ref(), Access::Create, Arc::new(Patient)).unwrap();
        let (sql, limit) = (c"SELECT * FROM sqlite_master LIMIT ?", [Value::Integer(20)]);
        let mut statement = Statement::prepare(&conn, sql).unwrap().0.unwrap();
        for _ in 0..5 {
            statement.bind(&limit).unwrap();
            assert!(statement.step().unwrap().is_none());
            statement.reset();
        }
        let counter = ffi::SQLITE_STMTSTATUS_REPREPARE;
        // SAFETY: this needs only a live handle.
        assert_eq!(unsafe { ffi::sqlite3_stmt_status(statement.raw(), counter, 0) }, 1);
    }

    #[test]
    fn a_statement_that_goes_to_the_cache_lets_go_of_borrowed_values() {
        let conn = Conn::open(":memory:".as_ref(), Access::Create, Arc::new(Patient)).unwrap();
        let (large, small) = ([Value::Null, Value::Blob(vec![0; KEPT_BYTES + 1])], [Value::Null]);
        let mut statement = Statement::prepare(&conn, c"SELECT ?2").unwrap().0.unwrap();
        statement.bind(&large).unwrap();
        statement.bind(&small).unwrap();
        // SAFETY: `conn` compiled it.
        let mut statement = unsafe { Statement::attach(statement.detach().0, &conn) };
        assert_eq!(statement.step().unwrap().unwrap().value(0), ValueRef::Null);
    }
}
