//! Carries the change from `find` to `replace` over to the text that the file really has.
//!
//! What the request leaves alone is copied from the file. Only what it changes comes from
//! `replace`, in the file's indentation and line ends.

use std::collections::HashMap;
use std::ops::Range;

use similar::DiffTag;

use super::indent::Indenter;
use super::wording::Wording;
use crate::edit::compare;
use crate::edit::lines::{Line, is_blank, tokens};

/// How many old lines are looked at for the one that a changed line came from.
const LOOKAHEAD: usize = 8;

/// The three versions of the text. `find` and `found` have the same lines and tokens.
pub struct Merge<'a> {
    pub find: &'a [Line<'a>],
    pub found: &'a [Line<'a>],
    pub replace: &'a [Line<'a>],
    pub indenter: &'a Indenter<'a>,
    /// Whether the first line's leading blanks are its whole indentation.
    pub from_line_start: bool,
    /// The line end to use where `found` has none.
    pub line_end: &'a str,
}

impl Merge<'_> {
    /// The text to write. None if a line's indentation cannot be known.
    pub fn run(&self) -> Option<String> {
        let bodies: HashMap<_, _> = self
            .find
            .iter()
            .zip(self.found)
            .map(|(given, actual)| (given.body, actual.body))
            .collect();
        let wording = Wording::learn(self.find, self.found);
        let mut out = String::new();
        for (index, (line, (near, same))) in self.replace.iter().zip(self.origins()).enumerate() {
            let origin = same.then(|| (&self.find[near], &self.found[near]));
            if !line.is_blank() {
                out += &self.indent(index, same.then_some(near))?;
                match (origin, bodies.get(line.body)) {
                    (Some((given, actual)), _) if given.body == line.body => out += actual.body,
                    (_, Some(moved)) => out += moved,
                    (Some((given, actual)), _) if given.body != actual.body => {
                        wording.write_changed(given.body, actual.body, line.body, &mut out);
                    }
                    _ => wording.write_new(line.body, &mut out),
                }
            }
            // Blanks at the very end run on into the text after the span.
            let runs_on = line.end.is_empty() && near + 1 < self.find.len() && line.is_blank();
            out += match origin {
                Some((given, actual)) if given.trail == line.trail && !runs_on => actual.trail,
                _ => line.trail,
            };
            if !line.end.is_empty() {
                out += Some(self.found[near].end)
                    .filter(|end| !end.is_empty())
                    .unwrap_or(self.line_end);
            }
        }
        Some(out)
    }

    fn indent(&self, index: usize, origin: Option<usize>) -> Option<String> {
        let indent = self.replace[index].indent;
        if index == 0 && !self.from_line_start {
            return Some(indent.to_owned());
        }
        let in_place = |&old: &usize| old == index || !matches!(self.indenter, Indenter::Flattened);
        match origin.filter(in_place).filter(|&old| old > 0 || self.from_line_start) {
            Some(old) if self.find[old].indent == indent => Some(self.found[old].indent.to_owned()),
            _ => self.indenter.apply(indent),
        }
    }

    /// Pairs the lines that read alike. Among equals, such as closing braces, indentation decides.
    fn alignment(&self) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
        let [by_body, by_indent] = [false, true].map(|with_indent| {
            let [find, replace] = [self.find, self.replace].map(|lines| {
                // A last line is compared with last lines first: an empty one is no blank line.
                Vec::from_iter(lines.iter().map(|l| {
                    let indent = if with_indent && !l.is_blank() { l.indent } else { "" };
                    (indent, l.body, l.is_blank() && l.end.is_empty())
                }))
            });
            let steps = compare::steps(&find, &replace);
            let equal = steps.iter().filter(|(tag, ..)| *tag == DiffTag::Equal);
            (equal.map(|(_, old, _)| old.len()).sum::<usize>(), steps)
        });
        if by_indent.0 >= by_body.0 { by_indent.1 } else { by_body.1 }
    }

    /// For each line of `replace`, the nearest line of `find` and whether it came from that one.
    fn origins(&self) -> Vec<(usize, bool)> {
        let last = self.find.len() - 1;
        let mut origins = Vec::with_capacity(self.replace.len());
        for (tag, old, new) in self.alignment() {
            let mut next = old.start;
            let lines = &self.replace[new];
            for (offset, line) in lines.iter().enumerate() {
                // A line that was put in must not take the old one from the line that it became.
                let is_best_heir = |&(score, n): &(usize, usize)| {
                    let mut later = lines[offset + 1..].iter().take(LOOKAHEAD);
                    later.all(|other| likeness(self.find[n].body, other.body) <= Some(score))
                };
                let likeliest = || {
                    let open = next..old.end.min(next + LOOKAHEAD);
                    let scored =
                        open.filter_map(|n| Some((likeness(self.find[n].body, line.body)?, n)));
                    scored
                        .rev()
                        .filter(is_best_heir)
                        .max_by_key(|&(score, _)| score)
                        .map(|(_, n)| n)
                };
                let origin = if tag == DiffTag::Equal { Some(next) } else { likeliest() };
                let near = (old.start + offset).min(old.end.saturating_sub(1)).min(last);
                origins.push((origin.unwrap_or(near), origin.is_some()));
                next = origin.map_or(next, |n| n + 1);
            }
        }
        origins
    }
}

/// How alike two lines are, in thousandths. None if one is no edit of the other.
fn likeness(old: &str, new: &str) -> Option<usize> {
    let words = |text| tokens(text).filter(|t| !t.starts_with(is_blank)).collect::<Vec<_>>();
    let (old, new) = (words(old), words(new));
    let mut unused: HashMap<&str, isize> = HashMap::new();
    old.iter().for_each(|word| *unused.entry(word).or_default() += 1);
    let mut take = |word: &&&str| {
        unused.get_mut(**word).is_some_and(|count| {
            *count -= 1;
            *count >= 0
        })
    };
    let shared = new.iter().filter(&mut take).count();
    let score = (2000 * shared).checked_div(old.len() + new.len())?;
    let same_edge = old.first() == new.first() || old.last() == new.last();
    let quarters = if same_edge { 2 } else { 3 };
    (shared > 0 && 4 * shared >= quarters * old.len().min(new.len())).then_some(score)
}
