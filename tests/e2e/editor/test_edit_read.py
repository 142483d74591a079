"""`edit read`."""

import json

LINES = "".join(f"line {n}\n" for n in range(1, 201))


def test_near_matches_share_a_numbered_window(editor):
    path = editor.file(
        "a", LINES.replace("line 10\n", "hit\n").replace("line 13\n", "hit\n") + "hit"
    )
    result = editor.read(path, "hit", context_lines="1", max_matches="5")
    assert result["regions"] == [
        "9\tline 9\n10\thit\n11\tline 11\n12\tline 12\n13\thit\n14\tline 14",
        "200\tline 200\n201\thit",
    ]
    assert (result["matches"], result["shown"], "omitted" in result) == (3, 3, False)


def test_text_comes_before_a_regex(editor):
    path = editor.file("a", "f(x) a.c\r\nabc\r\n")
    assert editor.read(path, "a.c", context_lines=0)["regions"] == ["1\tf(x) a.c"]
    assert editor.read(path, "f(", context_lines=0)["matched_as"] == "text"
    assert editor.read(path, "^a.c$", context_lines=0)["regions"] == ["2\tabc"]
    assert editor.read(path, "c\nab", context_lines=0)["regions"] == ["1\tf(x) a.c\n2\tabc"]


def test_bad_queries_are_named(editor):
    # A backtracking engine would not finish the third of these.
    path = editor.file("a", "a" * 5000 + "!\n")
    assert "invalid regex: unclosed group" in editor.read(path, "g(")["error"]
    assert "invalid regex" in editor.read(path, "((a{999}){999}){999}")["error"]
    assert "no lines matched" in editor.read(path, "^(a+)+$")["error"]
    assert "query required" in editor.read(path, "")["error"]
    assert "context_lines must be" in editor.read(path, "a", context_lines=-1)["error"]
    assert "max_matches must be" in editor.read(path, "a", max_matches="many")["error"]


def test_the_output_is_bounded_and_says_what_it_left_out(editor):
    path = editor.file("a", LINES * 200)
    few = editor.read(path, "line 77", max_matches=2)
    assert (few["matches"], few["shown"], len(few["regions"])) == (200, 2, 2)
    assert "198 more matching lines, from line 477 on; raise max_matches" in few["omitted"]

    full = editor.read(path, "line", max_matches=10**9)
    assert "the output is full" in full["omitted"]
    wide = editor.read(path, "line 77", context_lines=10**9)
    assert "Context was lowered" in wide["omitted"] and "\n77\tline 77\n" in wide["regions"][0]
    assert max(len(json.dumps(result)) for result in (full, wide)) < 45_000


def test_a_long_line_is_cut_around_its_match_and_can_be_pasted_back(editor):
    text = "short\n" + "x, " * 9000 + "needle" + ", y" * 9000 + "\n" + "z " * 9000
    path = editor.file("a", text)
    result = editor.read(path, "needle")
    assert "2 long lines were cut" in result["omitted"]
    edits = [(str(path), region, region.replace("needle", "pin")) for region in result["regions"]]
    assert len(edits) == 3 and editor.batch(*edits)["success"]
    assert path.read_text() == text.replace("needle", "pin")
