//! Requests bent in one way or several, and the only right outcome of each.

use crate::edit::{Reason, locate};

fn edit(file: &[u8], find: &str, replace: &str) -> Result<Vec<u8>, Reason> {
    let splice = locate(file, find, replace)?;
    Ok([&file[..splice.span.start], &splice.bytes, &file[splice.span.end..]].concat())
}

/// Each row is a file, `find`, `replace` and the file afterwards.
#[track_caller]
fn writes(rows: &[[&str; 4]]) {
    for [file, find, replace, after] in rows {
        let got =
            edit(file.as_bytes(), find, replace).map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(got.as_deref(), Ok(*after), "{find:?} to {replace:?} in {file:?}");
    }
}

#[track_caller]
fn refuses(reason: Reason, rows: &[[&str; 3]]) {
    for [file, find, replace] in rows {
        let got =
            edit(file.as_bytes(), find, replace).map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(got, Err(reason.clone()), "{find:?} to {replace:?} in {file:?}");
    }
}

#[test]
fn an_exact_match_wins_and_is_written_as_given() {
    writes(&[
        ["a\n  b\na\nb\n", "a\nb", "c", "a\n  b\nc\n"],
        ["say(\"a\")\n", "\"a\"", r#""a\n\"b\"""#, "say(\"a\\n\\\"b\\\"\")\n"],
        ["1|a\na\n", "1|a", "1|b", "1|b\na\n"],
        ["a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", "a\nb\n"],
    ]);
}

#[test]
fn part_of_a_number_is_not_changed() {
    refuses(
        Reason::PartOfNumber,
        &[
            ["limit = 10\n", "limit = 1", "limit = 2"],
            ["limit = 10\n", "limit = 1", ""],
            ["limit = 10\n", "limit = 1", "limit = 1\nfloor = 0"],
            ["ms = 30_000\n", "ms = 30", "ms = 60"],
            ["rate = 1.5\n", "rate = 1", "rate = 2"],
            ["wait(120 ms)\n", "20 ms", "30 ms"],
            ["wait(0.5 s)\n", "5 s", "7 s"],
        ],
    );
    writes(&[
        ["limit = 10\n", "limit = 1", "most = 1", "most = 10\n"],
        ["It is 1. Then\n", "is 1", "is 2", "It is 2. Then\n"],
        ["width: 1px\n", "width: 1", "width: 2", "width: 2px\n"],
        ["v1_old\n", "v1", "v2", "v2_old\n"],
        ["0..5\n", "0", "1", "1..5\n"],
    ]);
}

#[test]
fn several_places_are_ambiguous() {
    refuses(
        Reason::Ambiguous,
        &[
            ["aaa", "aa", "b"],
            ["x\nx\nx\n", "x\nx\n", ""],
            ["  a\n  b\n    a\n    b\n", "a\nb", "c"],
            ["x\n\nx\n", "7|x", "y"],
            ["a  b\na   b\n", "a b", "c"],
            ["a—b…\na--b…\n", "a--b...", "c"],
            ["e\u{301} é\né e\u{301}\n", "é é", "c"],
        ],
    );
}

#[test]
fn line_ends_stay_the_files() {
    writes(&[
        ["a\r\nb\r\n", "a", "a\nc", "a\r\nc\r\nb\r\n"],
        ["a\r\nb\r\nc", "\nb", "", "a\r\nc"],
        ["a\r\nb\r\n", "\nb", "\nb\nc", "a\r\nb\r\nc\r\n"],
        ["a\r\nb 1\nc\r\nd\n", "a\nb 1\nc\nd", "a\nb 2\nc\nd", "a\r\nb 2\nc\r\nd\n"],
        ["a\rb\r", "a\nb", "a\nc\nb", "a\rc\rb\r"],
        ["a\nb\n", "a\r\nb", "a\r\nc\r\nb", "a\nc\nb\n"],
        ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
        ["a\nb", "a\nb\n  ", "a\nc\n  ", "a\nc"],
        ["a\n ", "a\n\n", "b\n\n", "b\n "],
        ["a\nb", "b\n", "c\nd\n", "a\nc\nd"],
        ["a\nb", "a\nb\n", "a\n", "a"],
        ["  a\r\n  b\r\n a\r\n b\r\n", "  a\n  b", "  c", "  c\r\n a\r\n b\r\n"],
    ]);
}

#[test]
fn blanks_that_the_edit_leaves_alone_stay() {
    writes(&[
        ["a  \n \nb 1\t\nc\n", "a\n\nb 1\nc", "a\n\nb 2\nc", "a  \n \nb 2\t\nc\n"],
        ["a\nb 1\n", "a \nb 1 ", "a \nb 2 ", "a\nb 2\n"],
        ["a\n  \nb\n  c\n", "a\n\nb\n", "a\n", "a\n  c\n"],
        ["a\nb\n", "\na\nb\n\n  ", "\na\nc\n\n  ", "a\nc\n"],
        ["\u{feff}  a\n  b\n", "a\nb", "z\na\nb", "\u{feff}  z\n  a\n  b\n"],
    ]);
}

#[test]
fn replace_is_indented_as_find_had_to_be() {
    writes(&[
        [
            "    if a:\n        b\n",
            "if a:\n    b",
            "if a:\n    if c:\n        b\n\nd",
            "    if a:\n        if c:\n            b\n\n    d\n",
        ],
        ["a\nb\n", "  a\n  b", "  a\n      c\n  b", "a\n    c\nb\n"],
        [
            "\tif a {\n\t\tb\n\t}\n",
            "if a {\n    b\n}",
            "if a {\n    b\n        c\n}",
            "\tif a {\n\t\tb\n\t\t\tc\n\t}\n",
        ],
        ["\ta\n\tb\n", "a\nb", "if c {\n    a\n}\nb", "\tif c {\n\t\ta\n\t}\n\tb\n"],
        ["\ta\n\tb\n", "a\nb", "/*\n * c\n */\na\nb", "\t/*\n\t * c\n\t */\n\ta\n\tb\n"],
        [
            "f:\n    a\n    b\n",
            "  a\n  b",
            "  if c:\n    a\n  b",
            "f:\n    if c:\n        a\n    b\n",
        ],
        ["f:\n    a\n", "f:\n  a", "f:\n  if c:\n    a", "f:\n    if c:\n        a\n"],
        ["f:\n  a\n", "f:\n\ta", "f:\n\tif c:\n\t\ta", "f:\n  if c:\n    a\n"],
        ["all:\n\tcc a\n", "    cc a", "\tcc a\n\tcc b", "all:\n\tcc a\n\tcc b\n"],
        [
            "    a\n\tb\n",
            "    a\n        b",
            "    a\n        b\n            c",
            "    a\n\tb\n\t    c\n",
        ],
        ["  a\n  b\nc\n", "a\nb\n", "", "c\n"],
        ["    a\n    b\n", "a\nb", "if c:\n    a\n    b", "    if c:\n        a\n        b\n"],
        // Only the first line lost its indentation, as a fragment does.
        ["  a(“x”)\n  b\n", "a(\"x\")\n  b", "a(\"x\")\n  c\n  b", "  a(“x”)\n  c\n  b\n"],
        [
            "\t\ta\n\t\tb\n",
            "a\n        b",
            "a\n            c\n        b",
            "\t\ta\n\t\t\tc\n\t\tb\n",
        ],
        // Every line lost it, so lines can change but not move.
        ["  if a:\n    b(1)\n", "if a:\nb(1)", "if a:\nb(2)", "  if a:\n    b(2)\n"],
    ]);
}

#[test]
fn indentation_is_never_guessed() {
    refuses(
        Reason::Unclear,
        &[
            ["  if a:\n    b\n", "if a:\nb", "if a:\nb\nc"],
            ["a\nb\n", "    a\n    b", "    a\n  b"],
            // Either replace has the file's margin already, or it moves the block.
            ["    a\n    b\n", "a\nb", "    a\n    c"],
            ["    a\n    b\n", "a \n", ""],
            // The same edit sent twice must not indent twice.
            ["    a\n    b\n", "  a\n  b", "    a\n    b"],
            ["    a(\"x\")\n", r#"a(\"x\")"#, "a(\\\"x\\\")\nb()"],
        ],
    );
}

#[test]
fn other_words_numbers_or_nesting_are_not_a_match() {
    refuses(
        Reason::NotFound,
        &[
            ["  a\n  n = 10\n", "a\nn = 1", "a\nn = 2"],
            ["a\r\nn = 1.5\r\n", "a\nn = 1", "a\nn = 2"],
            ["max_n = 1\r\nb\r\n", "n = 1\nb", "n = 2\nb"],
            ["  a\n  return x + 1\n", "a\nreturn x", "a\nreturn y"],
            ["  # a\n  b\n", "a\nb", "c\nb"],
            ["if a:\n    b\nc\n", "if a:\n    b\n    c", "if a:\n    b\n    d"],
            ["if a:\n    b\n    c\n", "if a:\n    b\nc", "if a:\n    b\nd"],
            ["a\n\nb\n", "a\nb", "c"],
            ["s = \"a  b\"\n", "s = \"a b\"", "s = \"c\""],
            ["s = 'a  b'\n", "a b", "c"],
            ["s = \"\\\" a  b\"\n", "a b", "c"],
            ["ab c\n", "a b c", "d"],
            ["a — b\n", "a - b", "c"],
            ["a — b\n", "a -", "c"],
            ["a — b\n", "- b", "c"],
            ["wait…\n", "wait..", "c"],
            ["cafe\u{301} = 1\n", "cafe = 1", "c"],
            ["cafe\u{301} = 1\n", "cafè = 1", "c"],
            ["a  =\u{338} b\n", "a =", "c"],
            ["x²\n", "x2", "c"],
            ["a\nx\n", "3|5|x", "y"],
            ["Total\n", "total", "sum"],
            ["a", "\n", "b"],
            ["7|a\n", "1|a", "1|b"],
            ["x\n\"a\",\n\"b\",\n", "1: \"a\",\n2: \"b\",", "1: \"c\","],
            ["a\nb\n", "1|a\n3|b", "c"],
            ["a\nb\n", " \t", "c"],
        ],
    );
}

#[test]
fn typography_and_tabs_stay_the_files() {
    writes(&[
        [
            "# don’t “run” it\u{a0}now\n",
            "don't \"run\" it now",
            "don't \"stop\" it now",
            "# don’t “stop” it\u{a0}now\n",
        ],
        ["say(\"a\")\n", "say(“a”)", "say(“a”, “b”)", "say(\"a\", \"b\")\n"],
        ["# the “fast” path\n", "# the \"fast\" path", "x = \"fast\"", "x = \"fast\"\n"],
        ["#define A\t1\n", "#define A    1", "#define A    2", "#define A\t2\n"],
        ["他说“你好”就走了\n", "说\"你好\"就", "说\"再见\"就", "他说“再见”就走了\n"],
        ["a “b”\nc\nd\n", "a \"b\"\nc\nd", "c\nd\na \"b\"", "c\nd\na “b”\n"],
    ]);
}

#[test]
fn accents_match_however_they_are_composed() {
    writes(&[
        ["cafe\u{301} = 1\n", "café = 1", "café = 2", "cafe\u{301} = 2\n"],
        ["café = 1\n", "cafe\u{301} = 1", "cafe\u{301} = 2", "café = 2\n"],
        // A name stays the same name on a new line.
        ["e\u{301} = 1\n", "é = 1", "é = 1\nf(é, à)", "e\u{301} = 1\nf(e\u{301}, à)\n"],
        ["e\u{302}\u{323} 1\n", "ệ 1", "ệ 2", "e\u{302}\u{323} 2\n"],
        ["x \u{1112}\u{1161}\u{11ab} 1 y\n", "한 1", "한 2", "x \u{1112}\u{1161}\u{11ab} 2 y\n"],
        ["はか\u{3099}き 1\n", "がき 1", "がき 2", "はか\u{3099}き 2\n"],
    ]);
}

#[test]
fn aligned_columns_match_and_stay() {
    let file = "\tID   int    // key\n\tName string // shown\n";
    let changed = |old, new| file.replace(old, new);
    writes(&[
        [file, "ID int // key", "ID int // the key", &changed("key", "the key")],
        [file, "ID  int  // key", "ID  i64  // key", &changed("int", "i64")],
        [file, "\tID int // key\n", "\tID int // key\n\tN int\n", &changed("key", "key\n\tN int")],
        ["a: &'a str,   // x\n", "str, // x", "u8, // x", "a: &'a u8,   // x\n"],
        ["f(\"a\",   \"b\")\n", "f(\"a\", \"b\")", "f(\"a\", \"c\")", "f(\"a\",   \"c\")\n"],
        // Padding has no place in a string.
        ["f(a,   b)\n", "f(a, b)", "f(\"a, b\")", "f(\"a, b\")\n"],
    ]);
}

#[test]
fn dashes_and_ellipses_match_their_ascii_and_stay() {
    writes(&[
        ["# a — b… 1\n", "a -- b... 1", "a -- b... 2", "# a — b… 2\n"],
        ["pages 3–5, −1\n", "3-5, -1", "3-6, -1", "pages 3–6, −1\n"],
        ["Loading…\n", "Loading...", "Saving...", "Saving…\n"],
        ["ls --all\n", "ls —all", "ls —all —long", "ls --all --long\n"],
        ["a—b c\n", "a--b c", "a---b c", "a---b c\n"],
        ["wait… now\n", "wait... now", "wait. now", "wait. now\n"],
    ]);
}

#[test]
fn typography_is_not_carried_into_new_text() {
    writes(&[
        ["say(\"good\u{a0}day\")", "say(\"good day\")", "say(\"bye now\")", "say(\"bye now\")"],
        ["say(\"a — b\")", "say(\"a -- b\")", "say(\"git -- c\")", "say(\"git -- c\")"],
        ["run — it now", "run -- it now", "run --it now", "run --it now"],
        ["f(\"wait…\")", "f(\"wait...\")", "f(...rest)", "f(...rest)"],
        ["in 10\u{a0}ms", "in 10 ms", "in 20 ms", "in 20\u{a0}ms"],
        ["1,a\tb,2", "1,a b,2", "1,c d,2", "1,c\td,2"],
    ]);
}

#[test]
fn a_file_keeps_one_byte_order_mark() {
    writes(&[
        ["\u{feff}a\n", "a", "\u{feff}b", "\u{feff}b\n"],
        ["\u{feff}a\n", "\u{feff}a", "\u{feff}b", "\u{feff}b\n"],
        ["\u{feff}a\n", "1|a", "1|\u{feff}b", "\u{feff}b\n"],
        ["\u{feff}a\nb\n", "b", "\u{feff}c", "\u{feff}a\nc\n"],
        ["\u{feff}  a\r\n  b\r\n", "a\nb", "\u{feff}a\nc", "\u{feff}  a\r\n  c\r\n"],
        ["a\n", "a", "\u{feff}a", "\u{feff}a\n"],
    ]);
}

#[test]
fn line_numbers_pasted_twice_are_dropped() {
    writes(&[
        ["a\nb\n", "2|2|b", "2|2|c", "a\nc\n"],
        ["a\nb\n", "2|2|b", "2|c", "a\nc\n"],
        ["b\nb\n", "2|2|b", "c", "b\nc\n"],
        ["a\nb\n", "7|7|a\n8|8|b", "7|7|a\nc\n8|8|b", "a\nc\nb\n"],
        ["a\nb\n", "1\t2|b", "1\t2|c", "a\nc\n"],
        ["a\n\nb\n", "1|1\ta\n2|2\n3|3\tb", "1|1\ta\n2|2\n3|3\tc", "a\n\nc\n"],
        ["b\n2|b\n", "2|2|b", "2|2|c", "b\n2|c\n"],
    ]);
    refuses(Reason::Unclear, &[["a\nb\n", "2|2|b", "2|7|c"], ["a\nb\n", "1\t2|b", "1\t2|b\n2\tc"]]);
}

#[test]
fn replace_is_unescaped_as_find_had_to_be() {
    writes(&[
        [r#"p("a")"#, r#"p(\"a\")"#, r#"p(\"b\")"#, r#"p("b")"#],
        [r#"p("a")"#, r#"p(\"a\")"#, r#"p("b\n")"#, r#"p("b\n")"#],
        [r#"p("a\n")"#, r#"p(\"a\n\")"#, r#"p(\"b\n\")"#, r#"p("b\n")"#],
        [r#"p("a\n")"#, r#"p(\"a\\n\")"#, r#"p(\"b\\t\\n\")"#, r#"p("b\t\n")"#],
        ["p(\"a\")\nq\n", r#"p(\"a\")\nq"#, r#"p(\"a\\n\")\n\tq"#, "p(\"a\\n\")\n\tq\n"],
        ["p(\"a\")\nq\n", "p(\\\"a\\\")\nq", "p(\\\"a\\n\\\")\nq", "p(\"a\\n\")\nq\n"],
        ["  a\r\n  b\r\n", r"a\nb", r"a\nc\nb", "  a\r\n  c\r\n  b\r\n"],
        ["é 😀\n", r"\u00e9 \ud83d\ude00", r"\u00e8 \ud83d\ude00", "è 😀\n"],
    ]);
    refuses(
        Reason::Unclear,
        &[
            [r#"p("a")"#, r#"p(\"a\")"#, r#"p(\"a\n\")"#],
            [r#"p("a")"#, r#"p(\"a\")"#, r#"p("say \"a\"")"#],
            ["p(\"a\")\nq\n", r#"p("a")\nq"#, r#"p("a\n")\nq"#],
            ["p('a')\nq\n", r"p('a')\nq", r"p('a\n')\nq"],
        ],
    );
}

#[test]
fn line_numbers_are_dropped_and_choose_among_equals() {
    writes(&[
        ["a\n\nb\n", "1\ta\n2\n3\tb\n", "1\ta\n2\n3\tc\n", "a\n\nc\n"],
        ["a\nb\n", "41|a\n42|b", "41|a\nc\n42|b", "a\nc\nb\n"],
        ["x\n\nx\n", "3|x", "y", "x\n\ny\n"],
        ["  a\n  b\n", "1:  a\n2:  b", "1:  a\n2:  c", "  a\n  c\n"],
        ["a\nb\n", "  1 | a\n  2 | b", "  1 | a\n  2 | c", "a\nc\n"],
        ["x\n2\ta\n", "2\t2\ta", "2\t2\tb", "x\n2\tb\n"],
        ["x\n9\ta\n", "2\t9\ta", "9\tb", "x\n9\tb\n"],
        ["abcdef\ncd\n", "1\t[…]cd[…]", "1\t[…]CD[…]", "abCDef\ncd\n"],
    ]);
    refuses(
        Reason::Unclear,
        &[["a\nb\n", "1|a\n2|b", "1|a\n+|c\n2|b"], ["x\n2\ta\n", "2\t2\ta", "2\tb"]],
    );
}

#[test]
fn new_text_is_written_in_the_files_encoding() {
    let utf16 = |text: &str, pair: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(pair).collect::<Vec<_>>()
    };
    for (bom, pair) in [
        ("\u{feff}", u16::to_le_bytes as fn(_) -> _),
        ("\u{feff}", u16::to_be_bytes),
        ("", u16::to_le_bytes),
    ] {
        let filler = "😀 line\r\n".repeat(2000);
        let file = |end: &str| utf16(&format!("{bom}{filler}{end}"), pair);
        assert!(edit(&file("café\r\nb\r\n"), "café\nb", "語\nb") == Ok(file("語\r\nb\r\n")));
    }
    assert_eq!(edit(b"a\0b", "a", "c"), Err(Reason::Binary));
}

#[test]
fn a_changed_first_column_is_not_taken_for_a_line_number() {
    edit(b"a\nAlice\t3\n", "17\tAlice\t3", "18\tAlice\t4").unwrap_err();
}

#[test]
fn an_apostrophe_after_a_digit_opens_no_string() {
    writes(&[["# it's\nx\n", r"# it's\nx", r"# v2's\nx", "# v2's\nx\n"]]);
}

#[test]
fn of_two_lines_that_read_alike_the_one_that_stays_keeps_its_bytes() {
    writes(&[
        ["a\n    }\t\n  }\nb\n", "a\n    }\n  }\nb", "a\n  }\nb", "a\n  }\nb\n"],
        ["a\n    }\n  }\t\nb\n", "a\n    }\n  }\nb", "a\n    }\nb", "a\n    }\nb\n"],
    ]);
}

#[test]
fn a_line_that_is_put_in_does_not_take_the_columns_of_the_next() {
    let file = b"//! 6. held\n//!    for a moment, and nothing waits.\n";
    let find = "//! 6. held\n//! for a moment, and nothing waits.";
    let replace = "//! 6. held\n// new\n//! for a moment, and none waits.";
    let wanted = b"//! 6. held\n// new\n//!    for a moment, and none waits.\n";
    assert_eq!(edit(file, find, replace), Ok(wanted.to_vec()));
}

const LOOP: &str = "def f(xs):\n    for x in xs:\n        a(x)\n";

#[test]
fn a_match_inside_the_indentation_gives_new_lines_the_margin() {
    let with = |lines| LOOP.replace("        a(x)\n", lines);
    writes(&[
        [LOOP, "    a(x)", "    a(x)\n    b(x)", &with("        a(x)\n        b(x)\n")],
        [LOOP, "    a(x)\n", "    b(x)\n\n    a(x)\n", &with("        b(x)\n\n        a(x)\n")],
        [LOOP, "    a(x)", "    if x:\n        a(x)", &with("        if x:\n            a(x)\n")],
        [LOOP, "    a(x)\n", "", &with("")],
        ["a:\n  b:\n    c: 1\n", "  c: 1", "  c: 1\n  d: 2", "a:\n  b:\n    c: 1\n    d: 2\n"],
        ["{\r\n\t\ta\r\n}\r\n", "\ta", "\ta\n\tb", "{\r\n\t\ta\r\n\t\tb\r\n}\r\n"],
        ["{\r\n\t\ta\r\n}\r\n", "\ta\n", "\ta\n\tb\n", "{\r\n\t\ta\r\n\t\tb\r\n}\r\n"],
        // A fragment, and later lines that have the file's indentation.
        [LOOP, "    a(x)", "    b(x)", &with("        b(x)\n")],
        [LOOP, "a(x)", "a(x)\n        b(x)", &with("        a(x)\n        b(x)\n")],
        [LOOP, "a(x)", "if x:\n            a(x)", &with("        if x:\n            a(x)\n")],
        ["{\n  a: u8,\n}", "a: u8,", "a: &str,\n  b: u8,", "{\n  a: &str,\n  b: u8,\n}"],
        ["s:\n  a: 1\n", "a: 1", "a: !env A  # B.\n  b: 2", "s:\n  a: !env A  # B.\n  b: 2\n"],
        ["  a\n  b\n", "a\n  b", "a\n  b\n\nc", "  a\n  b\n\nc\n"],
    ]);
    refuses(
        Reason::Unclear,
        &[
            [LOOP, "a(x)", "a(x)\nb(x)"],
            [LOOP, "a(x)\n", ""],
            [LOOP, "a(x)", "        a(y)"],
            [LOOP, "    a(x)", "        a(x)\n        b(x)"],
            [LOOP, "    a(x)", "    a(x)\n        b(x)"],
            [LOOP, "    a(x)", "    a(x)\nb(x)"],
            [LOOP, "for x in xs:", "for x in xs:\n    b(x)"],
            [LOOP, "a(x)", "if x:  # A guard.\n        a(x)"],
            ["s:\n  a: 1\n", "a: 1", "b:  # Public.\n  a: 1"],
            ["s:\n  a: 1\n", "a: 1", "b: &b\n  a: 1"],
            ["s:\n  a: 1\n", "a: 1", "a: |-\n  make\n  make test"],
            ["l:\n  - a\n", "- a", "- name: a\n  port: 1"],
            ["  a\n  b\n", "a\n  b", "  b"],
            ["  a\n  b\n", "a\n  b", "z\na\n  b"],
            ["  a\n  b\nc\n", "a\n  b\n", ""],
            ["    a\n    b\n", "  a\n    b", "  a\n    b\n  c"],
        ],
    );
}

#[test]
fn a_blank_line_that_is_not_there_joins_no_lines() {
    refuses(Reason::NotFound, &[["a\nb\n", "a\n\n", "c\n"], ["a\nb\n", "\n\nb", "\nc"]]);
}

#[test]
fn a_new_quote_never_breaks_a_string() {
    let (file, find) = ("m = 'Can’t save'\n", "m = 'Can't save'");
    writes(&[
        [file, find, "m = 'Can't save, it's locked'", "m = 'Can’t save, it’s locked'\n"],
        [file, "Can't save", "Can't save, it's locked", "m = 'Can’t save, it’s locked'\n"],
        [file, find, &format!("{find}\nn = 'Won't load'"), &format!("{file}n = 'Won’t load'\n")],
        [file, find, &format!("{find}\nn = f'a'"), &format!("{file}n = f'a'\n")],
        [file, find, "m = 'Cannot save'", "m = 'Cannot save'\n"],
        ["It’s here\n", "It's here", "It's here, isn't it", "It’s here, isn’t it\n"],
        ["# don’t\n", "# don't", "# don't\nd['a'] = 8'hF", "# don’t\nd['a'] = 8'hF\n"],
    ]);
    let (said, flat) = ("m = \"say “hi”\"\n", "m = \"say \"hi\"\"");
    refuses(
        Reason::UnclearQuotes,
        &[
            [file, find, "m = 'Can't save the users' files'"],
            [file, find, "m = 'Can't save 'a''"],
            [file, find, "m = 'Can't save' + f'a'"],
            [said, flat, "m = \"say \"hi\" or \"%s\"\""],
            [said, flat, "m = \"say \" + \"hi\""],
            [said, "say \"hi\"", "say \"hi\" or \"bye\""],
            ["# don’t\n", "# don't", "# don't\nn = 'Won't load'"],
            // The request has the typography, and the file has not.
            ["m = 'a'\n", "m = ‘a’", "m = ‘it’s a’"],
        ],
    );
}

#[test]
fn an_edit_that_is_sent_twice_is_written_once() {
    for [file, find, replace] in [
        ["import os\n", "import os\n", "import os\nimport sys\n"],
        ["import os", "import os\n", "import os\nimport sys\n"],
        ["import os\r\nx\r\n", "import os", "import re\nimport os\nimport sys"],
        ["x = 1  # one\n", "x = 1", "x = 1\ny = 2"],
        ["y = run()\n", "run()", "await run()"],
        ["n = 1\n", "n = 1", "n = 10"],
        ["\u{feff}a\n", "\u{feff}a\n", "\u{feff}a\nb\n"],
        ["a\nb\n", "1|a", "1|a\n2|c"],
        [LOOP, "    a(x)", "    a(x)\n    b(x)"],
        [LOOP, "        a(x)", "        if x:\n            a(x)"],
        ["\ta\n\tb\n", "a\nb", "if c {\n    a\n    b\n}"],
        // These only look as if they had been applied.
        ["import os\nimport system\n", "import os", "import os\nimport sys"],
        ["import re\nimport os.path\n", "import re", "import re\nimport os"],
        ["# import re\nimport os\n", "import os\n", "import re\nimport os\n"],
        ["a:\nb: 1\n", "a:\n", "a:\n  b: 1\n"],
        ["a\nb\n", "a", "a\n"],
        // A second copy on purpose.
        ["a\nb\n", "a\nb\n", "a\nb\nb\n"],
    ] {
        let once = edit(file.as_bytes(), find, replace);
        let twice = edit(once.as_ref().expect(replace), find, replace);
        assert_eq!(twice, Err(Reason::AlreadyApplied), "{replace:?} in {file:?}");
    }
}

#[test]
fn a_mask_is_named_and_never_written_for_its_secret() {
    for [line, masked] in [
        ["url = postgres://app:hunter2@host/db", "url = postgres://app:***@host/db"],
        ["Authorization: Bearer hunter2", "Authorization: Bearer ***"],
        ["\"api_key\": \"hunter2\",", "\"api_key\": \"***\","],
        ["bot = 123456789:AAhunter2", "bot = 123456789:***"],
        ["t = ghp_hunter2hunter2abcd", "t = ghp_hu...abcd"],
        ["t = ghp_hunter2hunter2abcd", "t = «redacted:ghp_…»"],
        ["call +14155550123", "call +141****0123"],
        ["-----BEGIN PRIVATE KEY-----", "[REDACTED PRIVATE KEY]"],
    ] {
        let file = &format!("{line}\nend\n");
        refuses(Reason::MaskInFind, &[[file, masked, "x"], [file, &format!("1|{masked}"), "x"]]);
        refuses(Reason::MaskInReplace, &[[file, line, masked], [file, "end", masked]]);
        // A file may hold the mask itself.
        writes(&[[masked, masked, &format!("# {masked}"), &format!("# {masked}")]]);
    }
    let file = "u = 'mysql://app:hunter2@host'\npassword: hunter3\nend\n";
    refuses(Reason::MaskInFind, &[[file, "app:***@host", "x"], [file, "***@host", "x"]]);
    refuses(
        Reason::MaskInReplace,
        &[
            [file, "app:hunter2@host", "app:***@other"],
            [file, "hunter2", "***"],
            [file, "hunter3", "***"],
            [file, "end", "v = 'mysql://reader:***@host'"],
        ],
    );
    for text in ["***bold***", "rule = \"***\"", "postgres://app:***@host", "git diff main...next"]
    {
        writes(&[["rule = \"---\"\nend\n", "end", text, &format!("rule = \"---\"\n{text}\n")]]);
    }
}

#[test]
fn a_file_that_is_not_utf8_gains_only_ascii() {
    let is_refused = |file: &[u8], find: &str, replace: &str| {
        matches!(locate(file, find, replace), Err(Reason::OtherEncoding(_)))
    };
    for (encoding, words) in [
        (encoding_rs::SHIFT_JIS, "結果を表示する"),
        (encoding_rs::SHIFT_JIS, "表"),
        (encoding_rs::GBK, "显示计算的结果"),
        (encoding_rs::GB18030, "😀"),
        (encoding_rs::BIG5, "顯示成功的結果"),
        (encoding_rs::EUC_KR, "결과를 표시합니다"),
        (encoding_rs::WINDOWS_1251, "показать результат"),
        (encoding_rs::WINDOWS_1252, "Größe und Maße"),
    ] {
        let saved = |text: &str| encoding.encode(text).0.into_owned();
        let line = format!("print(\"{words}\")\n");
        let file = saved(&line);
        assert!(is_refused(&file, "print", "café"), "{words}");
        assert!(!file.contains(&b'\\') || is_refused(&file, "\\", "/"), "{words}");

        let read = crate::edit::encoding::Decoded::new(&file, None).unwrap().text.into_owned();
        assert!(!file.contains(&b'\\') || is_refused(&file, &read, &read.replace('\\', "/")));
        let logged = |line: &str| line.replace("print", "log") + line;
        assert_eq!(edit(&file, &read, &logged(&read)), Ok(saved(&logged(&line))), "{words}");
        assert_eq!(locate(&file, "\")", "\", 1)").unwrap().bytes, b"\", 1)");
    }
    // In code page 850 this is "daß", so the sign that reads as "á" is no "á".
    assert!(is_refused(b"da\xe1 x\n", "daá x", "daá más"));
    assert!(is_refused(b"\xc3\xa9 \xe9 a", "a", "ü"));
    assert_eq!(edit(b"\xc3\xa9 \xe9 a", "é é a", "é é b"), Ok(b"\xc3\xa9 \xe9 b".to_vec()));
    assert_eq!(edit(b"caf\xe9 x", "café", "cafés"), Ok(b"caf\xe9s x".to_vec()));
    assert_eq!(edit(b"M\xfcller", "Müller", "Mueller"), Ok(b"Mueller".to_vec()));
}

#[test]
fn a_file_that_declares_another_encoding_gains_only_ascii() {
    let long = format!("{}# vim: set fenc=NAME:", "\n".repeat(5000));
    for declaration in [
        "<?xml version=\"1.0\" encoding=\"NAME\"?>",
        "#!/usr/bin/python\r\n# -*- coding: NAME -*-",
        "<!DOCTYPE html>\n<META http-equiv=\"Content-Type\" content=\"text/html; charset=NAME\">",
        "<html><meta charset='NAME'>",
        "@charset \"NAME\";",
        "msgstr \"\"\n\"Content-Type: text/plain; charset=NAME\\n\"",
        "\\usepackage[NAME]{inputenc}",
        &long,
    ] {
        let file = |name| declaration.replace("NAME", name) + "\n@@\n";
        for name in ["ISO-8859-1", "latin1", "cp850", "Shift_JIS", "us-ascii"] {
            let cause = Reason::OtherEncoding("declares an encoding other than UTF-8");
            refuses(cause, &[[&file(name), "@@", "Größe"]]);
            writes(&[[&file(name), "@@", "size", &file(name).replace("@@", "size")]]);
        }
        writes(&[[&file("UTF-8"), "@@", "Größe", &file("UTF-8").replace("@@", "Größe")]]);
    }
    writes(&[["f(encoding='latin1')\n@@", "@@", "é", "f(encoding='latin1')\né"]]);
}
