//! An exact match that takes only part of a number.
//!
//! `limit = 1` is found in `limit = 10`, but whoever sent it has misread the file.

use super::Anchor;
use crate::edit::lines::splits_word;

/// As in `30_000`.
const SEPARATOR: char = '_';

/// Whether the anchor changes some digits of a number and leaves others outside its match.
pub fn is_cut(text: &str, anchor: &Anchor) -> bool {
    let (span, old, new) = (&anchor.span, &text[anchor.span.clone()], &anchor.text);
    let cuts = |at: usize| {
        splits_word(text, at)
            && text[..at].trim_end_matches(SEPARATOR).ends_with(is_part)
            && text[at..].trim_start_matches(SEPARATOR).starts_with(is_part)
    };
    (cuts(span.start) && !number(old.chars()).eq(number(new.chars())))
        || (cuts(span.end) && !number(old.chars().rev()).eq(number(new.chars().rev())))
}

fn is_part(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn number(chars: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    chars.take_while(|&c| is_part(c) || c == SEPARATOR)
}
