//! The places most like a `find` that is not there. They are shown, and never written to.

use std::cmp::Reverse;
use std::ops::Range;

use similar::DiffTag;

use super::Document;
use super::reading::Reading;
use super::view::{self, Level};
use crate::edit::compare;
use crate::edit::lines::{Line, boundary, is_blank, shared_prefix, split};

const MAX_RESEMBLANCES: usize = 3;
/// How many of the best windows are kept; neighbours among them are then dropped.
const SHORTLIST: usize = 12;
/// How many lines a window may be away from the block that it found.
const SLACK: usize = 3;
const GRAM_BITS: u32 = 16;

/// Lines that resemble `find`.
pub struct Resemblance {
    pub lines: Range<usize>,
    /// The offset in the text at which the likeness starts, for lines too long to show whole.
    pub focus: usize,
    /// The share of `find` that is there, from 0 to 1.
    pub similarity: f64,
    pub difference: String,
}

/// The likeliest places, best first, in time linear in the file.
pub fn rank(file: &Document, find: &str) -> Vec<Resemblance> {
    let readings = Reading::all(find, "");
    let numbered = readings.iter().find(|reading| reading.pin.is_some_and(|pin| !pin.strict));
    let unbroken = readings.iter().find(|reading| reading.find.trim_end().contains('\n'));
    let find = numbered.or(unbroken).unwrap_or(&readings[0]).find.trim_end();
    let all = split(find, '\n');
    let skipped = all.iter().take_while(|line| line.is_blank()).count();
    let find = &all[skipped..];
    let (view, needle) = (file.view(Level::Shapes), Level::Shapes.fold(find));

    let mut found: Vec<Resemblance> = Vec::new();
    for (similarity, at) in best_windows(view.as_bytes(), needle.as_bytes()) {
        let at = boundary(view, at);
        let middle = view::position(view, boundary(view, at + needle.len().min(view.len()) / 2)).0;
        let (top, column) = view::position(view, at);
        let lines = align(file, find, if find.len() == 1 { middle } else { top });
        let column = Level::Shapes.column(&file.lines.get(top), column);
        let apart =
            |other: &Resemblance| other.lines.end <= lines.start || lines.end <= other.lines.start;
        let worthy =
            found.first().is_none_or(|best| similarity >= (best.similarity * 0.6).max(0.3));
        if worthy && found.iter().all(apart) && found.len() < MAX_RESEMBLANCES {
            let difference = describe(file, &lines, find, skipped);
            let focus = file.lines.start(top) + column;
            found.push(Resemblance { lines, focus, similarity, difference });
        }
    }
    found
}

/// The offsets of the windows that share most short byte sequences with `needle`, best first.
fn best_windows(text: &[u8], needle: &[u8]) -> Vec<(f64, usize)> {
    let size = (needle.len() / 4).clamp(1, 4);
    let mask = u32::MAX >> (32 - 8 * size);
    let grams = |bytes| grams(bytes, mask).skip(size - 1);
    // How many more of each gram the window needs to have all of the needle's.
    let mut wanted = vec![0i32; 1 << GRAM_BITS];
    grams(needle).for_each(|gram| wanted[gram] += 1);
    let Some(width) = needle.len().checked_sub(size).map(|rest| rest + 1) else {
        return Vec::new();
    };

    let mut best: Vec<(usize, usize)> = Vec::new();
    let (mut shared, mut floor, mut leaving) = (0, 0, grams(text));
    for (index, gram) in grams(text).enumerate() {
        shared += usize::from(wanted[gram] > 0);
        wanted[gram] -= 1;
        if index >= width
            && let Some(gram) = leaving.next()
        {
            wanted[gram] += 1;
            shared -= usize::from(wanted[gram] > 0);
        }
        if shared > floor {
            let start = (index + 1).saturating_sub(width);
            match best.last_mut() {
                Some(last) if start - last.1 <= width / 2 => {
                    *last = if shared > last.0 { (shared, start) } else { *last }
                }
                _ => best.push((shared, start)),
            }
            if best.len() > 2 * SHORTLIST {
                let mut scores: Vec<_> = best.iter().map(|&(shared, _)| Reverse(shared)).collect();
                scores.sort_unstable();
                floor = scores[SHORTLIST].0;
                let mut ties = 0..SHORTLIST / 2;
                best.retain(|&(shared, _)| {
                    shared > floor || (shared == floor && ties.next().is_some())
                });
            }
        }
    }
    best.sort_by_key(|&(shared, at)| (Reverse(shared), at));
    best.truncate(SHORTLIST);
    best.into_iter().map(|(shared, at)| (shared as f64 / width as f64, at)).collect()
}

/// A hash of the last few bytes at each offset.
fn grams(bytes: &[u8], mask: u32) -> impl Iterator<Item = usize> {
    bytes.iter().scan(0u32, move |recent, &byte| {
        *recent = (*recent << 8 | u32::from(byte)) & mask;
        Some((recent.wrapping_mul(0x9e37_79b1) >> (32 - GRAM_BITS)) as usize)
    })
}

fn folded<'a>(lines: impl Iterator<Item = Line<'a>>) -> Vec<String> {
    lines.map(|line| Level::Shapes.fold(&[line])).collect()
}

/// The lines near `top` that correspond to those of `find`.
fn align(file: &Document, find: &[Line], top: usize) -> Range<usize> {
    let rough = file.lines.around(&(top..top + find.len()), 0);
    if find.len() == 1 {
        return rough;
    }
    let near = file.lines.around(&rough, SLACK);
    let (given, actual) =
        (folded(find.iter().copied()), folded(near.clone().map(|n| file.lines.get(n))));
    let steps = compare::steps(&given, &actual);
    let telling = |old: &Range<usize>| given[old.clone()].iter().any(|line| line.len() > 3);
    let mut equal = steps.iter().filter(|(tag, old, _)| *tag == DiffTag::Equal && telling(old));
    let Some(first) = equal.next() else { return rough };
    let last = equal.next_back().unwrap_or(first);
    let start = (near.start + first.2.start).saturating_sub(first.1.start);
    file.lines.around(&(start..near.start + last.2.end + find.len() - last.1.end), 0)
}

/// Says where the lines first differ. It quotes no part of a line, which could be half a secret.
fn describe(file: &Document, lines: &Range<usize>, find: &[Line], skipped: usize) -> String {
    let found: Vec<_> = lines.clone().map(|n| file.lines.get(n)).collect();
    let (given, actual) = (folded(find.iter().copied()), folded(found.iter().copied()));
    let steps = compare::steps(&given, &actual);
    let changes: Vec<_> = steps.iter().filter(|(tag, ..)| *tag != DiffTag::Equal).collect();
    let Some((tag, old, new)) = changes.first() else {
        return "only the nesting, the blank lines around it or the gaps between words differ"
            .into();
    };
    let (line, of_find) = (lines.start + new.start + 1, skipped + old.start + 1);
    let first = match tag {
        DiffTag::Delete => format!("line {of_find} of find is not in the file"),
        DiffTag::Insert => format!("line {line} of the file is not in find"),
        _ => {
            let (given, actual) = (&find[old.start], &found[new.start]);
            let same = shared_prefix(given.body, actual.body);
            let column = actual.text[..actual.indent.len() + same].chars().count() + 1;
            let odd = actual.body[same..].chars().next().filter(|&c| !c.is_ascii() && !is_blank(c));
            let code = odd.map(|c| format!(", where the file has U+{:04X}", u32::from(c)));
            let code = code.unwrap_or_default();
            format!("line {line} differs from line {of_find} of find at column {column}{code}")
        }
    };
    match changes.iter().map(|(_, old, new)| old.len().max(new.len())).sum() {
        1usize => first,
        count => format!("{first}; {count} lines differ in all"),
    }
}
