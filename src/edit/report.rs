//! What a result says about one edit: a diff if it has a place, and candidates if not.

use std::ops::Range;

use serde::Serialize;

use super::anchor::{MAX_PLACES, Miss, nearest};
use super::excerpt::Excerpts;
use super::lines::splits_word;
use super::plan::{Fault, Placed, Source};
use super::refusal::NO_CHANGE;
use super::request::Edit;

const SHOWN_PLACES: usize = 5;
/// Lines shown around each place of an ambiguous `find`, to tell them apart.
const CONTEXT_LINES: usize = 2;
const CANDIDATE_BYTES: usize = 4000;

/// How much a report shows of the file.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Whether to show any of it. Only the first edits of a long batch do.
    pub quote: bool,
    pub hide_keys: bool,
}

/// An edit that has its place.
#[derive(Serialize)]
pub struct Applied {
    line: usize,
    replaced_chars: usize,
    tolerance: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl Applied {
    pub fn new(source: &Source, edit: &Placed, detail: Detail) -> Self {
        let (lines, anchor) = (&source.document.lines, &edit.anchor);
        let tolerances: Vec<_> = anchor.tolerances.iter().map(ToString::to_string).collect();
        let in_a_word =
            [anchor.span.start, anchor.span.end].iter().any(|&at| splits_word(lines.text, at));
        let note = match () {
            () if !edit.changes => Some(NO_CHANGE),
            () if in_a_word => Some("find matched only part of a word or number; check the diff."),
            () => None,
        };
        Self {
            line: lines.line_of(anchor.span.start) + 1,
            replaced_chars: lines.text[anchor.span.clone()].chars().count(),
            tolerance: if tolerances.is_empty() { "exact".into() } else { tolerances.join(", ") },
            diff: detail.quote.then(|| Excerpts::new(lines, detail.hide_keys).diff(anchor)),
            note,
        }
    }
}

/// An edit that has none.
#[derive(Serialize)]
pub struct Refused {
    pub error: String,
    candidates: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

/// A place that may be the one meant.
#[derive(Serialize)]
struct Candidate {
    line: usize,
    end_line: usize,
    similarity: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<String>,
    text: String,
}

impl Refused {
    pub fn plain(error: String) -> Self {
        Self { error, candidates: Vec::new(), hint: None }
    }

    /// `source` gives a file by its number; `edit` is None if the arguments were unfit.
    pub fn new<'a>(
        fault: &Fault,
        edit: Option<&Edit>,
        source: impl Fn(usize) -> &'a Source<'a>,
        detail: Detail,
    ) -> Self {
        match fault {
            Fault::Unfit(error) => Self::plain(error.clone()),
            Fault::Overlaps(other) => Self::plain(format!(
                "overlaps edit {other} in the same file. Merge the two into one edit."
            )),
            Fault::Missed(file, miss) => {
                let mut refused = Self::plain(miss.reason().to_string());
                if let Some(edit) = edit.filter(|_| detail.quote) {
                    refused.explain(source(*file), edit, miss, detail.hide_keys);
                }
                refused
            }
        }
    }

    fn explain(&mut self, source: &Source, edit: &Edit, miss: &Miss, hide_keys: bool) {
        let (file, lines) = (&source.document, &source.document.lines);
        let excerpts = Excerpts::new(lines, hide_keys);
        let candidate = |place: Range<usize>, focus, context| Candidate {
            line: place.start + 1,
            end_line: place.end,
            similarity: 1.0,
            difference: None,
            text: excerpts.block(lines.around(&place, context), focus, CANDIDATE_BYTES),
        };
        match miss {
            // A candidate would be shown with the same mask.
            Miss::EmptyFind | Miss::MaskInFind | Miss::MaskInReplace => return,
            Miss::Applied(place) => {
                self.candidates.push(candidate(place.clone(), lines.start(place.start), 0));
                self.hint = Some(seems_applied(place.start));
                return;
            }
            Miss::Several(spans) => {
                let shown = |span: &Range<usize>| {
                    candidate(lines.covering(span), span.start, CONTEXT_LINES)
                };
                self.candidates.extend(spans.iter().take(SHOWN_PLACES).map(shown));
                let mut numbers: Vec<_> =
                    spans.iter().map(|s| (lines.line_of(s.start) + 1).to_string()).collect();
                numbers.dedup();
                let count = if spans.len() == MAX_PLACES { "the first " } else { "the " };
                self.hint = Some(format!(
                    "{count}{} places start on line {}.",
                    spans.len(),
                    numbers.join(", ")
                ));
                return;
            }
            Miss::Unclear(span) | Miss::UnclearQuotes(span) | Miss::PartOfNumber(span) => {
                self.candidates.push(candidate(lines.covering(span), span.start, 0))
            }
            Miss::Absent => {
                self.candidates.extend(nearest::rank(file, &edit.find).into_iter().map(|near| {
                    Candidate {
                        similarity: (near.similarity * 100.0).floor() / 100.0,
                        difference: Some(near.difference),
                        ..candidate(near.lines, near.focus, 0)
                    }
                }));
            }
        }
        self.hint = file.already_has(&edit.find, &edit.replace).map(seems_applied);
    }
}

fn seems_applied(line: usize) -> String {
    format!("the edit seems already applied: the text of replace is at line {}.", line + 1)
}
