//! Makes the trigram tokenizer treat a NUL as the client's own SQLite does.
//!
//! Older SQLite versions stop at a NUL; the bundled one skips it. Hermes's multimodal
//! messages start with a NUL, and FTS5 deletes a row by tokenizing it again. An index
//! written one way is therefore corrupt when checked or updated the other way.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use rusqlite::ffi;

use super::{Conn, error_of};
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
        let mut api: *mut ffi::fts5_api = ptr::null_mut();
        // SAFETY: this is the documented way to reach the FTS5 API, which lives as long as
        // the connection. Only xTokenize is replaced: FTS5 recognises the tokenizer, and so
        // uses the index for LIKE, by its xCreate.
        unsafe {
            let mut query = ptr::null_mut();
            if ffi::sqlite3_prepare_v2(
                self.raw(),
                c"SELECT fts5(?1)".as_ptr(),
                -1,
                &mut query,
                ptr::null_mut(),
            ) != ffi::SQLITE_OK
            {
                return Err(self.last_error());
            }
            ffi::sqlite3_bind_pointer(
                query,
                1,
                (&raw mut api).cast(),
                c"fts5_api_ptr".as_ptr(),
                None,
            );
            ffi::sqlite3_step(query);
            ffi::sqlite3_finalize(query);
            let methods = api.as_ref().ok_or_else(missing)?;
            let (find, create) =
                methods.xFindTokenizer.zip(methods.xCreateTokenizer).ok_or_else(missing)?;
            let mut tokenizer =
                ffi::fts5_tokenizer { xCreate: None, xDelete: None, xTokenize: None };
            let mut context = ptr::null_mut();
            if find(api, c"trigram".as_ptr(), &mut context, &mut tokenizer) != ffi::SQLITE_OK {
                return Err(missing());
            }
            BUNDLED.get_or_init(|| tokenizer.xTokenize);
            tokenizer.xTokenize = Some(tokenize_up_to_nul);
            match create(api, c"trigram".as_ptr(), context, &mut tokenizer, None) {
                ffi::SQLITE_OK => Ok(()),
                code => Err(error_of(code)),
            }
        }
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
