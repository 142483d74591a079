//! Showing parts of a file: numbered lines and diffs, both of bounded size.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use memchr::memmem;
use similar::DiffTag;

use super::anchor::Anchor;
use super::compare;
use super::index::Lines;
use super::lines::{CUT, Line, boundary, shared_prefix, split};

/// Longer lines are shown in part.
pub const MAX_LINE_BYTES: usize = 2000;
const EXCERPT_BYTES: usize = 600;
const DIFF_CONTEXT: usize = 2;
const MAX_DIFF_LINES: usize = 40;
const MAX_DIFF_BYTES: usize = 4000;
const HIDDEN: &str = "[REDACTED PRIVATE KEY]";

/// Shows the lines of one file.
pub struct Excerpts<'a> {
    lines: &'a Lines<'a>,
    hidden: Vec<Range<usize>>,
}

impl<'a> Excerpts<'a> {
    /// With `hide_keys`, the lines of private keys are withheld. Hermes's redaction knows a key
    /// only by its first and last lines together, and an excerpt may have neither.
    pub fn new(lines: &'a Lines<'a>, hide_keys: bool) -> Self {
        Self { lines, hidden: if hide_keys { private_keys(lines) } else { Vec::new() } }
    }

    /// Whether a line of the file is withheld.
    pub fn hides(&self, line: usize) -> bool {
        let next = self.hidden.partition_point(|key| key.end <= line);
        self.hidden.get(next).is_some_and(|key| key.contains(&line))
    }

    fn show<'b>(&self, line: usize, text: &'b str, focus: usize) -> Cow<'b, str> {
        if self.hides(line) { Cow::Borrowed(HIDDEN) } else { clip(text, focus) }
    }

    /// A line with its number. Of a long one, the part around the offset `focus` is shown.
    pub fn numbered(&self, line: usize, focus: usize) -> String {
        let (text, start) = (self.lines.get(line).text, self.lines.start(line));
        let column = focus.checked_sub(start).filter(|&column| column < text.len()).unwrap_or(0);
        format!("{}\t{}", line + 1, self.show(line, text, column))
    }

    /// Numbered lines, as many as fit in `budget` bytes.
    pub fn block(&self, lines: Range<usize>, focus: usize, budget: usize) -> String {
        let mut out = String::new();
        for line in lines.clone() {
            if out.len() > budget {
                return format!("{out}{CUT} {} more lines", lines.end - line);
            }
            out += &self.numbered(line, focus);
            out.push('\n');
        }
        out.pop();
        out
    }

    /// An edit as a unified diff, without the file header.
    pub fn diff(&self, anchor: &Anchor) -> String {
        let (file, span) = (self.lines, &anchor.span);
        let shown = file.around(&file.covering(span), DIFF_CONTEXT + 1);
        let (start, end) = (file.start(shown.start).min(span.start), file.start(shown.end));
        let after =
            [&file.text[start..span.start], &anchor.text, &file.text[span.end..end]].concat();
        let [old, new] = [&file.text[start..end], &after].map(|text| {
            let whole = |line: &Line| !(line.text.is_empty() && line.end.is_empty());
            split(text, file.breaker)
                .into_iter()
                .filter(whole)
                .map(|l| (l.text, l.end))
                .collect::<Vec<_>>()
        });

        let mut rows = Vec::new();
        for hunk in similar::group_diff_ops(compare::operations(&old, &new), DIFF_CONTEXT) {
            let (from, to) = (hunk[0].old_range().start, hunk[0].new_range().start);
            let removed: usize = hunk.iter().map(|op| op.old_range().len()).sum();
            let added: usize = hunk.iter().map(|op| op.new_range().len()).sum();
            let (from, to) = (shown.start + from + 1, shown.start + to + 1);
            rows.push(format!("@@ -{from},{removed} +{to},{added} @@"));
            for (tag, from, to) in hunk.iter().map(|op| op.as_tag_tuple()) {
                let line = shown.start + from.start;
                let focus = match tag {
                    DiffTag::Replace => shared_prefix(old[from.start].0, new[to.start].0),
                    _ => 0,
                };
                let sign = if tag == DiffTag::Equal { ' ' } else { '-' };
                for (offset, (text, _)) in old[from.clone()].iter().enumerate() {
                    rows.push(format!("{sign}{}", self.show(line + offset, text, focus)));
                }
                for (offset, (text, _)) in new[to].iter().enumerate().filter(|_| sign == '-') {
                    let beside = line + offset.min(from.len().saturating_sub(1));
                    rows.push(format!("+{}", self.show(beside, text, focus)));
                }
            }
        }
        let mut out = String::new();
        for (index, row) in rows.iter().enumerate() {
            if index == MAX_DIFF_LINES || out.len() > MAX_DIFF_BYTES {
                let _ = writeln!(out, "{CUT} {} more lines", rows.len() - index);
                break;
            }
            let _ = writeln!(out, "{row}");
        }
        out
    }
}

/// A line, or the part of a long one around `focus`.
fn clip(line: &str, focus: usize) -> Cow<'_, str> {
    if line.len() <= MAX_LINE_BYTES {
        return Cow::Borrowed(line);
    }
    // Cuts move out to the edge of a token, because redaction cannot recognise half a secret.
    let is_edge = |c: char| !c.is_ascii_alphanumeric() && !"-_.+/=:@".contains(c);
    let start = boundary(line, focus.min(line.len()).saturating_sub(EXCERPT_BYTES / 3));
    let reach = boundary(line, start.saturating_sub(EXCERPT_BYTES));
    let end = boundary(line, start + EXCERPT_BYTES);
    let start = line[reach..start]
        .rfind(is_edge)
        .map_or(if reach == 0 { 0 } else { start }, |at| reach + at);
    let end = end + line[end..boundary(line, end + EXCERPT_BYTES)].find(is_edge).unwrap_or(0);
    let mark = |cut: bool| if cut { CUT } else { "" };
    Cow::Owned([mark(start > 0), &line[start..end], mark(end < line.len())].concat())
}

/// The lines of each PEM private key that has more than one.
fn private_keys(lines: &Lines) -> Vec<Range<usize>> {
    let (mut keys, mut begin) = (Vec::new(), None);
    for at in memmem::find_iter(lines.text.as_bytes(), "PRIVATE KEY-----") {
        let line = lines.line_of(at);
        let label = &lines.text[boundary(lines.text, at.saturating_sub(32))..at];
        match label.rsplit_once("-----").map(|(_, label)| label) {
            Some(label) if label.starts_with("BEGIN") => begin = begin.or(Some(line)),
            Some(label) if label.starts_with("END") => {
                let is_long = lines.get(line).text.len() > MAX_LINE_BYTES;
                keys.extend(
                    begin
                        .take()
                        .filter(|&first| first < line || is_long)
                        .map(|first| first..line + 1),
                );
            }
            _ => {}
        }
    }
    keys
}
