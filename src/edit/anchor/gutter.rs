//! Line numbers pasted along with the text.

use super::Tolerance;
use super::reading::{Pin, Reading};
use crate::edit::lines::{CUT, Line, split};

/// What follows the number in Hermes's `read_file`, `cat -n`, Claude Code and `grep -n`.
const SEPARATORS: [&str; 5] = ["|", "\t", "→", " |", ":"];

/// Reads `find` as numbered lines, if every line has a number and they count up by one.
pub fn strip(find: &str, replace: &str) -> Option<Reading> {
    let lines = split(find, '\n');
    let (separator, first) = numbering(find)?;
    let mut bare = String::new();
    for (index, line) in filled(&lines).iter().enumerate() {
        let (_, text) = parse(line.text, separator).filter(|(n, _)| *n == first + index)?;
        bare.extend([text, line.end]);
    }
    let mut replace = Gutter { separator, first, find: &bare }.strip(replace);

    // An excerpt of a long line has a mark at each end where it was cut.
    let (mut from_line_start, mut to_line_end) = (true, true);
    if filled(&lines).len() == 1 {
        if let Some(rest) = bare.strip_prefix(CUT) {
            (bare, from_line_start) = (rest.to_owned(), false);
            replace = replace.map(|text| text.strip_prefix(CUT).unwrap_or(&text).to_owned());
        }
        if let Some(rest) = bare.strip_suffix(CUT) {
            (bare, to_line_end) = (rest.to_owned(), false);
            replace = replace.map(|text| text.strip_suffix(CUT).unwrap_or(&text).to_owned());
        }
    }
    // `1: "one"` is also ordinary code, so a colon is believed only where its number is true.
    let strict = separator == ":" || !(from_line_start && to_line_end);
    Some(Reading {
        find: bare,
        replace,
        tolerances: vec![Tolerance::LineNumbers],
        pin: Some(Pin { line: first.checked_sub(1)?, strict }),
        from_line_start,
        to_line_end,
    })
}

/// Reads `find` as lines that were numbered twice, such as `2|2|text`.
pub fn strip_twice(find: &str, replace: &str) -> Option<Reading> {
    let once = strip(find, "").filter(|once| once.from_line_start && once.to_line_end)?;
    let ((left, outer), (right, inner)) = (numbering(find)?, numbering(&once.find)?);
    let (mut numbered_once, mut is_clear) = (String::new(), true);
    for line in split(replace, '\n') {
        let mut text = line.text;
        if let Some((first, rest)) = parse(text, left) {
            match parse(rest, right) {
                Some((second, _)) if first + inner == second + outer => text = rest,
                // A single number goes with the inner numbering, if it looks like that.
                None if left == right => {}
                _ => is_clear = false,
            }
        }
        numbered_once.extend([text, line.end]);
    }
    let mut reading = strip(&once.find, &numbered_once)?;
    reading.replace = reading.replace.filter(|_| is_clear);
    // A second number that differs from the first may be data, so it has to be true.
    reading.pin = reading.pin.map(|pin| Pin { strict: pin.strict || outer != inner, ..pin });
    Some(reading)
}

/// The separator and the number with which a text starts.
fn numbering(text: &str) -> Option<(&'static str, usize)> {
    let line = text.lines().next()?;
    SEPARATORS.iter().filter(|&s| line.contains(s)).find_map(|&s| Some((s, parse(line, s)?.0)))
}

/// The lines without the empty one that follows a final line end.
fn filled<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    match lines {
        [before @ .., last] if last.text.is_empty() => before,
        _ => lines,
    }
}

/// A line's number and the text after it.
fn parse<'a>(line: &'a str, separator: &str) -> Option<(usize, &'a str)> {
    let line = line.trim_start_matches(' ');
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u32 = line[..line.len() - rest.len()].parse().ok()?;
    // The tab of an empty line is a trailing blank, and those get lost.
    let trimmed = (separator == "\t" && rest.is_empty()).then_some("");
    Some((number as usize, rest.strip_prefix(separator).or(trimmed)?))
}

/// The numbering that `find` had.
struct Gutter<'a> {
    separator: &'a str,
    first: usize,
    /// `find` without it.
    find: &'a str,
}

impl Gutter<'_> {
    /// Takes the same numbering off `replace`. None if numbers and content cannot be told apart.
    fn strip(&self, replace: &str) -> Option<String> {
        let (found, lines) = (split(self.find, '\n'), split(replace, '\n'));
        let near = self.first.saturating_sub(lines.len())..=self.first + found.len() + lines.len();
        let numbered =
            |text: &str| text.contains(self.separator) && parse(text, self.separator).is_some();
        let ours = |text| parse(text, self.separator).filter(|(number, _)| near.contains(number));
        let content_is_numbered = found.iter().any(|line| numbered(line.text));

        if !lines.iter().any(|line| numbered(line.text) && ours(line.text).is_some()) {
            let renumbered = !replace.is_empty() && filled(&lines).iter().all(|l| numbered(l.text));
            return (content_is_numbered || !renumbered).then(|| replace.to_owned());
        }
        // A lone line whose number changes has a column of data there, not a gutter.
        if let [only] = filled(&lines)
            && filled(&found).len() == 1
            && ours(only.text).is_some_and(|(number, _)| number != self.first)
        {
            return None;
        }
        let tabbed = found.iter().any(|line| line.indent.contains('\t'));
        let mut bare = String::new();
        for line in filled(&lines) {
            let text = match ours(line.text) {
                Some((_, text)) => text,
                None if content_is_numbered || self.has_remnant(line.text, tabbed) => return None,
                None => line.text,
            };
            bare.extend([text, line.end]);
        }
        (!content_is_numbered || bare.lines().any(numbered)).then_some(bare)
    }

    /// Whether a line starts with something like a gutter, such as `+|` or `12a|`.
    fn has_remnant(&self, line: &str, tabbed: bool) -> bool {
        line.split_once(self.separator).is_some_and(|(head, _)| {
            let label = head.trim_matches(' ');
            let indents = head.is_empty() && tabbed && self.separator == "\t";
            !indents
                && (label.len() <= 8
                    && !label.starts_with(char::is_alphabetic)
                    && !label.contains(' '))
        })
    }
}
