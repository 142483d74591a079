//! New quotes, in a request that has plain quotes for typographic ones or the reverse.
//!
//! Such a request does not show which of its quotes end a string and which are text inside one.
//! Those that it keeps get the file's shape. This settles the others, or refuses.

use std::collections::HashSet;

use crate::edit::lines::{Line, is_word, plain, split};

const APOSTROPHE: char = '\u{2019}';

/// A quote, and whether a word touches it on each side.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Mark {
    shape: char,
    after_word: bool,
    before_word: bool,
}

impl Mark {
    fn is_plain(&self) -> bool {
        self.shape.is_ascii()
    }

    fn is_apostrophe(&self) -> bool {
        self.after_word && self.before_word
    }
}

/// The text to write in place of `found`. None if a new quote could break a string.
///
/// `edges` are the rest of the file's first and last line.
pub fn settle(
    find: &[Line],
    found: &[Line],
    edges: [&str; 2],
    mut text: String,
    breaker: char,
) -> Option<String> {
    for quote in ['\'', '"'] {
        let is_bent = |&n: &usize| {
            let shapes = |body| marks(body, quote).into_iter().map(|mark| mark.shape);
            find[n].body != found[n].body && !shapes(find[n].body).eq(shapes(found[n].body))
        };
        let bent: Vec<_> = (0..found.len()).filter(is_bent).collect();
        if bent.is_empty() {
            continue;
        }
        let rows: Vec<_> = (0..found.len())
            .map(|n| marks(&framed(found[n].body, n, found.len(), edges), quote))
            .collect();
        let known = Known::new(quote, &rows, &bent);
        let (lines, mut out) = (split(&text, breaker), String::new());
        for (n, line) in lines.iter().enumerate() {
            let body = known.settle(line.body, |body| framed(body, n, lines.len(), edges))?;
            out.extend([line.indent, &body, line.trail, line.end]);
        }
        text = out;
    }
    Some(text)
}

/// How the matched lines use one kind of quote.
struct Known<'a> {
    quote: char,
    rows: HashSet<&'a [Mark]>,
    typographic: HashSet<Mark>,
    /// The plain quotes of each line on which the request missed a typographic apostrophe.
    /// Empty if the file has plain apostrophes too.
    around_apostrophes: HashSet<Vec<Mark>>,
    /// Whether a line has both shapes, and the request has made them one.
    is_mixed: bool,
}

impl<'a> Known<'a> {
    fn new(quote: char, rows: &'a [Vec<Mark>], bent: &[usize]) -> Self {
        let (all, bent) = (|| rows.iter().flatten(), || bent.iter().map(|&n| &rows[n]));
        let has_plain_apostrophes = all().any(|mark| mark.is_plain() && mark.is_apostrophe());
        let is_curled = |mark: &Mark| mark.shape == APOSTROPHE && mark.is_apostrophe();
        Self {
            quote,
            rows: rows.iter().map(Vec::as_slice).collect(),
            typographic: all().copied().filter(|mark| !mark.is_plain()).collect(),
            around_apostrophes: bent()
                .filter(|row| !has_plain_apostrophes && row.iter().any(is_curled))
                .map(|row| plain_ones(row))
                .collect(),
            is_mixed: bent().any(|row| (1..row.len()).contains(&plain_ones(row).len())),
        }
    }

    /// A line of the new text. `frame` adds what the file has before and after it.
    fn settle(&self, body: &str, frame: impl Fn(&str) -> String) -> Option<String> {
        let row = marks(&frame(body), self.quote);
        if row.is_empty() || self.rows.contains(&row[..]) {
            return Some(body.to_owned());
        }
        let kept_their_part =
            row.iter().all(|mark| mark.is_plain() || self.typographic.contains(mark));
        let curled = curl_apostrophes(body);
        let left = plain_ones(&marks(&frame(&curled), self.quote));
        let is_like_the_file = !left.is_empty() || body.contains(APOSTROPHE);
        if kept_their_part && is_like_the_file && self.around_apostrophes.contains(&left) {
            return Some(curled);
        }
        let is_one_string = matches!(plain_ones(&row).len(), 0 | 2);
        let is_clear = !self.is_mixed || (kept_their_part && is_one_string);
        (is_clear && !breaks_a_string(&frame(body), self.quote)).then(|| body.to_owned())
    }
}

fn framed(body: &str, index: usize, count: usize, [lead, tail]: [&str; 2]) -> String {
    [if index == 0 { lead } else { "" }, body, if index + 1 == count { tail } else { "" }].concat()
}

/// Each character between its neighbours. A space stands in for those that are missing.
fn with_neighbours(line: &str) -> impl Iterator<Item = (char, char, char)> {
    let (before, after) = ([' '].into_iter().chain(line.chars()), line.chars().skip(1));
    before.zip(line.chars()).zip(after.chain([' '])).map(|((before, c), after)| (before, c, after))
}

fn marks(line: &str, quote: char) -> Vec<Mark> {
    with_neighbours(line)
        .filter(|&(_, c, _)| plain(c) == quote)
        .map(|(before, shape, after)| Mark {
            shape,
            after_word: is_word(before),
            before_word: is_word(after),
        })
        .collect()
}

fn plain_ones(row: &[Mark]) -> Vec<Mark> {
    row.iter().copied().filter(Mark::is_plain).collect()
}

fn curl_apostrophes(line: &str) -> String {
    let curl = |(before, c, after): (char, char, char)| match c {
        '\'' if before.is_alphabetic() && after.is_alphabetic() => APOSTROPHE,
        _ => c,
    };
    with_neighbours(line).map(curl).collect()
}

/// Whether a string in this quote ends in the middle of a word, or seems to end twice.
fn breaks_a_string(line: &str, quote: char) -> bool {
    let (mut open, mut escaped, mut has_ended) = (None, false, false);
    for (before, c, after) in with_neighbours(line) {
        match open {
            _ if escaped => {}
            Some(opener) if c == opener => {
                if c == quote && is_word(after) {
                    return true;
                }
                (open, has_ended) = (None, has_ended || c == quote);
            }
            None if c == '\'' && is_word(before) => {
                if c == quote && has_ended && !is_word(after) {
                    return true;
                }
                // A string may have a prefix, as in `f'…'`. Any other such quote is an apostrophe.
                open = "bfr".contains(before).then_some(c);
            }
            None if matches!(c, '\'' | '"' | '`') => open = Some(c),
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    false
}
