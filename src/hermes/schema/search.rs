//! What Hermes's search indexes need, and when one may lack rows.

use std::ffi::CStr;
use std::ops::RangeInclusive;

use rusqlite::Connection;

/// The tokenizer that Hermes's `native/fts5_cjk` extension registers.
pub const CJK_TOKENIZER: &CStr = c"cjk_unicode61";

/// Whether that tokenizer indexes a character in pairs.
pub fn is_cjk(character: char) -> bool {
    let is_hangul = matches!(character,
        '\u{1100}'..='\u{11ff}' | '\u{3130}'..='\u{318f}' | '\u{a960}'..='\u{a97f}'
        | '\u{ac00}'..='\u{d7a3}' | '\u{d7b0}'..='\u{d7ff}');
    let is_kana = matches!(character, '\u{3040}'..='\u{30ff}' | '\u{31f0}'..='\u{31ff}');
    let is_han = matches!(character,
        '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{2fa1f}');
    is_hangul || is_kana || is_han
}

/// The ids of the messages that Hermes has yet to add to this index, if any wait.
///
/// It fills an index in the background, and `state_meta` has marks until that is done. The CJK
/// index has marks of its own, and the others share theirs.
pub fn awaiting_backfill(
    conn: &Connection,
    index: &str,
) -> rusqlite::Result<Option<RangeInclusive<i64>>> {
    if !conn.table_exists(Some("main"), "state_meta")? {
        return Ok(None);
    }
    let prefix = if index.ends_with("_cjk") { "fts_cjk_rebuild" } else { "fts_rebuild" };
    let mark = |name: &str| {
        let sql = "SELECT max(CAST(value AS INTEGER)) FROM state_meta WHERE key = ?";
        conn.query_row(sql, [format!("{prefix}_{name}")], |row| row.get::<_, Option<i64>>(0))
    };
    let first = mark("progress")?.map_or(i64::MIN, |done| done.saturating_add(1));
    Ok(mark("high_water")?.map(|last| first..=last))
}
