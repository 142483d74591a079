//! The anchor matcher: where `find` is in a text, and what to write there.
//!
//! The exact text is tried first. After that each [`reading`] of the request is searched in
//! ever looser [`view`]s of the file, and the first search that finds anything decides.
//! What it would write is then checked for a lost [`margin`], a [`retry`] and a [`mask`].

mod escape;
mod gutter;
mod indent;
mod margin;
mod mask;
mod merge;
pub(super) mod nearest;
mod number;
mod quotes;
mod reading;
mod retry;
#[cfg(test)]
mod tests;
mod tolerant;
pub(super) mod view;
mod wording;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use self::reading::Reading;
use self::view::Level;
use super::index::Lines;
use super::lines::{BOM, is_blank, split};
use super::refusal::Reason;

/// The search for an ambiguous `find` stops at this many places.
pub const MAX_PLACES: usize = 20;

/// A kind of difference between `find` and the file that was overlooked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Tolerance {
    /// LF for CRLF or CR, or a line end that the file's last line lacks.
    LineEnds,
    /// Blanks at the end of a line, or blank lines around the request.
    TrailingBlanks,
    /// Another margin or unit of indentation, with the same nesting.
    Indentation,
    /// Tabs for spaces, or the reverse, between words.
    Tabs,
    /// Typographic quotes, spaces, dashes and ellipses for plain ones, or the reverse.
    Typography,
    /// One level of backslash escapes too many.
    Escaping,
    /// Line numbers pasted along with the text.
    LineNumbers,
    /// Another number of spaces between words outside quotes, as in aligned columns.
    Alignment,
    /// Composed accents for decomposed ones, or the reverse.
    Accents,
    /// A byte-order mark before `replace`, in a file that has its own.
    ByteOrderMark,
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LineEnds => "line ends",
            Self::TrailingBlanks => "trailing blanks",
            Self::Indentation => "indentation",
            Self::Tabs => "tabs",
            Self::Typography => "typography",
            Self::Escaping => "escaping",
            Self::LineNumbers => "line numbers",
            Self::Alignment => "alignment",
            Self::Accents => "accents",
            Self::ByteOrderMark => "byte-order mark",
        })
    }
}

/// The one place of an edit, and the text that goes there.
#[derive(Debug)]
pub struct Anchor {
    pub span: Range<usize>,
    pub text: String,
    pub tolerances: Vec<Tolerance>,
}

impl Anchor {
    fn tolerate(&mut self, tolerance: Tolerance) {
        if let Err(at) = self.tolerances.binary_search(&tolerance) {
            self.tolerances.insert(at, tolerance);
        }
    }
}

/// Why there is no anchor.
#[derive(Debug)]
pub enum Miss {
    EmptyFind,
    Absent,
    Several(Vec<Range<usize>>),
    Unclear(Range<usize>),
    UnclearQuotes(Range<usize>),
    /// These lines already read as `replace`.
    Applied(Range<usize>),
    MaskInFind,
    MaskInReplace,
    PartOfNumber(Range<usize>),
}

impl Miss {
    fn several(spans: impl Iterator<Item = Range<usize>>) -> Self {
        Self::Several(spans.collect())
    }

    pub fn reason(&self) -> Reason {
        match self {
            Self::EmptyFind => Reason::EmptyFind,
            Self::Absent => Reason::NotFound,
            Self::Several(_) => Reason::Ambiguous,
            Self::Unclear(_) => Reason::Unclear,
            Self::UnclearQuotes(_) => Reason::UnclearQuotes,
            Self::Applied(_) => Reason::AlreadyApplied,
            Self::MaskInFind => Reason::MaskInFind,
            Self::MaskInReplace => Reason::MaskInReplace,
            Self::PartOfNumber(_) => Reason::PartOfNumber,
        }
    }
}

/// A text to search. Its views are made on first use and shared by the edits of a batch.
pub struct Document<'a> {
    pub lines: Lines<'a>,
    views: [OnceCell<Option<String>>; Level::ALL.len()],
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { lines: Lines::new(text), views: Default::default() }
    }

    pub fn view(&self, level: Level) -> &str {
        match (self.views[level as usize].get_or_init(|| level.fold_file(&self.lines)), level) {
            (Some(view), _) => view,
            (None, Level::LineEnds) => &self.lines.text[self.lines.start(0)..],
            (None, _) => self.view(Level::ALL[level as usize - 1]),
        }
    }

    pub fn anchor(&self, find: &str, replace: &str) -> Result<Anchor, Miss> {
        if find.is_empty() {
            return Err(Miss::EmptyFind);
        }
        let text = self.lines.text;
        let has_bom = text.starts_with(BOM);
        let bare = replace.strip_prefix(BOM).filter(|_| has_bom && !find.starts_with(BOM));
        let mut anchor = match self.search(find, bare.unwrap_or(replace)) {
            Err(Miss::Absent) if mask::hides_text(text, find) => return Err(Miss::MaskInFind),
            outcome => margin::settle(&self.lines, outcome?)?,
        };
        // A reading can uncover a mark too, from behind a line number or an escape.
        let is_doubled = has_bom
            && anchor.span.start == BOM.len()
            && anchor.text.starts_with(BOM)
            && !text[BOM.len()..].starts_with(BOM);
        if is_doubled {
            anchor.text = anchor.text.trim_start_matches(BOM).to_owned();
        }
        anchor
            .tolerances
            .extend((is_doubled || bare.is_some()).then_some(Tolerance::ByteOrderMark));
        if let Some(lines) = retry::applied_at(&self.lines, &anchor) {
            return Err(Miss::Applied(lines));
        }
        if number::is_cut(text, &anchor) {
            return Err(Miss::PartOfNumber(anchor.span));
        }
        if mask::is_added(text, &anchor.span, &anchor.text) {
            return Err(Miss::MaskInReplace);
        }
        Ok(anchor)
    }

    fn search(&self, find: &str, replace: &str) -> Result<Anchor, Miss> {
        let mut outcome = self.exact(find, replace);
        if matches!(outcome, Err(Miss::Absent)) {
            for reading in Reading::all(find, replace) {
                outcome = tolerant::place(self, &reading);
                if !matches!(outcome, Err(Miss::Absent)) {
                    break;
                }
            }
        }
        outcome
    }

    fn exact(&self, find: &str, replace: &str) -> Result<Anchor, Miss> {
        let text = self.lines.text;
        let mut places = view::occurrences(text, find).map(|at| at..at + find.len());
        let span = places.next().ok_or(Miss::Absent)?;
        if let Some(second) = places.next() {
            return Err(Miss::several([span, second].into_iter().chain(places).take(MAX_PLACES)));
        }
        // Half of a CRLF is no place to start. The reading that ignores line ends takes it whole.
        if find.starts_with('\n') && text[..span.start].ends_with('\r') {
            return Err(Miss::Absent);
        }
        let mut anchor = Anchor { span, text: replace.to_owned(), tolerances: Vec::new() };
        // A `find` within one line says nothing about line ends, so new lines get the file's.
        let line_end = self.lines.end_near(self.lines.line_of(anchor.span.start));
        if let Some(end) = line_end.filter(|&end| end != "\n" && !find.contains(['\r', '\n'])) {
            anchor.text = split(replace, '\n').iter().map(|l| l.text).collect::<Vec<_>>().join(end);
            anchor.tolerances.extend((anchor.text != replace).then_some(Tolerance::LineEnds));
        }
        Ok(anchor)
    }

    /// The line at which the file already reads as `replace`, if it does so exactly once.
    pub fn already_has(&self, find: &str, replace: &str) -> Option<usize> {
        let view = self.view(Level::Spelling);
        Reading::all(find, replace).iter().find_map(|reading| {
            let replace = reading.replace.as_ref()?.trim_matches(|c| c == '\n' || is_blank(c));
            let needle =
                Some(Level::Spelling.fold(&split(replace, '\n'))).filter(|n| n.len() > 2)?;
            let mut places = view::occurrences(view, &needle);
            places.next().filter(|_| places.next().is_none()).map(|at| view::position(view, at).0)
        })
    }
}
