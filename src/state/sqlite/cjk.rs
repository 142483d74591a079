//! The tokenizer of Hermes's optional index for Chinese, Japanese and Korean.
//!
//! Hermes loads it as an extension, and no message can be written without it once the index
//! exists. Every connection of ours has this equivalent, so a database can be served, healed and
//! restored on a machine that lacks the extension. The shim checks that the two agree.
//!
//! It splits each word of `unicode61`: a run of CJK characters becomes its overlapping pairs, and
//! a lone one, or a run of other characters, stays whole.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use rusqlite::{Connection, ffi};

use super::tokenizers::{self, Emit, Tokenize};
use crate::hermes::schema::search::{CJK_TOKENIZER, is_cjk};
use crate::state::error::Result;

static UNICODE61: OnceLock<Tokenize> = OnceLock::new();

pub(super) fn register(db: &Connection) -> Result<()> {
    let wrap = |original| -> Tokenize {
        UNICODE61.get_or_init(|| original);
        tokenize
    };
    // SAFETY: `tokenize` hands the instance to the function that `unicode61` came with.
    unsafe { tokenizers::derive(db, c"unicode61", CJK_TOKENIZER, wrap) }
}

/// Where in `word` each of its tokens lies.
fn tokens_of(word: &str) -> Vec<Range<usize>> {
    let characters: Vec<_> = (word.char_indices())
        .map(|(at, character)| (at..at + character.len_utf8(), is_cjk(character)))
        .collect();
    let runs = characters.chunk_by(|(_, one), (_, next)| one == next);
    let tokens =
        runs.flat_map(|run| run.windows(if run[0].1 { run.len().min(2) } else { run.len() }));
    tokens.map(|token| token[0].0.start..token[token.len() - 1].0.end).collect()
}

/// FTS5's callback with its data.
struct Receiver(*mut c_void, Emit);

unsafe extern "C" fn tokenize(
    tokenizer: *mut ffi::Fts5Tokenizer,
    context: *mut c_void,
    flags: c_int,
    text: *const c_char,
    length: c_int,
    emit: Emit,
) -> c_int {
    let Some(unicode61) = UNICODE61.get() else { return ffi::SQLITE_ERROR };
    let mut receiver = Receiver(context, emit);
    // SAFETY: the arguments are handed on, and `receiver` outlives the call.
    unsafe { unicode61(tokenizer, (&raw mut receiver).cast(), flags, text, length, Some(split)) }
}

unsafe extern "C" fn split(
    receiver: *mut c_void,
    flags: c_int,
    word: *const c_char,
    length: c_int,
    start: c_int,
    end: c_int,
) -> c_int {
    // SAFETY: this is the pointer that `tokenize` gave, and a word has `length` readable bytes.
    let (&Receiver(context, emit), bytes) = unsafe {
        (&*receiver.cast(), std::slice::from_raw_parts(word.cast::<u8>(), length as usize))
    };
    let Some(emit) = emit else { return ffi::SQLITE_ERROR };
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.contains(is_cjk)) else {
        // SAFETY: FTS5's callback gets its own data, and the word as it came.
        return unsafe { emit(context, flags, word, length, start, end) };
    };
    // Folding may have changed the word's length, so a position in it can lie beyond the original.
    let position = |offset: usize| start.saturating_add(offset as c_int).min(end);
    let mut codes = tokens_of(text).into_iter().map(|token| {
        let (from, to, token) = (position(token.start), position(token.end), &bytes[token]);
        // SAFETY: FTS5's callback gets its own data, and bytes that outlive the call.
        unsafe { emit(context, flags, token.as_ptr().cast(), token.len() as c_int, from, to) }
    });
    codes.find(|code| *code != ffi::SQLITE_OK).unwrap_or(ffi::SQLITE_OK)
}

#[cfg(test)]
mod tests {
    use crate::state::sqlite::{Access, open};

    #[test]
    fn runs_of_cjk_become_pairs_and_all_else_stays_whole() {
        let db = open(":memory:".as_ref(), Access::Create).unwrap();
        let tables = "CREATE VIRTUAL TABLE t USING fts5(x, tokenize = 'cjk_unicode61');
                      CREATE VIRTUAL TABLE terms USING fts5vocab(t, instance)";
        db.execute_batch(tables).unwrap();
        for (text, expected) in [
            ("캘린더", "캘린 린더"),
            ("Café 日 本", "cafe 日 本"),
            ("API项目管理v2を", "api 项目 目管 管理 v2 を"),
            ("漢字かなカナ𠀀", "漢字 字か かな なカ カナ ナ𠀀"),
            ("ภาษา, привет", "ภาษา привет"),
        ] {
            db.execute("REPLACE INTO t (rowid, x) VALUES (1, ?)", [text]).unwrap();
            let sql = "SELECT group_concat(term, ' ' ORDER BY offset) FROM terms";
            assert_eq!(db.query_row(sql, [], |row| row.get(0)), Ok(expected.to_owned()));
        }
        db.execute("INSERT INTO t VALUES ('새 项目管理')", []).unwrap();
        let sql = "SELECT highlight(t, 0, '[', ']') FROM t('目管理')";
        assert_eq!(db.query_row(sql, [], |row| row.get(0)), Ok("새 项[目管理]".to_owned()));
    }
}
