//! Lines, their parts, and the classes of character that the editor tells apart.

use std::ops::Range;

pub const BOM: &str = "\u{feff}";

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

/// Whether a character continues a word. Scripts written without spaces have no such runs.
pub fn is_word(c: char) -> bool {
    match c {
        '_' | '\u{300}'..='\u{36f}' => true,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => false,
        '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'.. => false,
        _ => c.is_alphanumeric(),
    }
}

/// Whether a cut at `at` goes through a word or a number.
pub fn splits_word(text: &str, at: usize) -> bool {
    let (mut before, mut after) = (text[..at].chars().rev(), text[at..].chars());
    let digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
    match (before.next(), after.next()) {
        (left, Some('.')) => digit(left) && digit(after.next()),
        (Some('.'), right) => digit(right) && digit(before.next()),
        (Some(left), Some(right)) => is_word(left) && is_word(right),
        _ => false,
    }
}

/// Splits text into words, runs of blanks and single other characters.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let rest = match first {
            _ if is_word(first) => text.trim_start_matches(is_word),
            _ if is_blank(first) => text.trim_start_matches(is_blank),
            _ => &text[first.len_utf8()..],
        };
        let token = &text[..text.len() - rest.len()];
        text = rest;
        Some(token)
    })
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
    fn parse(whole: &'a str, breaker: char) -> Self {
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

fn without_end(line: &str, breaker: char) -> &str {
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

/// A file's text, indexed by line. Lines count from zero, and the first starts after a BOM.
pub struct Lines<'a> {
    pub text: &'a str,
    /// What ends a line: LF, or CR in a file that has only those.
    pub breaker: char,
    starts: Vec<u32>,
}

impl<'a> Lines<'a> {
    /// The text must be shorter than 4 GiB, which the limit on files ensures.
    pub fn new(text: &'a str) -> Self {
        let has = |byte| memchr::memchr(byte, text.as_bytes()).is_some();
        let breaker = if !has(b'\n') && has(b'\r') { b'\r' } else { b'\n' };
        let first = if text.starts_with(BOM) { BOM.len() } else { 0 };
        let later = memchr::memchr_iter(breaker, text.as_bytes()).map(|at| at + 1);
        let starts = std::iter::once(first).chain(later).filter(|&at| at < text.len());
        Self { text, breaker: breaker.into(), starts: starts.map(|at| at as u32).collect() }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// Where a line starts. Lines past the last start at the end of the text.
    pub fn start(&self, line: usize) -> usize {
        self.starts.get(line).map_or(self.text.len(), |&at| at as usize)
    }

    /// A line. Those past the last are empty.
    pub fn get(&self, line: usize) -> Line<'a> {
        Line::parse(self.whole(line), self.breaker)
    }

    pub fn iter(&self) -> impl Iterator<Item = Line<'a>> {
        (0..self.count()).map(|line| self.get(line))
    }

    pub fn has_trailing_blanks(&self) -> bool {
        (0..self.count())
            .any(|line| without_end(self.whole(line), self.breaker).ends_with(is_blank))
    }

    fn whole(&self, line: usize) -> &'a str {
        &self.text[self.start(line)..self.start(line + 1)]
    }

    /// The line that holds an offset.
    pub fn line_of(&self, at: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= at).saturating_sub(1)
    }

    /// The lines that a span touches.
    pub fn covering(&self, span: &Range<usize>) -> Range<usize> {
        self.line_of(span.start)..self.line_of(span.end.saturating_sub(1).max(span.start)) + 1
    }

    /// Some lines and up to `context` more on each side.
    pub fn around(&self, lines: &Range<usize>, context: usize) -> Range<usize> {
        lines.start.saturating_sub(context)..lines.end.saturating_add(context).min(self.count())
    }

    /// The line end that new lines get beside this one.
    pub fn end_near(&self, line: usize) -> Option<&'a str> {
        [line, line.saturating_sub(1)].map(|n| self.get(n).end).into_iter().find(|e| !e.is_empty())
    }
}
