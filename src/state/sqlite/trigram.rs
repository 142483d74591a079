//! Makes the trigram tokenizer treat a NUL as the client's own SQLite does.
//!
//! Older SQLite versions stop at a NUL; the bundled one skips it. Hermes's multimodal
//! messages start with a NUL, and FTS5 deletes a row by tokenizing it again. An index
//! written one way is therefore corrupt when checked or updated the other way.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use rusqlite::ffi;

use super::{Conn, check, error_of};
use crate::state::error::Result;

type Emit =
    Option<unsafe extern "C" fn(*mut c_void, c_int, *const c_char, c_int, c_int, c_int) -> c_int>;
type Tokenize = unsafe extern "C" fn(
    *mut ffi::Fts5Tokenizer,
    *mut c_void,
    c_int,
    *const c_char,
    c_int,
    Emit,
) -> c_int;

static BUNDLED: OnceLock<Option<Tokenize>> = OnceLock::new();

impl Conn {
    /// Must succeed before the connection uses a trigram index. It reads the schema.
    pub fn end_trigrams_at_nul(&self) -> Result<()> {
        let missing = || error_of(ffi::SQLITE_ERROR);
        let api = self.fts5_api()?;
        // SAFETY: `api` is null, or lives as long as the connection.
        let methods = unsafe { api.as_ref() }.ok_or_else(missing)?;
        let (find, create) =
            methods.xFindTokenizer.zip(methods.xCreateTokenizer).ok_or_else(missing)?;
        let mut tokenizer = ffi::fts5_tokenizer { xCreate: None, xDelete: None, xTokenize: None };
        let mut context = ptr::null_mut();
        // SAFETY: `find` is a method of `api`, the name is terminated, and both outputs are writable.
        check(unsafe { find(api, c"trigram".as_ptr(), &mut context, &mut tokenizer) })?;
        BUNDLED.get_or_init(|| tokenizer.xTokenize);
        // FTS5 recognises the tokenizer, and so uses the index for LIKE, by its `xCreate`.
        tokenizer.xTokenize = Some(tokenize_up_to_nul);
        // SAFETY: FTS5 copies `tokenizer`. `context` belongs to the built-in one, which stays
        // registered under ours until the connection closes.
        check(unsafe { create(api, c"trigram".as_ptr(), context, &mut tokenizer, None) })
    }

    /// The FTS5 API of this connection, reached in the way that SQLite's manual gives.
    fn fts5_api(&self) -> Result<*mut ffi::fts5_api> {
        let (mut query, mut api) = (ptr::null_mut(), ptr::null_mut::<ffi::fts5_api>());
        let (sql, pointer_type) = (c"SELECT fts5(?1)".as_ptr(), c"fts5_api_ptr".as_ptr());
        // SAFETY: the handle is live and both strings are static. The statement is finalized
        // before `api`, whose address it holds, goes out of scope.
        unsafe {
            let code = ffi::sqlite3_prepare_v2(self.raw(), sql, -1, &mut query, ptr::null_mut());
            if code != ffi::SQLITE_OK {
                return Err(self.last_error());
            }
            ffi::sqlite3_bind_pointer(query, 1, (&raw mut api).cast(), pointer_type, None);
            ffi::sqlite3_step(query);
            ffi::sqlite3_finalize(query);
        }
        Ok(api)
    }
}

unsafe extern "C" fn tokenize_up_to_nul(
    tokenizer: *mut ffi::Fts5Tokenizer,
    context: *mut c_void,
    flags: c_int,
    text: *const c_char,
    length: c_int,
    emit: Emit,
) -> c_int {
    let Some(Some(bundled)) = BUNDLED.get() else { return ffi::SQLITE_ERROR };
    if text.is_null() || length <= 0 {
        return ffi::SQLITE_OK;
    }
    // SAFETY: FTS5 passes `length` readable bytes, and the rest is handed on unchanged.
    unsafe {
        let bytes = std::slice::from_raw_parts(text.cast::<u8>(), length as usize);
        let length = memchr::memchr(0, bytes).map_or(length, |at| at as c_int);
        bundled(tokenizer, context, flags, text, length, emit)
    }
}
