//! An insertion that is sent a second time.
//!
//! Its `find` is still in the file, as a part of what the first try wrote.

use std::ops::Range;

use super::indent::width;
use super::view::{self, Level};
use super::{Anchor, MAX_PLACES};
use crate::edit::index::Lines;
use crate::edit::lines::{BOM, Line, split, splits_word};

/// The lines around the anchor that already read as its new text, at any margin.
pub fn applied_at(lines: &Lines, anchor: &Anchor) -> Option<Range<usize>> {
    let span = &anchor.span;
    let [old, new] = [&lines.text[span.clone()], &anchor.text].map(|text| {
        split(text.strip_prefix(BOM).filter(|_| span.start == 0).unwrap_or(text), lines.breaker)
    });
    let [kept, needle] = [&old, &new].map(|text| Level::Indentation.fold(text));
    if kept.is_empty() || needle.len() <= kept.len() || !needle.contains(&kept) {
        return None;
    }

    let covered = lines.covering(span);
    let window = lines.around(&covered, new.len());
    let near =
        split(&lines.text[lines.start(window.start)..lines.start(window.end)], lines.breaker);
    let mut view = Level::Indentation.fold(&near);
    if covered.end < lines.count() && !view.ends_with('\n') {
        view.push('\n');
    }
    let (top, row) = (lines.get(covered.start), covered.start - window.start);
    let column = span.start.saturating_sub(lines.start(covered.start));
    let in_body = (column + old[0].indent.len()).saturating_sub(top.indent.len());
    let start = view::stretch(&view, row..row).start + in_body.min(top.body.len());
    let end = start + kept.len();

    // What only starts or ends as the new text does, such as a longer name, is other text.
    let has_own_edges = |at: usize| {
        let stop = at + needle.len();
        let adds_lines = |part: Range<usize>| view.as_bytes()[part].contains(&b'\n');
        let starts_line = old[0].is_blank() || at == 0 || view[..at].ends_with('\n');
        let ends_phrase = kept.ends_with('\n')
            || view[stop..].chars().next().is_none_or(|c| c.is_whitespace() || ")]},;".contains(c));
        !splits_word(&view, at)
            && !splits_word(&view, stop)
            && (starts_line || !adds_lines(at..start))
            && (ends_phrase || !adds_lines(end..stop))
    };
    // The first new line goes where the match starts, behind the blanks that stand there.
    let first_depth = (column <= top.indent.len())
        .then(|| width(&[&top.indent[..column], new[0].indent].concat()));
    let nests_alike = |there: &[Line]| {
        let depths =
            [first_depth].into_iter().chain(new[1..].iter().map(|l| Some(width(l.indent))));
        let pairs = depths.zip(&new).zip(there).filter(|((_, line), _)| !line.is_blank());
        let mut shifts =
            pairs.filter_map(|((depth, _), line)| Some(width(line.indent).wrapping_sub(depth?)));
        shifts.next().is_none_or(|first| shifts.all(|shift| shift == first))
    };
    let row = view::occurrences(&view, &needle)
        .filter(|&at| at <= start && end <= at + needle.len())
        .take(MAX_PLACES)
        .filter(|&at| has_own_edges(at))
        .map(|at| view::position(&view, at).0)
        .find(|&row| nests_alike(&near[row..]))?;
    let count = new.len() - usize::from(needle.ends_with('\n'));
    Some(lines.around(&(window.start + row..window.start + row + count), 0))
}
