//! Reaching a connection's FTS5 tokenizers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use rusqlite::{Connection, ffi};

use super::{check, error_of};
use crate::state::error::Result;

/// What a tokenizer calls with each token: its flags, its text, and where it starts and ends.
pub(super) type Emit =
    Option<unsafe extern "C" fn(*mut c_void, c_int, *const c_char, c_int, c_int, c_int) -> c_int>;
pub(super) type Tokenize = unsafe extern "C" fn(
    *mut ffi::Fts5Tokenizer,
    *mut c_void,
    c_int,
    *const c_char,
    c_int,
    Emit,
) -> c_int;

/// Registers as `name` the tokenizer `base` with another way to tokenize, which `wrap` gives in
/// return for the original. The database is not read.
///
/// # Safety
/// The function that `wrap` gives must be sound for any instance of `base`.
pub(super) unsafe fn derive(
    db: &Connection,
    base: &CStr,
    name: &CStr,
    wrap: impl FnOnce(Tokenize) -> Tokenize,
) -> Result<()> {
    let missing = || error_of(ffi::SQLITE_ERROR);
    let api = fts5_api(db)?;
    // SAFETY: `api` is null, or lives as long as the connection.
    let methods = unsafe { api.as_ref() }.ok_or_else(missing)?;
    let (find, create) =
        methods.xFindTokenizer.zip(methods.xCreateTokenizer).ok_or_else(missing)?;
    let mut tokenizer = ffi::fts5_tokenizer { xCreate: None, xDelete: None, xTokenize: None };
    let mut context = ptr::null_mut();
    // SAFETY: `find` is a method of `api`, the name is terminated, and both outputs are writable.
    check(unsafe { find(api, base.as_ptr(), &mut context, &mut tokenizer) })?;
    // `xCreate` stays: by it FTS5 recognises trigrams, and so uses their index for LIKE.
    tokenizer.xTokenize = Some(wrap(tokenizer.xTokenize.ok_or_else(missing)?));
    // SAFETY: FTS5 copies `tokenizer`. `context` belongs to `base`, which stays registered until
    // the connection closes.
    check(unsafe { create(api, name.as_ptr(), context, &mut tokenizer, None) })
}

/// The function `fts5` stores the API through the pointer that it is given.
///
/// The manual calls it in a SELECT, but that reads the schema, which a file that is locked,
/// malformed or just replaced must be spared. VACUUM INTO evaluates its argument without doing so.
/// It then fails before it touches anything, since NULL is no file name.
fn fts5_api(db: &Connection) -> Result<*mut ffi::fts5_api> {
    let (mut query, mut api) = (ptr::null_mut(), ptr::null_mut::<ffi::fts5_api>());
    let (sql, pointer_type) = (c"VACUUM INTO fts5(?1)".as_ptr(), c"fts5_api_ptr".as_ptr());
    // SAFETY: the handle is live and both strings are static. The statement is finalized
    // before `api`, whose address it holds, goes out of scope.
    unsafe {
        check(ffi::sqlite3_prepare_v2(db.handle(), sql, -1, &mut query, ptr::null_mut()))?;
        ffi::sqlite3_bind_pointer(query, 1, (&raw mut api).cast(), pointer_type, None);
        ffi::sqlite3_step(query);
        ffi::sqlite3_finalize(query);
    }
    Ok(api)
}

#[cfg(test)]
mod tests {
    use crate::state::sqlite::{Access, open};

    #[test]
    fn opening_reads_neither_a_garbled_file_nor_a_wal() {
        let folder = tempfile::tempdir().unwrap();
        let (garbled, sound) = (folder.path().join("garbled"), folder.path().join("sound"));
        std::fs::write(&garbled, [7; 4096]).unwrap();
        let create = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; CREATE TABLE t (x)";
        open(&sound, Access::Create).unwrap().execute_batch(create).unwrap();
        let _open = [garbled, sound].map(|path| open(&path, Access::ReadWrite).unwrap());
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
