//! How the indentation of a request relates to the file's.

use std::collections::{BTreeMap, HashMap};

use crate::edit::index::Lines;
use crate::edit::lines::{Line, plain};

/// How far from a match lines are looked at to learn the file's step.
const NEIGHBOURHOOD: usize = 200;
const USUAL_STEP: usize = 4;

/// A change of the unit of indentation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Same,
    SpacesToTabs(usize),
    TabsToSpaces(usize),
    Resize { from: usize, to: usize },
}

impl Unit {
    fn apply(self, indent: &str) -> String {
        let rest = indent.trim_start_matches(' ');
        let spaces = indent.len() - rest.len();
        // Spaces short of a whole step align something, and stay.
        let regroup = |from, to: &str| to.repeat(spaces / from) + &" ".repeat(spaces % from) + rest;
        match self {
            Self::Same => indent.to_owned(),
            Self::SpacesToTabs(width) => regroup(width, "\t"),
            Self::TabsToSpaces(width) => indent.replace('\t', &" ".repeat(width)),
            Self::Resize { from, to } => regroup(from, &" ".repeat(to)),
        }
    }
}

/// A change of unit, then of the margin.
#[derive(Debug)]
struct Rule {
    unit: Unit,
    remove: String,
    add: String,
}

impl Rule {
    fn fit(unit: Unit, levels: &BTreeMap<String, &str>) -> Option<Self> {
        let (given, actual) = levels.first_key_value()?;
        let given = unit.apply(given);
        let (remove, add) = match actual.strip_suffix(&given) {
            Some(add) => ("", add),
            None => (given.strip_suffix(actual)?, ""),
        };
        let rule = Self { unit, remove: remove.to_owned(), add: add.to_owned() };
        let holds =
            |(given, actual): (&String, &&str)| rule.apply(given).is_some_and(|i| i == *actual);
        levels.iter().all(holds).then_some(rule)
    }

    fn apply(&self, indent: &str) -> Option<String> {
        Some(self.add.clone() + self.unit.apply(indent).strip_prefix(&self.remove)?)
    }

    fn keeps_margin(&self) -> bool {
        self.remove.is_empty() && self.add.is_empty()
    }
}

/// Turns an indentation of the request into the file's.
#[derive(Debug)]
pub enum Indenter<'a> {
    /// `find` is indented as the file is.
    Verbatim,
    /// Each level of `find` is one level of the file. Other levels need the rule.
    Levels(Levels<'a>),
    /// `find` lost all its indentation, so nothing says where a new line belongs.
    Flattened,
}

#[derive(Debug)]
pub struct Levels<'a> {
    known: BTreeMap<String, &'a str>,
    rule: Option<Rule>,
}

impl<'a> Indenter<'a> {
    /// Learns from lines of `find` and their twins in the file, which start at line `at`.
    ///
    /// None if they nest differently: that is other code, and no slip in transit.
    pub fn learn(
        find: &[Line],
        found: &[Line<'a>],
        replace: &[Line],
        file: &Lines,
        at: usize,
    ) -> Option<Self> {
        let pairs = || find.iter().zip(found).filter(|(line, _)| !line.is_blank());
        if pairs().all(|(given, actual)| given.indent == actual.indent) {
            return Some(Self::Verbatim);
        }
        let mut known = BTreeMap::new();
        for (given, actual) in pairs() {
            if *known.entry(spaced(given.indent)).or_insert(actual.indent) != actual.indent {
                let flat = pairs().all(|(given, _)| given.indent.is_empty());
                return flat.then_some(Self::Flattened);
            }
        }
        let rule = choose_rule(&known, replace, file_step(file, at));
        let mut widths: Vec<_> = known.iter().map(|(a, b)| (width(a), width(b))).collect();
        widths.sort_unstable();
        let in_order = widths.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1);
        (rule.is_some() || in_order).then_some(Self::Levels(Levels { known, rule }))
    }

    /// The file's form of an indentation, if it can be known.
    pub fn apply(&self, indent: &str) -> Option<String> {
        match self {
            Self::Verbatim => Some(indent.to_owned()),
            Self::Levels(Levels { known, rule }) => match known.get(&spaced(indent)) {
                Some(&actual) => Some(actual.to_owned()),
                None => rule.as_ref()?.apply(&spaced(indent)),
            },
            Self::Flattened => None,
        }
    }

    /// Whether the request merely has tabs for spaces, or spaces for tabs.
    pub fn only_swaps_tabs(&self) -> bool {
        let Self::Levels(Levels { rule: Some(rule), .. }) = self else { return false };
        rule.keeps_margin() && matches!(rule.unit, Unit::SpacesToTabs(_) | Unit::TabsToSpaces(_))
    }

    /// Whether `replace` may already have the file's indentation, although `find` does not.
    ///
    /// It could as well be meant to move the block, and the two readings differ.
    pub fn may_be_applied(&self, find: &[Line], found: &[Line], replace: &[Line]) -> bool {
        let margin = |lines: &[Line]| indents(lines).min_by_key(|i| width(i)).map(str::to_owned);
        let (given, actual, new) = (margin(find), margin(found), margin(replace));
        new != given && new == actual && new.is_some_and(|new| self.apply(&new) != Some(new))
    }
}

fn indents<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = &'a str> {
    lines.iter().filter(|line| !line.is_blank()).map(|line| line.indent)
}

fn spaced(indent: &str) -> String {
    indent.chars().map(plain).collect()
}

pub fn width(indent: &str) -> usize {
    indent.chars().fold(0, |column, c| if c == '\t' { column / 8 * 8 + 8 } else { column + 1 })
}

/// The likeliest rule that explains every known level.
fn choose_rule(known: &BTreeMap<String, &str>, replace: &[Line], file_step: usize) -> Option<Rule> {
    let requested = || known.keys().map(String::as_str).chain(indents(replace));
    let step = requested().map(|i| i.len() - i.trim_start_matches(' ').len()).fold(0, gcd);
    let step = if (2..=8).contains(&step) { step } else { USUAL_STEP };
    let fit = |unit| Rule::fit(unit, known);
    let unmoved = |unit| fit(unit).filter(Rule::keeps_margin);
    let file_has_only = |c| known.values().all(|indent| indent.chars().all(|other| other == c));
    let resize = Unit::Resize { from: step, to: file_step };

    // One level cannot show a change of unit, but the lines that `replace` nests in it can.
    if known.len() == 1 && known.values().all(|indent| !indent.is_empty()) {
        let rule = match () {
            () if file_has_only('\t') => fit(Unit::SpacesToTabs(step)),
            () if file_has_only(' ') && known.contains_key("") => {
                fit(Unit::TabsToSpaces(file_step))
            }
            () if file_has_only(' ') && step < file_step => unmoved(resize),
            () => None,
        };
        if rule.is_some() {
            return rule;
        }
    }
    let widths = [file_step, USUAL_STEP, 2, 8];
    fit(Unit::Same)
        .or_else(|| [step, USUAL_STEP, 2, 8].into_iter().find_map(|w| fit(Unit::SpacesToTabs(w))))
        .or_else(|| widths[..3].iter().find_map(|&w| unmoved(Unit::TabsToSpaces(w))))
        .or_else(|| widths.iter().find_map(|&w| fit(Unit::TabsToSpaces(w))))
        .or_else(|| widths.iter().find_map(|&to| fit(Unit::Resize { from: step, to })))
}

/// The commonest number of spaces by which a line near `at` is deeper than the one before.
fn file_step(file: &Lines, at: usize) -> usize {
    let near: Vec<_> = file.around(&(at..at + 1), NEIGHBOURHOOD).map(|n| file.get(n)).collect();
    let depths: Vec<_> = indents(&near).filter(|i| !i.contains('\t')).map(str::len).collect();
    let mut counts = HashMap::new();
    for step in depths.windows(2).map(|pair| pair[1].saturating_sub(pair[0])) {
        *counts.entry(step).or_insert(0) += 1;
    }
    [8, 3, 2, USUAL_STEP].into_iter().max_by_key(|step| counts.get(step)).unwrap_or(USUAL_STEP)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
