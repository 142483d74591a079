//! A prepared statement: binding, stepping and reading columns.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::callbacks::owned;
use super::{Conn, error_of};
use crate::state::Value;
use crate::state::error::Result;

/// A compiled statement. Its owner drops it before the connection that made it, and
/// uses the two under one lock.
pub struct Statement(NonNull<ffi::sqlite3_stmt>);

// SAFETY: SQLite is built thread-safe, so a statement may move between threads
// together with its connection.
unsafe impl Send for Statement {}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: the statement is live and not used again.
        unsafe { ffi::sqlite3_finalize(self.raw()) };
    }
}

impl Statement {
    /// Compiles the first statement of `sql`, and returns it with the bytes that it took up.
    /// Blanks and comments alone give no statement.
    pub fn prepare(conn: &Conn, sql: &CStr) -> Result<(Option<Self>, usize)> {
        let (mut raw, mut tail) = (ptr::null_mut(), sql.as_ptr());
        // SAFETY: a live handle and terminated text, into which `tail` points afterwards.
        unsafe {
            if ffi::sqlite3_prepare_v3(conn.raw(), sql.as_ptr(), -1, 0, &mut raw, &mut tail)
                != ffi::SQLITE_OK
            {
                return Err(conn.last_error());
            }
            Ok((NonNull::new(raw).map(Self), tail.offset_from_unsigned(sql.as_ptr())))
        }
    }

    fn raw(&self) -> *mut ffi::sqlite3_stmt {
        self.0.as_ptr()
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: a live statement.
        unsafe { ffi::sqlite3_stmt_readonly(self.raw()) != 0 }
    }

    /// Whether the compiled program takes the main database's write lock.
    ///
    /// `CREATE TABLE IF NOT EXISTS` on an existing table does not, nor does work on
    /// a temporary table, and on stock neither waits for a writer.
    pub fn takes_write_lock(&self, conn: &Conn) -> Result<bool> {
        let explain = |mode| {
            // SAFETY: a live statement that is not running.
            match unsafe { ffi::sqlite3_stmt_explain(self.raw(), mode) } {
                ffi::SQLITE_OK => Ok(()),
                _ => Err(conn.last_error()),
            }
        };
        explain(1)?;
        let mut found = Ok(false);
        while matches!(found, Ok(false)) {
            match self.step(conn) {
                Ok(true) => {
                    found = Ok(self.column(1) == ValueRef::Text(b"Transaction")
                        && self.column(2) == ValueRef::Integer(0)
                        && self.column(3) != ValueRef::Integer(0));
                }
                Ok(false) => break,
                Err(error) => found = Err(error),
            }
        }
        self.reset();
        explain(0).and(found)
    }

    pub fn parameter_count(&self) -> usize {
        // SAFETY: a live statement.
        unsafe { ffi::sqlite3_bind_parameter_count(self.raw()) as usize }
    }

    /// The name of each parameter, with its prefix; `None` for a bare `?`.
    pub fn parameter_names(&self) -> Vec<Option<String>> {
        (1..=self.parameter_count() as c_int)
            // SAFETY: a live statement, whose names are null or terminated.
            .map(|index| unsafe { owned(ffi::sqlite3_bind_parameter_name(self.raw(), index)) })
            .collect()
    }

    pub fn bind(&self, values: &[Value]) -> Result<()> {
        for (index, value) in (1..).zip(values) {
            let (raw, copy) = (self.raw(), ffi::SQLITE_TRANSIENT());
            // SAFETY: a live statement; SQLite copies the bytes before it returns.
            let code = unsafe {
                match value {
                    Value::Null => ffi::sqlite3_bind_null(raw, index),
                    Value::Integer(number) => ffi::sqlite3_bind_int64(raw, index, *number),
                    Value::Real(number) => ffi::sqlite3_bind_double(raw, index, *number),
                    Value::Text(text) => {
                        let utf8 = ffi::SQLITE_UTF8 as u8;
                        ffi::sqlite3_bind_text64(
                            raw,
                            index,
                            text.as_ptr().cast(),
                            text.len() as u64,
                            copy,
                            utf8,
                        )
                    }
                    Value::Blob(bytes) => ffi::sqlite3_bind_blob64(
                        raw,
                        index,
                        bytes.as_ptr().cast(),
                        bytes.len() as u64,
                        copy,
                    ),
                }
            };
            if code != ffi::SQLITE_OK {
                return Err(error_of(code));
            }
        }
        Ok(())
    }

    /// Moves to the next row; false at the end.
    pub fn step(&self, conn: &Conn) -> Result<bool> {
        // SAFETY: a live statement.
        match unsafe { ffi::sqlite3_step(self.raw()) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            _ => Err(conn.last_error()),
        }
    }

    /// Makes the statement ready to run again, and frees its bound values.
    pub fn reset(&self) {
        // SAFETY: a live statement.
        unsafe {
            ffi::sqlite3_reset(self.raw());
            ffi::sqlite3_clear_bindings(self.raw());
        }
    }

    pub fn column_count(&self) -> usize {
        // SAFETY: a live statement.
        unsafe { ffi::sqlite3_column_count(self.raw()) as usize }
    }

    /// The column names, each followed by a NUL.
    pub fn column_names(&self) -> Vec<u8> {
        let mut names = Vec::new();
        for index in 0..self.column_count() as c_int {
            // SAFETY: a live statement; the name is copied before the next call on it.
            unsafe {
                let name = ffi::sqlite3_column_name(self.raw(), index);
                names.extend(
                    if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_bytes_with_nul(),
                );
            }
        }
        names
    }

    /// The values of the current row, which must be used before the next `step` or `reset`.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        (0..self.column_count()).map(|index| self.column(index))
    }

    fn column(&self, index: usize) -> ValueRef<'_> {
        // SAFETY: a live statement on a row, on the one thread that uses its connection.
        // The length is read after the pointer, as SQLite's manual requires.
        unsafe {
            let value = ffi::sqlite3_column_value(self.raw(), index as c_int);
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
