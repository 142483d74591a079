//! `read_relevant`: the lines of a file that match a query, with their surroundings.

use std::ops::Range;
use std::time::{Duration, Instant};

use regex::Regex;
use serde::Serialize;

use super::anchor::Document;
use super::anchor::view::Level;
use super::excerpt::{Excerpts, MAX_LINE_BYTES};
use super::index::Lines;
use super::lines::{CUT, split};
use super::request::Query;

/// The most text in one result.
const BUDGET_BYTES: usize = 32 << 10;
/// No more matches than this could fit, so later ones are only counted.
const MAX_KEPT: usize = BUDGET_BYTES / 2;
/// A search is linear in the file, but a huge pattern on a huge file is still slow.
const REGEX_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize)]
pub struct Found {
    /// How many lines match, shown or not.
    matches: usize,
    shown: usize,
    total_lines: usize,
    matched_as: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted: Option<String>,
    pub regions: Vec<String>,
}

/// The lines of one match, and its offset in the text.
struct Hit {
    lines: Range<usize>,
    at: usize,
}

#[derive(Default)]
struct Hits {
    kept: Vec<Hit>,
    count: usize,
}

impl Hits {
    fn add(&mut self, file: &Lines, lines: Range<usize>, column: usize) {
        self.count += 1;
        if self.kept.len() < MAX_KEPT {
            self.kept.push(Hit { at: file.start(lines.start) + column, lines });
        }
    }
}

pub fn search(file: &Document, query: &Query, hide_keys: bool) -> Result<Found, String> {
    let (mut hits, mut matched_as) = (literal(file, &query.text), "text");
    if hits.count == 0 {
        (hits, matched_as) = (pattern(file, &query.text)?, "regex");
    }
    if hits.count == 0 {
        return Err("no lines matched the query, as text or as a regular expression. \
                    Try a shorter one, or put (?i) in front to ignore case."
            .into());
    }
    let excerpts = Excerpts::new(&file.lines, hide_keys);
    let mut page = Page {
        file,
        excerpts,
        hits: &hits.kept,
        regions: Vec::new(),
        next: 0,
        bytes: 0,
        cut: 0,
        apart: true,
    };
    let mut context = query.context_lines;
    while context > 0 && !page.fits(&hits.kept[0], context) {
        context = context.min(file.lines.count()) / 2;
    }
    for (index, hit) in hits.kept.iter().enumerate().take(query.max_matches) {
        if index > 0 && !page.fits(hit, context) {
            break;
        }
        page.add(hit, context);
    }

    let shown = hits.kept.partition_point(|hit| hit.lines.start < page.next).min(query.max_matches);
    let mut omitted = Vec::new();
    if shown < hits.count {
        let from = hits.kept.get(shown).map_or(page.next, |hit| hit.lines.start) + 1;
        let advice = match shown == query.max_matches {
            true => "raise max_matches or narrow the query",
            false => "the output is full, so narrow the query or lower context_lines",
        };
        omitted.push(format!(
            "{} more matching lines, from line {from} on; {advice}.",
            hits.count - shown
        ));
    }
    if context < query.context_lines {
        omitted.push(format!("Context was lowered to {context} lines to fit the output."));
    }
    if page.next < hits.kept[0].lines.end {
        omitted.push(format!("The match runs on past line {}.", page.next));
    }
    if page.cut > 0 {
        omitted.push(format!("{} long lines were cut where {CUT} stands.", page.cut));
    }
    Ok(Found {
        matches: hits.count,
        shown,
        total_lines: file.lines.count(),
        matched_as,
        omitted: (!omitted.is_empty()).then(|| omitted.join(" ")),
        regions: page.regions,
    })
}

/// The lines on which the text starts. It may span lines, whatever their ends.
fn literal(file: &Document, text: &str) -> Hits {
    let needle = Level::LineEnds.fold(&split(text, '\n'));
    let height = needle.lines().count();
    let (view, finder) =
        (file.view(Level::LineEnds).as_bytes(), memchr::memmem::Finder::new(&needle));
    let (mut hits, mut line, mut from) = (Hits::default(), 0, 0);
    while let Some(found) = finder.find(&view[from..]) {
        let passed = &view[from..from + found];
        line += memchr::memchr_iter(b'\n', passed).count();
        let column = found - memchr::memrchr(b'\n', passed).map_or(0, |end| end + 1);
        hits.add(&file.lines, line..line + height, column);
        let last = from + found + needle.len() - 1;
        from = memchr::memchr(b'\n', &view[last..]).map_or(view.len(), |end| last + end + 1);
        line += height;
    }
    hits
}

fn pattern(file: &Document, pattern: &str) -> Result<Hits, String> {
    let regex = Regex::new(pattern).map_err(|error| {
        let cause = crate::sys::regex_error::cause(&error);
        format!("no lines matched the query as text, and it is an invalid regex: {cause}.")
    })?;
    let (mut hits, started, mut unclocked) = (Hits::default(), Instant::now(), 0);
    for (number, line) in file.lines.iter().enumerate() {
        if let Some(found) = regex.find(line.text) {
            hits.add(&file.lines, number..number + 1, found.start());
        }
        unclocked += line.text.len() + 1;
        if unclocked > MAX_LINE_BYTES {
            unclocked = 0;
            if started.elapsed() > REGEX_TIME {
                let seconds = REGEX_TIME.as_secs();
                return Err(format!(
                    "the regex was given up after {seconds} s; use a simpler one."
                ));
            }
        }
    }
    Ok(hits)
}

/// The regions so far.
struct Page<'a> {
    file: &'a Document<'a>,
    excerpts: Excerpts<'a>,
    hits: &'a [Hit],
    regions: Vec<String>,
    /// The first line that is not yet shown or passed.
    next: usize,
    bytes: usize,
    cut: usize,
    /// Whether the next line must start a region.
    apart: bool,
}

impl Page<'_> {
    fn new_lines(&self, hit: &Hit, context: usize) -> Range<usize> {
        let window = self.file.lines.around(&hit.lines, context);
        window.start.max(self.next)..window.end
    }

    fn row(&self, line: usize) -> String {
        let hit = self.hits.binary_search_by_key(&line, |hit| hit.lines.start);
        self.excerpts.numbered(line, hit.map_or(0, |index| self.hits[index].at))
    }

    fn fits(&self, hit: &Hit, context: usize) -> bool {
        let mut bytes = self.bytes;
        self.new_lines(hit, context).all(|line| {
            bytes += self.row(line).len() + 1;
            bytes <= BUDGET_BYTES
        })
    }

    fn add(&mut self, hit: &Hit, context: usize) {
        for line in self.new_lines(hit, context) {
            if self.bytes > BUDGET_BYTES {
                return;
            }
            let row = self.row(line);
            self.bytes += row.len() + 1;
            // A cut line is a region of its own, so that every region can be pasted back.
            let is_cut = self.file.lines.get(line).text.len() > MAX_LINE_BYTES;
            match self.regions.last_mut() {
                Some(region) if line == self.next && !is_cut && !self.apart => {
                    region.extend(["\n", &row])
                }
                _ => self.regions.push(row),
            }
            (self.next, self.apart) = (line + 1, is_cut);
            self.cut += usize::from(is_cut);
        }
    }
}
