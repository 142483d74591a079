//! One level of escaping too many.
//!
//! Models escape unevenly: only the quotes, only the line breaks, or everything. `find` shows
//! which, because the file confirms it. `replace` is unescaped as far as that evidence goes.

use super::Tolerance;
use super::reading::Reading;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Escape {
    DoubleQuote,
    SingleQuote,
    Newline,
    Tab,
    Backslash,
    /// `\u00e9`, `\/` and the like.
    Rare,
}
use Escape::*;

const KINDS: usize = Rare as usize + 1;
/// The sets of escapes to undo, in the order they are tried.
const HABITS: [&[Escape]; 5] = [
    &[DoubleQuote, SingleQuote, Newline, Tab, Backslash, Rare],
    &[DoubleQuote, SingleQuote],
    &[DoubleQuote],
    &[Newline, Tab],
    &[DoubleQuote, SingleQuote, Newline, Tab],
];

/// One character, or an escape sequence that may stand for one.
struct Piece<'a> {
    text: &'a str,
    kind: Option<Escape>,
    means: Option<char>,
}

fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let escape = text.strip_prefix('\\').and_then(sequence);
        let c = escape.map_or(first, |(c, _)| c);
        let kind = match c {
            '"' => Some(DoubleQuote),
            '\'' => Some(SingleQuote),
            '\n' | '\r' => Some(Newline),
            '\t' => Some(Tab),
            '\\' => Some(Backslash),
            _ => escape.map(|_| Rare),
        };
        let (piece, rest) = text.split_at(escape.map_or(first.len_utf8(), |(_, width)| width + 1));
        text = rest;
        Some(Piece { text: piece, kind, means: escape.map(|(c, _)| c) })
    })
}

/// The character that the text after a backslash stands for, and how many bytes say so.
fn sequence(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 4).filter(|d| d.bytes().all(|b| b.is_ascii_hexdigit()))?;
        u16::from_str_radix(digits, 16).ok()
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        c @ ('"' | '\'' | '\\' | '/' | '`' | '$') => Some((c, 1)),
        'u' => {
            let low = (text.get(5..7) == Some("\\u")).then(|| unit(7)).flatten();
            let c = char::decode_utf16([unit(1)?].into_iter().chain(low)).next()?.ok()?;
            Some((c, c.len_utf16() * 6 - 1))
        }
        _ => None,
    }
}

/// A text with some escapes undone, and what that showed about each kind.
struct Undone {
    text: String,
    /// The kind occurred escaped, and was undone.
    escaped: [bool; KINDS],
    /// The kind occurred in a form that was left as it is.
    kept: [bool; KINDS],
}

fn undo(text: &str, habit: impl Fn(Escape) -> bool) -> Undone {
    let mut undone = Undone { text: String::new(), escaped: [false; KINDS], kept: [false; KINDS] };
    for piece in pieces(text) {
        match (piece.kind, piece.means) {
            (Some(kind), Some(c)) if habit(kind) => {
                undone.text.push(c);
                undone.escaped[kind as usize] = true;
            }
            (kind, means) => {
                undone.text.push_str(piece.text);
                for kind in kind.into_iter().chain(means.map(|_| Backslash)) {
                    undone.kept[kind as usize] = true;
                }
            }
        }
    }
    undone
}

/// The different ways to read a request as over-escaped.
pub fn readings(given: &Reading) -> Vec<Reading> {
    let mut readings: Vec<Reading> = Vec::new();
    if !given.find.contains('\\') {
        return readings;
    }
    for habit in HABITS {
        let find = undo(&given.find, |kind| habit.contains(&kind));
        if find.text != given.find && readings.iter().all(|earlier| earlier.find != find.text) {
            let replace = given.replace.as_deref().and_then(|replace| repair(replace, &find));
            readings.push(given.amended(find.text, replace, Tolerance::Escaping));
        }
    }
    readings
}

/// Unescapes `replace` as `find` was. None where `find` does not tell what an escape means.
fn repair(replace: &str, find: &Undone) -> Option<String> {
    let all = undo(replace, |_| true);
    let (escaped, kept) = (|k: Escape| find.escaped[k as usize], |k: Escape| find.kept[k as usize]);
    let (has_escaped, has_bare) =
        (|k: Escape| all.escaped[k as usize], |k: Escape| all.kept[k as usize]);
    let kinds = || HABITS[0].iter().copied();

    // A bare quote where `find` escaped every one means that `replace` arrived unharmed.
    if kinds().any(|kind| escaped(kind) && !kept(kind) && has_bare(kind)) {
        let mixed = kinds().any(|kind| escaped(kind) && has_escaped(kind));
        return (!mixed).then(|| replace.to_owned());
    }
    let whole_level = (escaped(Newline) || escaped(Backslash))
        && [DoubleQuote, Newline, Backslash].iter().all(|&kind| !kept(kind) && !has_bare(kind));
    let verdict = |kind: Escape| match kind {
        _ if escaped(kind) || whole_level => Some(true),
        // Beside doubled backslashes a single one is either an escape or a lapse.
        DoubleQuote if escaped(Backslash) && has_escaped(Backslash) && !has_bare(kind) => {
            Some(true)
        }
        _ if escaped(Backslash) => None,
        _ if kept(kind) && kind != Tab && !escaped(Newline) => Some(false),
        Tab | Rare if !escaped(Newline) && (kept(Newline) || kept(Backslash)) => Some(false),
        _ => None,
    };
    if kinds().any(|kind| has_escaped(kind) && verdict(kind).is_none()) {
        return None;
    }
    let text = undo(replace, |kind| verdict(kind) == Some(true)).text;
    // A `\n` that was meant for a string literal would leave that literal open.
    let breaks_a_string = escaped(Newline) && open_strings(&text) > open_strings(&find.text);
    let had_doubled = escaped(Backslash) || has_escaped(Backslash);
    (had_doubled || !breaks_a_string).then_some(text)
}

/// How many lines leave a quote open, not counting apostrophes and triple quotes.
fn open_strings(text: &str) -> usize {
    let is_open = |line: &&str| {
        let line = line.replace("\"\"\"", "").replace("'''", "");
        let apostrophe = |at: usize| {
            line[..at].ends_with(char::is_alphanumeric)
                && line[at + 1..].starts_with(char::is_alphabetic)
        };
        let singles = line.match_indices('\'').filter(|(at, _)| !apostrophe(*at)).count();
        singles % 2 == 1 || line.matches('"').count() % 2 == 1
    };
    text.lines().filter(is_open).count()
}
