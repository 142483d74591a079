//! Matching one reading of a request against ever looser views of the file.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::indent::Indenter;
use super::merge::Merge;
use super::reading::Reading;
use super::view::{self, Level};
use super::{Anchor, Document, MAX_PLACES, Miss, Tolerance, quotes};
use crate::edit::lines::{Line, is_blank, quoted, spelling, split, splits_word, tokens};

/// Places a reading. `Miss::Absent` means that the next reading may be tried.
pub fn place(file: &Document, reading: &Reading) -> Result<Anchor, Miss> {
    let find = split(&reading.find, '\n');
    if find.iter().all(Line::is_blank) && !reading.tolerances.is_empty() && reading.pin.is_none() {
        return Err(Miss::Absent);
    }
    // Numbers go stale with every edit above them, so they choose a place but need not be true.
    let pinned = reading.pin.map(|pin| Some(pin.line));
    let anywhere = reading.pin.is_none_or(|pin| !pin.strict).then_some(None);
    for line in pinned.into_iter().chain(anywhere) {
        for level in Level::ALL {
            let search = Search { file, reading, find: &find, level, needle: level.fold(&find) };
            match search.hits(line)[..] {
                [] => {}
                [hit] => return search.resolve(hit),
                ref hits => {
                    return Err(Miss::several(hits.iter().map(|&hit| search.rough_span(hit))));
                }
            }
        }
    }
    Err(Miss::Absent)
}

struct Search<'a> {
    file: &'a Document<'a>,
    reading: &'a Reading,
    find: &'a [Line<'a>],
    level: Level,
    needle: String,
}

impl<'a> Search<'a> {
    fn first(&self) -> &Line<'_> {
        &self.find[0]
    }

    fn last(&self) -> &Line<'_> {
        &self.find[self.find.len() - 1]
    }

    /// The offsets in the view at which `find` fits, starting on `line` if one is given.
    fn hits(&self, line: Option<usize>) -> Vec<usize> {
        // Blanks alone are no anchor once blanks are ignored.
        let hollow = self.level > Level::LineEnds && self.find.iter().all(Line::is_blank);
        if hollow || self.needle.is_empty() {
            return Vec::new();
        }
        let view = self.file.view(self.level);
        let (within, starts) = match line {
            Some(n) => (view::stretch(view, n..n + self.find.len()), view::stretch(view, n..n + 1)),
            None => (0..view.len(), 0..view.len()),
        };
        let hits =
            view::occurrences(&view[within.clone()], &self.needle).map(|at| within.start + at);
        let hits = hits.take_while(|at| starts.contains(at)).filter(|&at| self.edges_fit(view, at));
        hits.take(MAX_PLACES).collect()
    }

    /// Whether a hit starts and ends where `find` can.
    fn edges_fit(&self, view: &str, start: usize) -> bool {
        let end = start + self.needle.len();
        let (before, after) = (&view[..start], &view[end..]);
        let starts_line = before.is_empty() || before.ends_with('\n');
        let ends_line = after.starts_with('\n');
        let lead = if self.level >= Level::Indentation { self.first().indent } else { "" };
        let trail = if self.level >= Level::TrailingBlanks { self.last().trail } else { "" };
        let is_excerpt = self.reading.pin.is_some_and(|pin| pin.strict);

        let start_fits = match () {
            () if self.reading.from_line_start => starts_line,
            () if !lead.is_empty() => starts_line || (lead == " " && before.ends_with(' ')),
            () => is_excerpt || !splits_word(view, start),
        };
        let end_fits = match () {
            () if self.last().is_blank() => true,
            () if self.reading.to_line_end => ends_line,
            () if !trail.is_empty() => ends_line || after.starts_with(is_blank),
            () => is_excerpt || !splits_word(view, end),
        };
        start_fits && end_fits
    }

    /// The line and column in the file of an offset in the view.
    fn locate(&self, at: usize) -> (usize, usize) {
        let (line, column) = view::position(self.file.view(self.level), at);
        (line, self.level.column(&self.file.lines.get(line), column))
    }

    fn rough_span(&self, hit: usize) -> Range<usize> {
        let offset = |(line, column)| self.file.lines.start(line) + column;
        offset(self.locate(hit))..offset(self.locate(hit + self.needle.len()))
    }

    /// A hit's span in the file, with the blanks at its edges that the view left out.
    fn span(&self, hit: usize) -> Option<Range<usize>> {
        let lines = &self.file.lines;
        let ((top, mut start), (bottom, mut end)) =
            (self.locate(hit), self.locate(hit + self.needle.len()));
        let (top_line, bottom_line) = (lines.get(top), lines.get(bottom));
        if self.level >= Level::TrailingBlanks {
            if self.first().text.is_empty() && !self.reading.from_line_start {
                start = top_line.text.len();
            } else if self.level >= Level::Indentation && !self.first().is_blank() {
                let before = &top_line.text[..start];
                start = match before == top_line.indent {
                    true => 0,
                    false => before.strip_suffix(self.first().indent)?.len(),
                };
            }
            end = if self.last().is_blank() { 0 } else { end };
            let (after, trail) = (&bottom_line.text[end..], self.last().trail);
            end += match !trail.is_empty() && after == bottom_line.trail {
                true => after.len(),
                false => after.starts_with(trail).then_some(trail.len())?,
            };
        }
        Some(lines.start(top) + start..lines.start(bottom) + end)
    }

    /// Works out what to write at the only hit.
    fn resolve(&self, hit: usize) -> Result<Anchor, Miss> {
        let lines = &self.file.lines;
        // The line end that a view gives to a last line is no anchor by itself.
        let mut span = self.span(hit).filter(|span| !span.is_empty()).ok_or(Miss::Absent)?;
        let top = lines.line_of(span.start);
        let mut tolerances = self.reading.tolerances.clone();
        let mut find = self.find.to_vec();
        let mut replace = split(self.reading.replace.as_deref().unwrap_or(""), '\n');
        let mut found = split(&lines.text[span.clone()], lines.breaker);
        if found.len() < find.len() {
            // The request ends with a line end where the file ends without one.
            if !self.last().text.is_empty() {
                return Err(Miss::Absent);
            }
            drop_final_end(&mut find);
            drop_final_end(&mut replace);
            tolerances.push(Tolerance::LineEnds);
        }
        let find = &find[..];
        let lead = &lines.text[lines.start(top)..span.start];
        let tail = lines.text[span.end..].split(lines.breaker).next().unwrap_or("");
        tolerances.extend(differences(find, &found, [lead, tail]).ok_or(Miss::Absent)?);

        let learn = |found: &[Line<'a>], skip: usize| {
            Indenter::learn(&find[skip..], &found[skip..], &replace[skip..], lines, top)
        };
        let mut from_line_start = span.start == lines.start(top) && !find[0].is_blank();
        // A fragment may start after its first line's indentation.
        let is_trimmed = from_line_start
            && !self.reading.from_line_start
            && find[0].indent.is_empty()
            && learn(&found, 1).is_some_and(|later| match later {
                Indenter::Verbatim => true,
                _ => later.only_swaps_tabs() && learn(&found, 0).is_none(),
            });
        if is_trimmed {
            span.start += found[0].indent.len();
            found[0].indent = "";
            from_line_start = span.start == lines.start(top);
        }
        let skip = usize::from(!from_line_start);
        let (given, actual, new) = (&find[skip..], &found[skip..], &replace[skip..]);
        let indenter = learn(&found, skip).ok_or(Miss::Absent)?;
        if !matches!(indenter, Indenter::Verbatim) {
            tolerances.push(Tolerance::Indentation);
            if self.changes_part_of_a_line(&span, find, &replace) {
                return Err(Miss::Absent);
            }
        }

        let unclear = || Miss::Unclear(span.clone());
        let line_end = lines.end_near(lines.covering(&span).end - 1).unwrap_or("\n");
        let from_line_start =
            from_line_start || (span.start == lines.start(top) && find[0].is_blank());
        let merge = Merge {
            find,
            found: &found,
            replace: &replace,
            indenter: &indenter,
            from_line_start,
            line_end,
        };
        let text = self.reading.replace.as_ref().and_then(|_| merge.run()).ok_or_else(unclear)?;
        if indenter.may_be_applied(given, actual, new) {
            return Err(unclear());
        }
        let text = quotes::settle(find, &found, [lead, tail], text, lines.breaker)
            .ok_or_else(|| Miss::UnclearQuotes(span.clone()))?;
        tolerances.sort_unstable();
        tolerances.dedup();
        Ok(Anchor { span, text, tolerances })
    }

    /// Whether the edit changes a line of which `find` has only a part.
    ///
    /// With the indentation off as well, it is likelier that the line has changed since.
    fn changes_part_of_a_line(&self, span: &Range<usize>, find: &[Line], replace: &[Line]) -> bool {
        let lines = &self.file.lines;
        let before = &lines.text[lines.start(lines.line_of(span.start))..span.start];
        let after = lines.text[span.end..].trim_start_matches([' ', '\t']);
        let (last, new_last) = (&find[find.len() - 1], &replace[replace.len() - 1]);
        let open_start = !find[0].is_blank() && !before.chars().all(is_blank);
        let open_end = !last.is_blank() && !after.is_empty() && !after.starts_with(['\r', '\n']);
        (open_start && find[0].body != replace[0].body) || (open_end && last.body != new_last.body)
    }
}

fn drop_final_end(lines: &mut Vec<Line>) {
    if let [.., before, last] = &mut lines[..]
        && last.text.is_empty()
    {
        before.end = "";
        lines.pop();
    }
}

/// How the lines differ apart from indentation. `lead` and `tail` are the rest of the file's
/// first and last line.
///
/// None if a gap in a string has another number of spaces, or the match has half of a character.
fn differences(find: &[Line], found: &[Line], [lead, tail]: [&str; 2]) -> Option<Vec<Tolerance>> {
    let mut tolerances = Vec::new();
    for (index, (given, actual)) in find.iter().zip(found).enumerate() {
        tolerances.extend((given.end != actual.end).then_some(Tolerance::LineEnds));
        tolerances.extend((given.trail != actual.trail).then_some(Tolerance::TrailingBlanks));
        if given.body == actual.body {
            continue;
        }
        if !tokens(given.body).map(spelling).eq(tokens(actual.body).map(spelling)) {
            return None;
        }
        let mut line = Vec::from_iter(tokens(if index == 0 { lead } else { "" }));
        let before = line.len();
        line.extend(tokens(actual.body));
        line.extend(tokens(if index + 1 == found.len() { tail } else { "" }));
        let in_string = quoted(&line);
        let pairs = tokens(given.body).zip(&line[before..]).zip(&in_string[before..]);
        for ((a, b), in_string) in pairs.filter(|((a, b), _)| a != *b) {
            let is_realigned = a.starts_with(is_blank) && a.chars().count() != b.chars().count();
            tolerances.push(match () {
                () if a.contains('\t') || b.contains('\t') => Tolerance::Tabs,
                () if is_realigned && *in_string => return None,
                () if is_realigned => Tolerance::Alignment,
                () if a.nfc().eq(b.nfc()) => Tolerance::Accents,
                () => Tolerance::Typography,
            });
        }
    }
    Some(tolerances)
}
