//! A file with some differences folded away, and a linear search in it.
//!
//! A view has the file's lines in order, each ended by one LF, so a place in it maps back by
//! line and column.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::edit::index::Lines;
use crate::edit::lines::{Line, is_blank, plain, spelling, tokens};

/// What a view ignores. Each level also ignores what the earlier ones do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    LineEnds,
    TrailingBlanks,
    Indentation,
    /// The shape of quotes and of the gaps between words.
    Shapes,
    /// Whether accents are composed, and whether dashes and ellipses are typed in ASCII.
    Spelling,
}

impl Level {
    pub const ALL: [Self; 5] =
        [Self::LineEnds, Self::TrailingBlanks, Self::Indentation, Self::Shapes, Self::Spelling];

    fn fold_line(self, line: &Line, out: &mut String) {
        match self {
            Self::LineEnds => out.push_str(line.text),
            Self::TrailingBlanks => out.push_str(&line.text[..line.text.len() - line.trail.len()]),
            Self::Indentation => out.push_str(line.body),
            Self::Shapes if has_plain_shapes(line.body) => out.push_str(line.body),
            Self::Shapes => out.extend(shapes(line.body).map(|(_, c)| c)),
            Self::Spelling if line.body.is_ascii() => Self::Shapes.fold_line(line, out),
            Self::Spelling => out.extend(tokens(line.body).map(spelling)),
        }
    }

    /// The view of a file. None if it is plain that this level has nothing more to fold.
    pub fn fold_file(self, lines: &Lines) -> Option<String> {
        let text = &lines.text[lines.start(0)..];
        if self == Self::LineEnds && memchr::memchr(b'\r', text.as_bytes()).is_none() {
            return (!text.is_empty() && !text.ends_with('\n')).then(|| [text, "\n"].concat());
        }
        if self == Self::TrailingBlanks && !lines.has_trailing_blanks() {
            return None;
        }
        if self == Self::Spelling && text.is_ascii() {
            return None;
        }
        let mut out = String::with_capacity(lines.text.len() + 1);
        for line in lines.iter() {
            self.fold_line(&line, &mut out);
            out.push('\n');
        }
        Some(out)
    }

    /// What a snippet looks like in a view.
    pub fn fold(self, lines: &[Line]) -> String {
        let mut out = String::new();
        for line in lines {
            self.fold_line(line, &mut out);
            out.push('\n');
        }
        out.pop();
        out
    }

    /// The column of `line` that a column of its folded form came from.
    pub fn column(self, line: &Line, folded: usize) -> usize {
        match self {
            Self::LineEnds | Self::TrailingBlanks => folded,
            Self::Indentation => line.indent.len() + folded,
            Self::Shapes => {
                let mut seen = 0;
                let reached = shapes(line.body).find(|(_, c)| {
                    seen += c.len_utf8();
                    seen > folded
                });
                line.indent.len() + reached.map_or(line.body.len(), |(at, _)| at)
            }
            Self::Spelling => {
                let (mut column, mut left) = (line.indent.len(), folded);
                for token in tokens(line.body) {
                    let spelled = spelling(token);
                    let Some(rest) = left.checked_sub(spelled.len()) else {
                        // A token that was respelled has no columns inside it.
                        return column + if spelled == token { left } else { 0 };
                    };
                    (column, left) = (column + token.len(), rest);
                }
                column
            }
        }
    }
}

/// Whether [`shapes`] would certainly leave a text as it is. Most lines are like that.
fn has_plain_shapes(text: &str) -> bool {
    // Without early exits, these loops are vectorised.
    let bytes = text.as_bytes();
    let odd = bytes.iter().fold(false, |odd, byte| odd | !(b' '..=b'~').contains(byte));
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    !pairs.fold(odd, |odd, (&a, &b)| odd | ((a == b' ') & (b == b' ')))
}

/// The characters of `text` and their offsets, with plain quotes and one space for each gap.
fn shapes(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut in_gap = false;
    text.char_indices().filter_map(move |(at, c)| {
        match (std::mem::replace(&mut in_gap, is_blank(c)), in_gap) {
            (true, true) => None,
            (false, true) => Some((at, ' ')),
            _ => Some((at, plain(c))),
        }
    })
}

/// The line and column of an offset in a view.
pub fn position(view: &str, at: usize) -> (usize, usize) {
    let before = &view.as_bytes()[..at];
    let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    (memchr::memchr_iter(b'\n', before).count(), at - start)
}

/// The part of a view that holds some lines, cut short at its end.
pub fn stretch(view: &str, lines: Range<usize>) -> Range<usize> {
    let skip = |from: usize, count: usize| match count.checked_sub(1) {
        None => from,
        Some(nth) => memchr::memchr_iter(b'\n', &view.as_bytes()[from..])
            .nth(nth)
            .map_or(view.len(), |end| from + end + 1),
    };
    let start = skip(0, lines.start);
    start..skip(start, lines.len())
}

/// Every offset at which a non-empty `needle` starts, overlaps included, in linear time.
pub fn occurrences<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let (text, needle) = (text.as_bytes(), needle.as_bytes());
    let finder = Finder::new(needle);
    let mut step = None;
    std::iter::successors(finder.find(text), move |&last| {
        // Within a run of overlapping matches only the bytes of one more period are compared.
        let step = *step.get_or_insert_with(|| period(needle));
        if text[last + needle.len()..].starts_with(&needle[needle.len() - step..]) {
            return Some(last + step);
        }
        finder.find(&text[last + 1..]).map(|at| last + 1 + at)
    })
}

/// The smallest shift that makes `needle` agree with itself.
fn period(needle: &[u8]) -> usize {
    let mut borders = vec![0u32; needle.len()];
    let mut border = 0;
    for at in 1..needle.len() {
        while border > 0 && needle[at] != needle[border] {
            border = borders[border - 1] as usize;
        }
        border += usize::from(needle[at] == needle[border]);
        borders[at] = border as u32;
    }
    needle.len() - border
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #![proptest_config(crate::testing::seeded::cases(500))]

        #[test]
        fn occurrences_agree_with_a_naive_search(text in "[ab]{0,40}", needle in "[ab]{1,6}") {
            let naive: Vec<_> = (0..text.len()).filter(|&at| text[at..].starts_with(&needle)).collect();
            assert_eq!(super::occurrences(&text, &needle).collect::<Vec<_>>(), naive);
        }
    }
}
