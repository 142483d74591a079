//! Makes the trigram tokenizer treat a NUL as the client's own SQLite does.
//!
//! Older SQLite versions stop at a NUL; the bundled one skips it. Hermes's multimodal
//! messages start with a NUL, and FTS5 deletes a row by tokenizing it again. An index
//! written one way is therefore corrupt when checked or updated the other way.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use rusqlite::ffi;

use super::Conn;
use super::tokenizers::{self, Emit, Tokenize};
use crate::state::error::Result;

static BUNDLED: OnceLock<Tokenize> = OnceLock::new();

impl Conn {
    /// Must come before the connection uses a trigram index, or lists its tables.
    pub fn end_trigrams_at_nul(&self) -> Result<()> {
        let wrap = |original| -> Tokenize {
            BUNDLED.get_or_init(|| original);
            tokenize_up_to_nul
        };
        // SAFETY: `tokenize_up_to_nul` hands the instance to the function that it came with.
        unsafe { tokenizers::derive(self, c"trigram", c"trigram", wrap) }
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
    let Some(bundled) = BUNDLED.get() else { return ffi::SQLITE_ERROR };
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
