//! What must hold for any file and request. The fuzz targets and the seeded tests check these.

use std::path::PathBuf;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::anchor::{Document, Miss, nearest};
use super::disk::change::Change;
use super::disk::stored::{load, store};
use super::encoding::Decoded;
use super::excerpt::Excerpts;
use super::index::Lines;
use super::lines::{BOM, is_blank, plain, typed};
use super::plan::{Plan, Source};
use super::request::Query;
use super::{Reason, Splice, Tolerance, locate, read};

/// Separates the parts of an input.
const SEPARATOR: u8 = 1;

/// The input is a file, `find` and `replace`.
pub fn check_anchor(data: &[u8]) {
    let mut parts = data.splitn(3, |&byte| byte == SEPARATOR);
    let file = parts.next().unwrap_or_default();
    let [find, replace] =
        [(); 2].map(|()| String::from_utf8_lossy(parts.next().unwrap_or_default()));
    let Ok(decoded) = Decoded::new(file, None) else { return };
    let outcome = locate(file, &find, &replace);
    check_exact(file, &find, &replace, &outcome);

    let document = Document::new(&decoded.text);
    let excerpts = Excerpts::new(&document.lines, true);
    match document.anchor(&find, &replace) {
        Ok(anchor) => {
            excerpts.diff(&anchor);
            if let Ok(splice) = &outcome {
                check_splice(file, &decoded.text[anchor.span.clone()], splice);
                check_no_new_bytes(&decoded, file, splice);
                check_retry(file, &find, &replace, splice);
                check_words(&decoded.text[anchor.span], &find, &anchor.tolerances);
                check_words(&anchor.text, &replace, &anchor.tolerances);
            }
        }
        Err(Miss::Several(spans)) => assert!(spans.len() > 1),
        Err(_) => {
            document.already_has(&find, &replace);
            for near in nearest::rank(&document, &find) {
                assert!(!near.lines.is_empty() && near.lines.end <= document.lines.count());
                excerpts.block(near.lines, near.focus, 100);
            }
        }
    }
    // However it is read, a request that changes nothing must leave every byte alone.
    let idle = locate(file, &find, &find);
    assert!(idle.is_err(), "replacing find by itself gave {idle:?}");
    check_pasting_back(&document, &find);
}

/// A unique exact match is a plain replace unless it shows a known slip. Several are refused.
fn check_exact(file: &[u8], find: &str, replace: &str, outcome: &Result<Splice, Reason>) {
    let Some(text) =
        std::str::from_utf8(file).ok().filter(|t| !t.contains('\0') && !find.is_empty())
    else {
        return;
    };
    let starts_here = |at: &usize| file[*at..].starts_with(find.as_bytes());
    match (0..file.len()).filter(starts_here).count() {
        0 => {}
        // Beside a CR, new lines get the file's line ends.
        1 if text.contains('\r')
            && (find.starts_with('\n') || !find.contains('\n') && replace.contains('\n')) => {}
        // The file's byte-order mark is not doubled.
        1 if text.starts_with(BOM) && replace.starts_with(BOM) && find != replace => {}
        1 if find == replace => assert_eq!(outcome, &Err(Reason::NoChange)),
        1 => {
            let before = &text[..text.find(find).expect("it was counted")];
            let lead = before.rsplit(['\n', '\r']).next().unwrap_or("").trim_start_matches(BOM);
            let in_margin = before.ends_with(is_blank) && lead.chars().all(is_blank);
            let plain = text.replacen(find, replace, 1);
            let has = |signs: &[&str]| signs.iter().any(|sign| plain.contains(sign));
            match outcome {
                Ok(splice) if splice.tolerances == [Tolerance::Indentation] => assert!(in_margin),
                Ok(splice) => assert_eq!(spliced(file, splice), plain.as_bytes()),
                Err(Reason::Unclear) => assert!(in_margin),
                Err(Reason::AlreadyApplied) => {
                    let [text, find, replace] = [text, find, replace].map(without_blanks);
                    assert!(text.contains(replace.trim_end()) && replace.contains(&find));
                }
                Err(Reason::MaskInReplace) => assert!(has(&["***", "...", "«red", "[RED"])),
                Err(Reason::PartOfNumber) => {
                    let edges = [before.len(), before.len() + find.len()];
                    assert!(edges.into_iter().any(|at| super::lines::splits_word(text, at)));
                }
                Err(Reason::OtherEncoding(_)) => assert!(!replace.is_ascii()),
                Err(other) => panic!("a unique exact match gave {other:?}"),
            }
        }
        _ => assert_eq!(outcome, &Err(Reason::Ambiguous)),
    }
}

fn without_blanks(text: &str) -> String {
    text.replace(is_blank, "").replace(BOM, "")
}

/// A file in an unknown encoding gains no byte beyond ASCII that the match did not have.
fn check_no_new_bytes(decoded: &Decoded, file: &[u8], splice: &Splice) {
    let is_known = |byte: &u8| byte.is_ascii() || file[splice.span.clone()].contains(byte);
    assert!(!decoded.is_assumed() || splice.bytes.iter().all(is_known));
}

/// Whole lines that were put in before or after others are not put in again.
fn check_retry(file: &[u8], find: &str, replace: &str, splice: &Splice) {
    let is_lines = |text: &str| {
        text.ends_with('\n') && !text.trim().is_empty() && !text.contains(['\r', '\0', '\u{feff}'])
    };
    let inserts = replace.starts_with(find) || replace.ends_with(&["\n", find].concat());
    let starts_line = file[..splice.span.start].last().is_none_or(|&byte| byte == b'\n');
    let is_plain = splice.tolerances.is_empty() && file.is_ascii() && !file.contains(&0);
    if is_plain && inserts && starts_line && is_lines(find) && is_lines(replace) {
        let again = locate(&spliced(file, splice), find, replace);
        assert!(again.is_err(), "the same insertion gave {again:?}");
    }
}

fn spliced(file: &[u8], splice: &Splice) -> Vec<u8> {
    [&file[..splice.span.start], &splice.bytes, &file[splice.span.end..]].concat()
}

/// The span holds the matched text, and the change that is written keeps every other byte.
fn check_splice(file: &[u8], matched: &str, splice: &Splice) {
    if std::str::from_utf8(file).is_ok_and(|text| !text.contains('\0')) {
        assert_eq!(&file[splice.span.clone()], matched.as_bytes());
    }
    let change =
        Change::new(PathBuf::new(), file, [(splice.span.clone(), &splice.bytes[..])].into_iter());
    assert_eq!(change.apply(file), Some(spliced(file, splice)));
}

/// The file's text and the request's differ in nothing but what was tolerated.
fn check_words(actual: &str, given: &str, tolerances: &[Tolerance]) {
    let has = |tolerance| tolerances.contains(&tolerance);
    let essence = |text: &str| -> Vec<char> {
        let visible = text.chars().filter(|&c| !is_blank(c) && !matches!(c, '\n' | '\u{feff}'));
        let ascii = |c| typed(c).map_or_else(|| vec![plain(c)], |text| text.chars().collect());
        let mut essence: Vec<_> = visible.nfd().flat_map(ascii).collect();
        // Composing may reorder a letter's accents, so they go last, in a fixed order.
        essence.sort_by_key(|&c| (canonical_combining_class(c) != 0).then_some(c));
        essence
    };
    let (actual, given) = (essence(actual), essence(given));
    if !has(Tolerance::Escaping) && !has(Tolerance::LineNumbers) {
        assert_eq!(actual, given);
    } else if !given.windows(2).any(|pair| pair == ['\\', 'u']) {
        let mut given = given.iter();
        assert!(
            actual.iter().all(|c| given.any(|other| other == c)),
            "{actual:?} is not in the request"
        );
    }
}

/// Each region that a search shows can be pasted back as `find`.
fn check_pasting_back(document: &Document, text: &str) {
    let is_plain_text = !text.is_empty() && !text.contains(|c| "\\.+*?()|[]{}^$".contains(c));
    let query = Query {
        path: String::new(),
        text: text.to_owned(),
        context_lines: 1,
        max_matches: 3,
        encoding: None,
    };
    let Some(Ok(found)) = is_plain_text.then(|| read::search(document, &query, false)) else {
        return;
    };
    let is_hollow = |region: &str| {
        Lines::new(region).iter().all(|l| l.body.bytes().all(|b| b.is_ascii_digit()))
    };
    for region in
        found.regions.iter().filter(|region| !is_hollow(region) && !region.contains(['\r', '…']))
    {
        let outcome = document.anchor(region, region);
        let is_literal = document.lines.text.contains(region.as_str());
        assert!(outcome.is_ok() || is_literal, "{region:?} gave {outcome:?}");
    }
}

/// The input is two files, then `find` and `replace` for edits that go to each in turn.
pub fn check_batch(data: &[u8]) {
    let parts: Vec<_> = data.split(|&byte| byte == SEPARATOR).take(18).collect();
    let Some((files, requests)) = parts.split_first_chunk::<2>() else { return };
    let [Ok(first), Ok(second)] = files.map(|file| Decoded::new(file, None)) else { return };
    let sources = [Source::new(&first), Source::new(&second)];
    let edits: Vec<_> = requests
        .as_chunks::<2>()
        .0
        .iter()
        .enumerate()
        .map(|(index, pair)| (index % 2, pair.map(String::from_utf8_lossy)))
        .collect();
    let place = |(file, [find, replace]): &(usize, [std::borrow::Cow<str>; 2])| {
        sources[*file].place(*file, find, replace)
    };
    let write = |plan: &Plan| {
        let groups = plan.by_file(2)?;
        Some([0, 1].map(|file| {
            let splices = groups[file].iter().map(|edit| (edit.span.clone(), &edit.bytes[..]));
            Change::new(PathBuf::from(file.to_string()), files[file], splices)
        }))
    };
    let written = write(&Plan::new(edits.iter().map(place).collect()));
    assert_eq!(
        written,
        write(&Plan::new(edits.iter().rev().map(place).collect())),
        "order matters"
    );

    // There is something to write exactly if each edit has a place and no byte has two edits.
    let alone: Option<Vec<_>> = edits.iter().map(|edit| place(edit).ok()).collect();
    let mut alone = alone.filter(|all| {
        let clash = |i: usize, j: usize| {
            all[i].file == all[j].file
                && all[i].span.start < all[j].span.end
                && all[j].span.start < all[i].span.end
        };
        !(0..all.len()).any(|i| (0..i).any(|j| clash(i, j)))
    });
    assert_eq!(written.is_some(), alone.is_some());
    let (Some(written), Some(alone)) = (written, &mut alone) else { return };

    alone.sort_by_key(|edit| std::cmp::Reverse(edit.span.start));
    for (file, change) in written.iter().enumerate() {
        let mut expected = files[file].to_vec();
        for edit in alone.iter().filter(|edit| edit.file == file) {
            expected.splice(edit.span.clone(), edit.bytes.iter().copied());
        }
        assert_eq!(change.apply(files[file]).as_ref(), Some(&expected));
        check_rollback(change, files[file], &expected);
    }
}

/// A stored change takes the file back, also from a write that stopped half-way.
fn check_rollback(change: &Change, old: &[u8], new: &[u8]) {
    let mut change = change.clone();
    change.original = Some(old.to_vec()).filter(|old| !old.is_empty());
    let stored = store([&change]);
    assert_eq!(load(&stored), Ok(vec![change.clone()]));
    assert!(load(&stored[..stored.len() - 1 - new.len() % stored.len() / 2]).is_err());

    let half = new.len() / 2;
    let torn = [&new[..half], old.get(half..).unwrap_or_default()].concat();
    for content in [new, &torn] {
        assert_eq!(change.take_back(content).as_deref(), Some(old));
    }
    assert_eq!(change.take_back(&[new, old, b"!"].concat()), None);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    const PIECES: [&str; 37] = [
        "a",
        "b",
        "ab",
        "if x:",
        "1",
        "2|",
        "3\t",
        ".",
        " ",
        "  ",
        "    ",
        "\t",
        "\n",
        "\n",
        "\n",
        "\n    ",
        "\r\n",
        "\"",
        "“",
        "'",
        "’",
        "key=",
        "***",
        "\u{a0}",
        "\\",
        "\\n",
        "é",
        "語",
        "\u{feff}",
        "e\u{301}",
        "\u{323}",
        "-",
        "--",
        "—",
        "...",
        "…",
        "\u{1112}\u{1161}",
    ];

    fn text(most: usize) -> impl Strategy<Value = String> {
        prop::collection::vec(select(&PIECES[..]), 0..most).prop_map(|pieces| pieces.concat())
    }

    /// How to make a request from a file: which part, how it is changed and how it is bent.
    type Recipe = (Index, usize, Index, String, u8);

    fn recipe() -> impl Strategy<Value = Recipe> {
        (any::<Index>(), 1..24usize, any::<Index>(), text(4), 0..16u8)
    }

    fn request(file: &str, (start, length, at, insert, bend): Recipe) -> [Vec<u8>; 2] {
        let find: Vec<_> =
            file.chars().skip(start.index(file.chars().count() + 1)).take(length).collect();
        let (head, tail) = find.split_at(at.index(find.len() + 1));
        let replace =
            head.iter().copied().chain(insert.chars()).chain(tail.iter().skip(1).copied());
        [String::from_iter(&find), String::from_iter(replace)].map(|text| {
            let bent = match bend {
                0 => text.replace("\r\n", "\n"),
                1 => text.replace("\n    ", "\n"),
                2 => text.replace('\n', "\n  "),
                3 => text.replace('\t', "    "),
                4 => text.replace('\n', " \n"),
                5 => text.replace('"', "\\\"").replace('\n', "\\n"),
                6 => text.chars().map(plain).collect(),
                7 => text.lines().zip(1..).map(|(line, n)| format!("{n}|{line}\n")).collect(),
                8 => text.lines().zip(1..).map(|(line, n)| format!("{n}|{n}|{line}\n")).collect(),
                9 => text.nfc().collect(),
                10 => text.replace('—', "--").replace('…', "..."),
                11 => text.replace("  ", " "),
                _ => text,
            };
            bent.into_bytes()
        })
    }

    fn saved(file: &str, encoding: u8) -> Vec<u8> {
        match encoding {
            0 => "\u{feff}"
                .encode_utf16()
                .chain(file.encode_utf16())
                .flat_map(u16::to_le_bytes)
                .collect(),
            1 => file.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect(),
            2 => [b"\xe9", file.as_bytes()].concat(),
            _ => file.into(),
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(3000))]

        #[test]
        fn anchors_hold(file in text(40), recipe in recipe(), encoding in 0..10u8) {
            let [find, replace] = request(&file, recipe);
            check_anchor(&[saved(&file, encoding), find, replace].join(&SEPARATOR));
        }

        #[test]
        fn batches_hold(files in [text(60), text(60)], recipes in prop::collection::vec(recipe(), 1..5), encoding in 0..10u8) {
            let mut parts = vec![saved(&files[0], encoding), files[1].clone().into_bytes()];
            parts.extend(recipes.into_iter().enumerate().flat_map(|(n, recipe)| request(&files[n % 2], recipe)));
            check_batch(&parts.join(&SEPARATOR));
        }
    }
}
