//! Which spelling each token of `replace` gets: the request's or the file's.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use similar::DiffTag;

use crate::edit::compare;
use crate::edit::lines::{Line, is_blank, is_word, plain, quoted, spelling, tokens, typed};

/// What `find` and its match show about how the request misspells the file.
pub struct Wording<'a> {
    /// The plain characters that the request made typographic and the file never does.
    curled: HashSet<char>,
    /// The file's form of each word, dash and ellipsis of `find` that is beyond ASCII.
    /// None if the file has several.
    forms: HashMap<&'a str, Option<&'a str>>,
}

impl<'a> Wording<'a> {
    pub fn learn(find: &[Line<'a>], found: &[Line<'a>]) -> Self {
        let (mut curled, mut genuine, mut forms) = (HashSet::new(), HashSet::new(), HashMap::new());
        for (given, actual) in find.iter().zip(found) {
            for (given, actual) in tokens(given.body).zip(tokens(actual.body)) {
                if given.contains(|c| plain(c) != c) {
                    let set = if actual.is_ascii() { &mut curled } else { &mut genuine };
                    set.extend(given.chars().filter(|&c| plain(c) != c).map(plain));
                } else if !given.is_ascii() {
                    let form = forms.entry(given).or_insert(Some(actual));
                    *form = form.filter(|&form| form == actual);
                }
            }
        }
        Self { curled: &curled - &genuine, forms }
    }

    /// Writes new text. A name that it shares with `find` must stay the same name.
    pub fn write_new(&self, text: &str, out: &mut String) {
        let straight = |c| if self.curled.contains(&plain(c)) { plain(c) } else { c };
        for token in tokens(text) {
            match self.forms.get(token) {
                Some(Some(form)) => *out += form,
                _ => out.extend(token.chars().map(straight)),
            }
        }
    }

    /// Writes the line `new`, with the form in `actual` of each token that it keeps from `given`.
    pub fn write_changed(&self, given: &str, actual: &str, new: &str, out: &mut String) {
        let (given, new) = (Tokens::new(given), Tokens::new(new));
        let actual: Vec<_> = tokens(actual).collect();
        for (tag, from, to) in compare::steps(&given.all, &new.all) {
            if tag != DiffTag::Equal {
                new.all[to].iter().for_each(|token| self.write_new(token, out));
                continue;
            }
            // Any two phrases have a space in common, so that alone is no kept text.
            let is_kept = given.holds_text(&from) || (given.ends(&from) && new.ends(&to));
            for (old, index) in from.zip(to) {
                let token = new.all[index];
                let same_side = given.in_string[old] == new.in_string[index];
                let stays = match kind(token) {
                    TokenKind::Gap => same_side && (is_kept || actual[old].contains('\t')),
                    // `a -- b` is prose, but `a --b` is an option.
                    TokenKind::Stroke => {
                        same_side && is_kept && given.around(old) == new.around(index)
                    }
                    TokenKind::Word | TokenKind::Other => true,
                };
                // Typography that only the request has is a slip wherever it stands.
                let is_slip = actual[old] == spelling(token) && !token.is_ascii();
                *out += if stays || is_slip { actual[old] } else { token };
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenKind {
    Word,
    Gap,
    /// Dashes or dots.
    Stroke,
    Other,
}

fn kind(token: &str) -> TokenKind {
    match () {
        () if token.starts_with(is_word) => TokenKind::Word,
        () if token.starts_with(is_blank) => TokenKind::Gap,
        () if token.starts_with(|c| typed(c).is_some()) => TokenKind::Stroke,
        () => TokenKind::Other,
    }
}

/// The tokens of one line.
struct Tokens<'a> {
    all: Vec<&'a str>,
    in_string: Vec<bool>,
}

impl<'a> Tokens<'a> {
    fn new(line: &'a str) -> Self {
        let all: Vec<_> = tokens(line).collect();
        Self { in_string: quoted(&all), all }
    }

    fn holds_text(&self, run: &Range<usize>) -> bool {
        self.all[run.clone()]
            .iter()
            .any(|token| matches!(kind(token), TokenKind::Word | TokenKind::Other))
    }

    /// Whether a run is at the start or the end of the line.
    fn ends(&self, run: &Range<usize>) -> bool {
        run.start == 0 || run.end == self.all.len()
    }

    /// Whether a word touches this token, before it and after it.
    fn around(&self, index: usize) -> [bool; 2] {
        [index.checked_sub(1), Some(index + 1)].map(|at| {
            at.and_then(|at| self.all.get(at)).is_some_and(|t| kind(t) == TokenKind::Word)
        })
    }
}
