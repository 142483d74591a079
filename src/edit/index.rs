//! A file's text, indexed by line.

use std::ops::Range;

use super::lines::{BOM, Line, is_blank, without_end};

/// Line ends are counted for each block of this size, which is many times faster than noting
/// where each one is. A lookup then reads a part of one block.
const BLOCK_BYTES: usize = 512;

/// Lines count from zero, and the first starts after a BOM.
pub struct Lines<'a> {
    pub text: &'a str,
    /// What ends a line: LF, or CR in a file that has only those.
    pub breaker: char,
    /// The line ends before each block, and last those of the whole text.
    ends_before: Vec<u32>,
}

impl<'a> Lines<'a> {
    /// The text must be shorter than 4 GiB, which the limit on files ensures.
    pub fn new(text: &'a str) -> Self {
        let has = |byte| memchr::memchr(byte, text.as_bytes()).is_some();
        let breaker = if !has(b'\n') && has(b'\r') { b'\r' } else { b'\n' };
        let mut ends = 0;
        let totals = text.as_bytes().chunks(BLOCK_BYTES).map(|block| {
            ends += memchr::memchr_iter(breaker, block).count() as u32;
            ends
        });
        let ends_before = std::iter::once(0).chain(totals).collect();
        Self { text, breaker: breaker.into(), ends_before }
    }

    pub fn count(&self) -> usize {
        let is_open = self.start(0) < self.text.len() && !self.text.ends_with(self.breaker);
        self.ends() + usize::from(is_open)
    }

    fn ends(&self) -> usize {
        self.ends_before.last().map_or(0, |&ends| ends as usize)
    }

    fn ends_in(&self, bytes: Range<usize>) -> memchr::Memchr<'a> {
        memchr::memchr_iter(self.breaker as u8, &self.text.as_bytes()[bytes])
    }

    /// Where a line starts. Lines past the last start at the end of the text.
    pub fn start(&self, line: usize) -> usize {
        if line == 0 {
            return if self.text.starts_with(BOM) { BOM.len() } else { 0 };
        }
        let block = self.ends_before.partition_point(|&ends| (ends as usize) < line) - 1;
        let from = (block * BLOCK_BYTES).min(self.text.len());
        let passed = line - 1 - self.ends_before[block] as usize;
        let end = self.ends_in(from..self.text.len()).nth(passed);
        end.map_or(self.text.len(), |end| from + end + 1)
    }

    /// A line. Those past the last are empty.
    pub fn get(&self, line: usize) -> Line<'a> {
        Line::parse(&self.text[self.start(line)..self.start(line + 1)], self.breaker)
    }

    pub fn iter(&self) -> impl Iterator<Item = Line<'a>> {
        self.with_ends().map(|line| Line::parse(line, self.breaker))
    }

    pub fn has_trailing_blanks(&self) -> bool {
        self.with_ends().any(|line| without_end(line, self.breaker).ends_with(is_blank))
    }

    fn with_ends(&self) -> impl Iterator<Item = &'a str> {
        let (text, mut start) = (self.text, self.start(0));
        let ends = self.ends_in(0..text.len()).map(|end| end + 1).chain([text.len()]);
        ends.map(move |end| &text[std::mem::replace(&mut start, end)..end])
            .filter(|line| !line.is_empty())
    }

    /// The line that holds an offset.
    pub fn line_of(&self, at: usize) -> usize {
        let at = at.min(self.text.len());
        let block = at / BLOCK_BYTES;
        let line = self.ends_before[block] as usize + self.ends_in(block * BLOCK_BYTES..at).count();
        line.min(self.count().saturating_sub(1))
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

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded::cases(100))]

        #[test]
        fn the_index_agrees_with_splitting(text in "\u{feff}?(a{0,3}|é{200,600}|\n|\r|\n{500,520}){0,8}") {
            let lines = Lines::new(&text);
            let body = text.strip_prefix(BOM).unwrap_or(&text);
            let (mut at, expected) = (text.len() - body.len(), body.split_inclusive(lines.breaker));
            assert_eq!(lines.count(), expected.clone().count());
            assert!(lines.iter().eq(expected.clone().map(|line| Line::parse(line, lines.breaker))));
            for (number, line) in expected.enumerate() {
                assert_eq!(lines.start(number), at);
                assert_eq!([at, at + line.len() - 1].map(|at| lines.line_of(at)), [number; 2]);
                at += line.len();
            }
            assert_eq!([0, 9].map(|more| lines.start(lines.count() + more)), [text.len(); 2]);
            assert_eq!(lines.line_of(text.len()), lines.count().saturating_sub(1));
        }
    }
}
