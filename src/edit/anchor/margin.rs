//! A match that starts inside its line's indentation.
//!
//! The blanks before such a match stay in front of the first new line, and of no other. That is
//! right if `find` is a fragment and the later lines of `replace` have the file's indentation. It
//! is wrong if both texts lost the same margin.

use super::indent::Indenter;
use super::{Anchor, Miss, Tolerance};
use crate::edit::index::Lines;
use crate::edit::lines::{Line, split};

/// Leaves an anchor as it is, gives its new lines the lost margin, or refuses.
pub fn settle(lines: &Lines, mut anchor: Anchor) -> Result<Anchor, Miss> {
    let span = anchor.span.clone();
    let top = lines.line_of(span.start);
    let (start, whole) = (lines.start(top), lines.get(top));
    if span.start <= start || span.start > start + whole.indent.len() {
        return Ok(anchor);
    }
    let matched = &lines.text[span.clone()];
    let (old, new) = (split(matched, lines.breaker), split(&anchor.text, lines.breaker));
    if old[0].is_blank() {
        return Ok(anchor);
    }
    // Nobody cuts an indentation in two on purpose, so a part of one is taken for all of it.
    let (given, is_cut) = (old[0].indent, !old[0].indent.is_empty());
    let unclear = Err(Miss::Unclear(span.clone()));

    if new.len() == 1 && new[0].is_blank() && matched.ends_with(lines.breaker) {
        // The blanks before the match would go to the next line.
        if !is_cut || !anchor.text.is_empty() {
            return unclear;
        }
        anchor.span.start = start;
        anchor.tolerate(Tolerance::Indentation);
        return Ok(anchor);
    }
    if !new[0].is_blank() && new[0].indent != given {
        // Either this moves the line, or `replace` has the margin that `find` lacks.
        return unclear;
    }
    let later: Vec<_> = new[1..].iter().filter(|line| !line.is_blank()).collect();
    let Some(second) = later.first() else { return Ok(anchor) };

    if old[1..].iter().any(|line| !line.text.is_empty()) {
        // The later lines of `find` are as in the file, so only the first line's depth is in doubt.
        let is_real_depth = old[1..].iter().any(|line| !line.is_blank() && line.indent == given);
        let is_stray = |(index, line): (usize, &&Line)| {
            let moved = line.body == old[0].body && !old[1..].iter().any(|o| o.text == line.text);
            line.indent == given && (moved || (!is_real_depth && (is_cut || index == 0)))
        };
        return if later.iter().enumerate().any(is_stray) { unclear } else { Ok(anchor) };
    }

    let opens = opens_a_block(&new[0], second);
    let fits = |margin: &str| {
        later.iter().all(|line| line.indent.starts_with(margin))
            && (!opens || second.indent != margin)
    };
    match (is_cut, fits(whole.indent)) {
        (false, true) => return Ok(anchor),
        (true, false) if fits(given) && (opens || second.indent == given) => {}
        _ => return unclear,
    }
    let indenter = Indenter::learn(&old[..1], &[whole], &new, lines, top);
    let mut text = [new[0].text, new[0].end].concat();
    for line in &new[1..] {
        if !line.is_blank() {
            let Some(indent) = indenter.as_ref().and_then(|it| it.apply(line.indent)) else {
                return unclear;
            };
            text += &indent;
        }
        text.extend([line.body, line.trail, line.end]);
    }
    anchor.text = text;
    anchor.tolerate(Tolerance::Indentation);
    Ok(anchor)
}

/// Whether `next` belongs deeper than `line`, in the languages where that matters or is usual.
fn opens_a_block(line: &Line, next: &Line) -> bool {
    let count = |brackets: [char; 3]| line.body.matches(brackets).count();
    let is_item = |line: &Line| line.body.starts_with("- ");
    let comments = [" #", " //"].iter().flat_map(|mark| line.body.match_indices(mark));
    let mut codes = comments.map(|(at, _)| line.body[..at].trim_end()).chain([line.body]);
    codes.any(|code| code.ends_with([':', '{', '(', '[']) || ends_in_a_yaml_header(code))
        || count(['(', '[', '{']) > count([')', ']', '}'])
        || (is_item(line) && !is_item(next) && !next.body.starts_with('#'))
}

/// As `run: |`, `text: >-`, `base: &base` and `set: !!set` do, whose value is on the next lines.
fn ends_in_a_yaml_header(code: &str) -> bool {
    let is_header = |word: &str| {
        (word.starts_with(['&', '!']) && word.ends_with(char::is_alphanumeric))
            || matches!(word.trim_end_matches(|c: char| "+-123456789".contains(c)), "|" | ">")
    };
    let value = code.rsplit_once(": ").map(|(_, value)| value).or(code.strip_prefix("- "));
    value.is_some_and(|value| value.split_whitespace().all(is_header))
}
