//! The ways to read a request: as sent, without line numbers, unescaped, without blank edges.

use super::{Tolerance, escape, gutter};
use crate::edit::lines::{BOM, Line, split};

/// One way to read `find`, with `replace` read the same way.
#[derive(Clone, Debug)]
pub struct Reading {
    pub find: String,
    /// None if this reading leaves open what `replace` means.
    pub replace: Option<String>,
    pub tolerances: Vec<Tolerance>,
    pub pin: Option<Pin>,
    pub from_line_start: bool,
    pub to_line_end: bool,
}

/// The line on which pasted numbers say that `find` starts.
#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub line: usize,
    /// Whether no other line will do.
    pub strict: bool,
}

impl Reading {
    /// Every reading of a request, the most literal first.
    pub fn all(find: &str, replace: &str) -> Vec<Self> {
        let (find, replace) = match find.strip_prefix(BOM) {
            Some(find) => (find, replace.strip_prefix(BOM).unwrap_or(replace)),
            None => (find, replace),
        };
        let mut readings = vec![Self {
            find: find.to_owned(),
            replace: Some(replace.to_owned()),
            tolerances: Vec::new(),
            pin: None,
            from_line_start: false,
            to_line_end: false,
        }];
        readings.extend(escape::readings(&readings[0]));
        let numbered = [gutter::strip, gutter::strip_twice]
            .map(|strip| Vec::from_iter(readings.iter().filter_map(|r| r.without_numbers(strip))));
        readings.extend(numbered.into_iter().flatten());
        let trimmed: Vec<_> = readings.iter().filter_map(Self::without_blank_edges).collect();
        readings.extend(trimmed);
        readings
    }

    pub fn amended(&self, find: String, replace: Option<String>, tolerance: Tolerance) -> Self {
        Self { find, replace, tolerances: [&self.tolerances[..], &[tolerance]].concat(), ..*self }
    }

    fn without_numbers(&self, strip: fn(&str, &str) -> Option<Self>) -> Option<Self> {
        let mut reading = strip(&self.find, self.replace.as_deref().unwrap_or(""))?;
        reading.replace = reading.replace.filter(|_| self.replace.is_some());
        reading.tolerances.extend(&self.tolerances);
        Some(reading)
    }

    /// Drops the blank lines with which `find` and `replace` both start or both end.
    fn without_blank_edges(&self) -> Option<Self> {
        let (find, replace) = (split(&self.find, '\n'), split(self.replace.as_ref()?, '\n'));
        let shared = |(a, b): &(&Line, &Line)| a.is_blank() && a.text == b.text;
        let spare = find.len().min(replace.len()) - 1;
        let head = find.iter().zip(&replace).take(spare).take_while(shared).count();
        let from_end = find.iter().rev().zip(replace.iter().rev());
        let tail = from_end.take(spare - head).take_while(shared).count();
        let core = |lines: &[Line]| {
            lines[head..lines.len() - tail].iter().map(|l| l.text).collect::<Vec<_>>().join("\n")
        };
        // A blank line that is left at the edge would match a mere line end, and join two lines.
        let is_open = (head > 0 && find[head].is_blank())
            || (tail > 0 && find[find.len() - tail - 1].is_blank());
        (head + tail > 0 && !is_open).then(|| Self {
            pin: self.pin.map(|pin| Pin { line: pin.line + head, ..pin }),
            from_line_start: self.from_line_start || head > 0,
            to_line_end: self.to_line_end || tail > 0,
            ..self.amended(core(&find), Some(core(&replace)), Tolerance::TrailingBlanks)
        })
    }
}
