//! Editing a file whose encoding is not known, in ways that are right whichever it is.
//!
//! ASCII is itself in all of them. Other bytes are only ever copied, in whole runs. In Shift-JIS,
//! GBK and Big5 a character's later bytes may look like ASCII, so a run includes those that could.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

/// Whether a byte beyond ASCII and this one after it could be one character.
fn may_continue(byte: u8) -> bool {
    byte.is_ascii_digit() || byte >= b'@'
}

/// Whether the offset `at` could be inside a character.
fn may_split(file: &[u8], at: usize) -> bool {
    match (&file[..at], file.get(at)) {
        ([.., last], Some(&next)) if !last.is_ascii() => may_continue(next),
        // The middle of four bytes in GB18030.
        ([.., 0x80..=0xff, b'0'..=b'9'], Some(0x80..=0xff)) => true,
        _ => false,
    }
}

/// Each run of a text, with the letters before it: the same sign in another word is new text.
fn runs(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut runs, mut at) = (text.as_bytes(), Vec::new(), 0);
    while let Some(plain) = bytes[at..].iter().position(|byte| !byte.is_ascii()) {
        let letters = bytes[at..at + plain].iter().rev().take_while(|b| b.is_ascii_alphabetic());
        let start = at + plain - letters.count();
        at += plain + 1;
        let goes_on = |at: usize| !bytes[at].is_ascii() || may_split(bytes, at);
        while at < bytes.len() && goes_on(at) {
            at += 1;
        }
        runs.push(start..at);
    }
    runs
}

/// The bytes of `new`, to take the place of `span`, which reads as `old`. `widths` gives the
/// bytes of each character of `old`.
///
/// None if that would add a character beyond ASCII, or could split one.
pub fn rewrite(
    file: &[u8],
    span: &Range<usize>,
    [old, new]: [&str; 2],
    mut widths: impl Iterator<Item = usize>,
) -> Option<Vec<u8>> {
    if (may_split(file, span.start) && old.chars().next() != new.chars().next())
        || (may_split(file, span.end) && old.chars().next_back() != new.chars().next_back())
    {
        return None;
    }
    let mut skip = |text: &str| widths.by_ref().take(text.chars().count()).sum::<usize>();
    let mut known: HashMap<&str, VecDeque<&[u8]>> = HashMap::new();
    let (mut read, mut at) = (0, span.start);
    for run in runs(old) {
        let start = at + skip(&old[read..run.start]);
        (read, at) = (run.end, start + skip(&old[run.clone()]));
        known.entry(&old[run]).or_default().push_back(&file[start..at]);
    }

    let (mut bytes, mut written) = (Vec::new(), 0);
    for mut run in runs(new) {
        // A run that was whole without it may gain an ASCII character.
        if !known.contains_key(&new[run.clone()]) && new.as_bytes()[run.end - 1].is_ascii() {
            run.end -= 1;
        }
        // Runs that read alike may differ in bytes, so they are used in their order.
        let forms = known.get_mut(&new[run.clone()])?;
        let form = if forms.len() > 1 { forms.pop_front()? } else { forms[0] };
        bytes.extend([&new.as_bytes()[written..run.start], form].concat());
        written = run.end;
    }
    bytes.extend(&new.as_bytes()[written..]);
    Some(bytes)
}
