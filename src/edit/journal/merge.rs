//! Taking back one edit of a file while later ones stay.

use std::ops::Range;

use similar::DiffTag;

use crate::edit::compare;
use crate::edit::disk::change::Change;

/// The runs of lines in which two texts differ: where each is in `old`, and what `new` has there.
///
/// None reaches into the lines with which both texts start or end.
pub fn differences<'a>(old: &[u8], new: &'a [u8]) -> Vec<(Range<usize>, &'a [u8])> {
    let [a, b] = [old, new].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
    let head = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let from_end = a[head..].iter().rev().zip(b[head..].iter().rev());
    let tail = from_end.take_while(|(a, b)| a == b).count();
    let size = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut in_old, mut in_new) = (size(&a[..head]), size(&a[..head]));
    let (a, b) = (&a[head..a.len() - tail], &b[head..b.len() - tail]);

    let mut found = Vec::new();
    for (tag, from, to) in compare::steps(a, b) {
        let (from, to) = (in_old..in_old + size(&a[from]), in_new..in_new + size(&b[to]));
        (in_old, in_new) = (from.end, to.end);
        found.extend((tag != DiffTag::Equal).then(|| (from, &new[to])));
    }
    found
}

/// The [`differences`] that a change made to `old`, found within the lines of each of its passages.
fn differences_by<'a>(change: &Change, old: &[u8], new: &'a [u8]) -> Vec<(Range<usize>, &'a [u8])> {
    let (mut runs, mut shift) = (Vec::<[Range<usize>; 2]>::new(), 0isize);
    for (at, from, to) in change.passages() {
        let start = memchr::memrchr(b'\n', &old[..at]).map_or(0, |it| it + 1);
        let end = at + from.len();
        let end = memchr::memchr(b'\n', &old[end..]).map_or(old.len(), |it| end + it + 1);
        let earlier = runs.pop_if(|[run, _]| start < run.end).map(|runs| runs.map(|it| it.start));
        let [start, new_start] = earlier.unwrap_or([start, start.wrapping_add_signed(shift)]);
        shift += to.len() as isize - from.len() as isize;
        runs.push([start..end, new_start..end.wrapping_add_signed(shift)]);
    }
    let within = |[from, to]: [Range<usize>; 2]| {
        let found = differences(&old[from.clone()], &new[to]).into_iter();
        found.map(move |(span, text)| (from.start + span.start..from.start + span.end, text))
    };
    runs.into_iter().flat_map(within).collect()
}

/// The change that takes `edit` out of `now`. `then` is the file as the edit left it, and `later`
/// leads from there to `now`.
///
/// None if `later` changed the lines of the edit.
pub fn take_back(edit: &Change, later: &Change, then: &[u8], now: &[u8]) -> Option<Change> {
    let (inverse, later) = (edit.inverse(), differences_by(later, then, now));
    let slides = Vec::from_iter(later.iter().map(|(span, text)| slide(then, span, text)));
    let mut later = later.iter().peekable();
    let (mut splices, mut shift) = (Vec::new(), 0isize);
    for (at, old, new) in inverse.passages() {
        for (span, text) in differences(old, new) {
            let span = at + span.start..at + span.end;
            // Beside equal lines, nobody can tell which of them the edit made. So each later change
            // must be clear of all of them, on one side.
            let [first, last] = slide(then, &span, text);
            if slides.iter().any(|[up, down]| (up.end <= first.start) == (down.start >= last.end)) {
                return None;
            }
            // Where lines were deleted, a change right beside them leaves their place open.
            let is_before = |other: &Range<usize>| {
                other.end < span.start || (other.end == span.start && !span.is_empty())
            };
            while let Some((other, theirs)) = later.next_if(|(other, _)| is_before(other)) {
                shift += theirs.len() as isize - other.len() as isize;
            }
            let may_touch = !span.is_empty() && (text.is_empty() || text.ends_with(b"\n"));
            let clashes = |start| start < span.end || (start == span.end && !may_touch);
            if later.peek().is_some_and(|(other, _)| clashes(other.start)) {
                return None;
            }
            let start = span.start.checked_add_signed(shift)?;
            splices.push((start..start + span.len(), text));
        }
    }
    Some(Change::new(edit.path.clone(), now, splices.into_iter()))
}

/// The first and the last place in `text` at which putting `new` for `span` gives the same result.
/// They differ where lines are only added or only removed, beside lines that are like them.
fn slide(text: &[u8], span: &Range<usize>, new: &[u8]) -> [Range<usize>; 2] {
    let piece = match (span.is_empty(), new.is_empty()) {
        (true, _) => new,
        (_, true) => &text[span.clone()],
        _ => &[],
    };
    let is_equal = |(a, b): &(&u8, &u8)| a == b;
    let (before, after) = (&text[..span.start], &text[span.end..]);
    let up = before.iter().rev().zip(piece.iter().rev().cycle()).take_while(is_equal).count();
    let down = after.iter().zip(piece.iter().cycle()).take_while(is_equal).count();
    let starts_a_line = |at: usize| at == 0 || text[at - 1] == b'\n';
    let up = (1..=up).rfind(|by| starts_a_line(span.start - by)).unwrap_or(0);
    let down = (1..=down).rfind(|by| starts_a_line(span.end + by)).unwrap_or(0);
    [span.start - up..span.end - up, span.start + down..span.end + down]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undone(before: &str, then: &str, now: &str) -> Option<String> {
        let [before, then, now] = [before, then, now].map(str::as_bytes);
        let whole = |old, new| Change::whole("a".into(), old, new);
        let change = take_back(&whole(before, then), &whole(then, now), then, now)?;
        String::from_utf8(change.apply(now)?).ok()
    }

    #[test]
    fn later_edits_of_other_lines_stay_and_others_are_a_conflict() {
        for (before, then, now, wanted) in [
            ("a\nb\nc\n", "a\nB\nc\n", "0\nA\nB\nC\n", Some("0\nA\nb\nC\n")),
            ("a\nb\nc\n", "A\nb\nC\n", "A\nx\ny\nC\n", Some("a\nx\ny\nc\n")),
            ("a\n", "a\nx\n", "a\nx\ny\n", Some("a\ny\n")),
            ("a\nb\nc\nd\n", "a\nc\nd\n", "a\nc\nD\n", Some("a\nb\nc\nD\n")),
            ("a\nb\n", "a\nB\n", "a\nB 2\n", None),
            ("a\n", "a\nx\ny\n", "a\nx\nz\ny\n", None),
            ("a\nb\nc\n", "a\nc\n", "a\nx\nc\n", None),
            ("@l\nb\n", "@l\na\n@l\nb\n", "@p\na\n@l\nb\n", None),
            ("@l\nb\n", "@l\na\n@l\nb\n", "@l\n@c\na\n@l\nb\n", None),
            ("@l\na\n@l\nb\n", "@l\nb\n", "0\n@p\nb\n", None),
            ("a\n", "b\n", "b\nb\n", None),
            ("a\n\nb\n", "a\n\nf\n\nb\n", "A\n\nf\n\nB\n", Some("A\n\nB\n")),
            ("a\n\nb\n", "a\n\nf\n\nb\n", "a\n\nf\n\ng\n\nb\n", Some("a\n\ng\n\nb\n")),
            ("a\n\nb\n", "a\n\nf\n\nb\n", "a\n\ng\n\nf\n\nb\n", Some("a\n\ng\n\nb\n")),
            ("a\nb", "a\nb\n", "a\nb\nc\n", None),
        ] {
            assert_eq!(undone(before, then, now).as_deref(), wanted, "{then:?} in {now:?}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded::cases(300))]

        #[test]
        fn a_merge_fits_the_file(before in "[ab\n]{0,20}", then in "[ab\n]{0,20}", now in "[ab\n]{0,20}") {
            assert_eq!(undone(&before, &then, &then), Some(before.clone()));
            if let Some(merged) = undone(&before, &then, &now) {
                assert_eq!(merged.len() + then.len(), now.len() + before.len());
            }
        }
    }
}
