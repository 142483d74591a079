//! Lines, their parts, and the classes of character that the editor tells apart.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub const BOM: &str = "\u{feff}";
/// Stands where a long line was cut.
pub const CUT: &str = "[…]";

/// Whether a character shows as empty space within a line.
pub fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r') || (!c.is_ascii() && plain(c) == ' ')
}

/// The ASCII twin of a typographic quote or space. Any other character is its own.
pub fn plain(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        _ => c,
    }
}

/// How a dash or an ellipsis is typed in ASCII.
pub fn typed(c: char) -> Option<&'static str> {
    match c {
        '-' | '\u{2010}'..='\u{2013}' | '\u{2212}' => Some("-"),
        '\u{2014}' => Some("--"),
        '.' => Some("."),
        '\u{2026}' => Some("..."),
        _ => None,
    }
}

/// The form that all spellings of a token share: one space for a gap, composed accents, and
/// ASCII for quotes, dashes and ellipses.
pub fn spelling(token: &str) -> Cow<'_, str> {
    if token.starts_with(is_blank) {
        return " ".into();
    }
    if token.is_ascii() {
        return token.into();
    }
    let mut out = String::new();
    for c in token.nfc() {
        match typed(c) {
            Some(ascii) => out += ascii,
            None => out.push(plain(c)),
        }
    }
    out.into()
}

/// Whether a character is an accent or another mark that belongs to the one before it.
fn is_mark(c: char) -> bool {
    !c.is_ascii() && is_combining_mark(c)
}

/// Whether a character continues a word. Scripts written without spaces have no such runs.
pub fn is_word(c: char) -> bool {
    match c {
        '_' | '\u{300}'..='\u{36f}' => true,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => false,
        '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'.. => false,
        _ => c.is_alphanumeric(),
    }
}

/// Whether a cut at `at` goes through a word or a number, or parts a letter from its accent.
pub fn splits_word(text: &str, at: usize) -> bool {
    let (mut before, mut after) = (text[..at].chars().rev(), text[at..].chars());
    let digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
    match (before.next(), after.next()) {
        (left, Some('.')) => digit(left) && digit(after.next()),
        (Some(left), Some(right)) if is_mark(right) => !left.is_whitespace(),
        (Some('.'), right) => digit(right) && digit(before.next()),
        (Some(left), Some(right)) => is_word(left) && is_word(right),
        _ => false,
    }
}

/// Splits text into words, runs of blanks, of dashes and of dots, and single other characters.
///
/// Accents stay with their letter, so texts that differ only in [`spelling`] split alike.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let stroke = |c| typed(c).map(|ascii| &ascii[..1]);
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let rest = match first {
            _ if is_word(first) => text.trim_start_matches(|c| is_word(c) || is_mark(c)),
            _ if is_blank(first) => text.trim_start_matches(is_blank),
            _ if stroke(first).is_some() => text.trim_start_matches(|c| stroke(c) == stroke(first)),
            _ => text[first.len_utf8()..].trim_start_matches(is_mark),
        };
        let token = &text[..text.len() - rest.len()];
        text = rest;
        Some(token)
    })
}

/// For each token of a line, whether it stands between quotes.
///
/// A `'` that nothing closes is an apostrophe. Any other quote runs to the end of the line.
pub fn quoted(tokens: &[&str]) -> Vec<bool> {
    let first = |token: &str| token.chars().next().map_or(' ', plain);
    let last_apostrophe = tokens.iter().rposition(|token| first(token) == '\'');
    let (mut open, mut escaped) = (None, false);
    let step = |(index, token): (usize, &&str)| {
        let c = first(token);
        match open {
            _ if escaped => {}
            Some(quote) if quote == c => open = None,
            None if matches!(c, '"' | '\'' | '`') && Some(index) != last_apostrophe => {
                open = Some(c)
            }
            _ => {}
        }
        escaped = c == '\\' && !escaped;
        open.is_some()
    };
    tokens.iter().enumerate().map(step).collect()
}

/// How many bytes two texts share at their start, in whole characters.
pub fn shared_prefix(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// The offset of the character that holds byte `at`, or the end of the text.
pub fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// One line: `indent`, `body` and `trail` make up `text`. A blank line is all `trail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub text: &'a str,
    pub indent: &'a str,
    pub body: &'a str,
    pub trail: &'a str,
    /// The line end, which is empty on a last line.
    pub end: &'a str,
}

impl<'a> Line<'a> {
    pub(super) fn parse(whole: &'a str, breaker: char) -> Self {
        let text = without_end(whole, breaker);
        let filled = text.trim_end_matches(is_blank);
        let spaces = filled.bytes().take_while(|&byte| byte == b' ').count();
        let body = filled[spaces..].trim_start_matches(is_blank);
        let indent = &filled[..filled.len() - body.len()];
        Self { text, indent, body, trail: &text[filled.len()..], end: &whole[text.len()..] }
    }

    pub fn is_blank(&self) -> bool {
        self.body.is_empty()
    }
}

pub(super) fn without_end(line: &str, breaker: char) -> &str {
    let ending = match line.as_bytes() {
        [.., b'\r', b'\n'] => 2,
        [.., last] => usize::from(char::from(*last) == breaker),
        [] => 0,
    };
    &line[..line.len() - ending]
}

/// The lines of a snippet. There is always a last one without an end, which may be empty.
pub fn split(text: &str, breaker: char) -> Vec<Line<'_>> {
    let open = (text.is_empty() || text.ends_with(breaker)).then_some("");
    text.split_inclusive(breaker).chain(open).map(|line| Line::parse(line, breaker)).collect()
}
