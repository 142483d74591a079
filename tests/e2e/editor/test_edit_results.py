"""What `edit patch` and `edit batch` accept, and what they answer."""

import json
import os
import sys

import pytest
from support.environments import BINARY, REPO

SOURCE = "def area(w, h):\n    size = w * h\n    return size\n\n\ndef half(n):\n    return n / 2\n"


def test_a_success_shows_the_diff_and_the_tolerance(editor):
    path = editor.file("a.py", SOURCE)
    result = editor.patch("a.py", "size = w * h\nreturn size", "size = w * h\nreturn abs(size)")
    assert result == {
        "success": True,
        "path": "a.py",
        "new_size": len(SOURCE) + 5,
        "line": 2,
        "replaced_chars": 32,
        "tolerance": "indentation",
        "diff": "@@ -1,5 +1,5 @@\n def area(w, h):\n     size = w * h\n"
        "-    return size\n+    return abs(size)\n \n \n",
        "undoable": False,
    }
    assert path.read_text() == SOURCE.replace("return size", "return abs(size)")
    assert not (editor.box.home / "sidecar").exists()


def test_a_miss_ranks_candidates_that_can_be_pasted_back(editor):
    filler = "".join(f"def other{n}(w):\n    return w + {n}\n" for n in range(300))
    path = editor.file("a.py", filler + SOURCE + filler.replace("other", "more"))
    result = editor.patch(path, "def area(w, h):\n    size = w + h\n    return size", "gone()")
    best = result["candidates"][0]
    assert (best["line"], best["end_line"]) == (601, 603)
    assert best["difference"] == "line 602 differs from line 2 of find at column 14"
    assert "hint" not in result
    assert editor.patch(path, best["text"], "gone()")["tolerance"] == "line numbers"
    again = editor.patch(path, best["text"], "gone()")
    assert "already applied" in again["hint"] and "line 601" in again["hint"]


def test_an_ambiguous_find_lists_its_places(editor):
    path = editor.file("a.py", SOURCE)
    result = editor.patch(path, "    return", "    yield")
    assert "MORE THAN ONCE" in result["error"]
    assert [candidate["line"] for candidate in result["candidates"]] == [3, 7]
    assert path.read_text() == SOURCE


def test_part_of_a_word_carries_a_note_and_part_of_a_number_is_refused(editor):
    path = editor.file("a.py", "if x:\n    limit = 10\n")
    refusal = editor.patch(path, "limit = 1", "limit = 2")
    assert "part of a number" in refusal["error"]
    assert "limit = 10" in refusal["candidates"][0]["text"]
    assert "part of a word" in editor.patch(path, "lim", "Lim")["note"]


def test_a_refusal_says_how_to_go_on(editor):
    text = "import os\nimport sys\nurl = 'mysql://app:hunter2@host'\n"
    path = editor.file("a.py", text)
    again = editor.patch(path, "import os\n", "import os\nimport sys\n")
    assert "already applied" in again["error"] and "second copy on purpose" in again["error"]
    assert again["candidates"][0]["text"] == "1\timport os\n2\timport sys"
    masked = editor.patch(path, "app:***@host", "app:***@other")
    assert "redaction mask" in masked["error"] and masked["candidates"] == []
    assert path.read_text() == text


def test_results_stay_short_on_one_very_long_line(editor):
    line = "".join(f"var a{n}={n};" for n in range(50_000))
    path = editor.file("a.js", line)
    done = editor.patch(path, "a30000=30000;", "a30000=-1;")
    missed = editor.patch(path, "var a40000=40000;var a40001=7;", "")
    assert "a30000=-1;" in done["diff"] and "a40001=40001;" in missed["candidates"][0]["text"]
    assert len(json.dumps([done, missed])) < 8000
    assert path.read_text() == line.replace("a30000=30000;", "a30000=-1;")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"path": "a.py", "find": "half"}, "replace required"),
        ({"path": "a.py", "find": "half", "replace": None}, "replace required"),
        ({"path": "a.py", "find": "half", "replace": ["x"]}, "replace must be a string"),
        ({"path": "a.py", "find": "", "replace": "x"}, "cannot be empty"),
        ({"path": "a.py", "find": "half", "replace": "half"}, "no change"),
        ({"find": "half", "replace": "x"}, "path required"),
        ({"path": "b.py", "find": "half", "replace": "x"}, "b.py: file not found"),
        ('{"path": "a.py", "find": "half", "replace": "\\ud800"}', "not valid JSON"),
        ("", "not valid JSON"),
        ([], "expected an object"),
    ],
)
def test_bad_arguments_are_named(editor, arguments, words):
    editor.file("a.py", SOURCE)
    assert words in editor.call("patch", arguments)["error"]
    assert editor.contents() == {"a.py": SOURCE}


def test_unfit_files_are_refused(editor):
    editor.file("binary", b"x\0y")
    editor.file("locked", "x").chmod(0o444)
    os.truncate(editor.file("huge", "x"), (128 << 20) + 1)
    os.mkfifo(editor.work / "fifo")
    (editor.work / "folder").mkdir()
    words = {"binary": "binary", "huge": "128 MiB", "fifo": "FIFO", "folder": "a folder"}
    for name, word in words.items():
        assert word in editor.patch(name, "x", "z")["error"].removeprefix(name)
        assert word in editor.read(name, "x")["error"].removeprefix(name)
    assert "read-only" in editor.patch("locked", "x", "z")["error"]
    assert editor.read("locked", "x")["regions"] == ["1\tx"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_what_is_read_can_be_pasted_back_in_any_encoding(editor, encoding, end):
    lines = ["# Müller", "\tnom = 'été'  ", "", "fin"]
    path = editor.file("a.txt", end.join(lines).encode(encoding))
    (region,) = editor.read(path, "été")["regions"]
    new = "aout" if encoding == "latin-1" else "août"
    assert editor.patch(path, region, region.replace("été", new))["success"]
    assert path.read_bytes() == end.join(lines).replace("été", new).encode(encoding)


def test_a_batch_reports_on_each_edit(editor):
    editor.file("a", "one\ntwo\nthree\n")
    editor.file("b", "four\n")
    (editor.work / "link").symlink_to("a")
    edits = editor.edits(("a", "three", "3"), ("b", "four", "4"), ("./link", "one", "three"))
    result = editor.call("batch", {"edits": json.dumps(edits["edits"])})
    assert result["total_edits"] == 3
    assert result["files"] == [
        {"path": "a", "edits_applied": 2, "new_size": 12},
        {"path": "b", "edits_applied": 1, "new_size": 2},
    ]
    assert [(edit["index"], edit["line"]) for edit in result["edits"]] == [(0, 3), (1, 1), (2, 1)]
    assert editor.contents() == {"a": "three\ntwo\n3\n", "b": "4\n", "link": "three\ntwo\n3\n"}


def test_a_refused_batch_lists_every_fault_and_writes_nothing(editor):
    os.link(editor.file("a", "one two\n"), editor.work / "alias")
    editor.file("b", "four\n")
    before = editor.contents()
    edits = editor.edits(("a", "one t", "1"), ("b", "four", "4"), ("alias", "two", "2"))["edits"]
    edits += [{"path": "b", "find": "fuor", "replace": ""}, {"path": "b", "find": "\n"}, 7]
    result = editor.call("batch", {"edits": edits})
    assert (result["validated_ok"], result["total"]) == (2, 6)
    expected = {2: "overlaps edit 0", 3: "not located", 4: "replace required", 5: "an object"}
    assert [fault["index"] for fault in result["failed"]] == list(expected)
    assert all(expected[fault["index"]] in fault["error"] for fault in result["failed"])
    assert editor.contents() == before
    assert "edits required" in editor.call("batch", {"edits": []})["error"]
    assert "not valid JSON" in editor.call("batch", {"edits": "[{"})["error"]


def test_generated_cases_are_all_right(editor):
    benches, cases = REPO / "benches", editor.box.root / "cases.jsonl"
    trees = [REPO / "src", REPO / "python", REPO / "tests"]
    cases.write_text(
        editor.box.run(sys.executable, benches / "edit_cases.py", *trees, "--per-kind", 12).stdout
    )
    table = editor.box.run(
        sys.executable, benches / "edit_score.py", cases, "--", BINARY, "edit", "patch"
    )
    rows = {kind: counts for kind, *counts in map(str.split, table.stdout.splitlines()[1:])}
    assert len(rows) == 28 and rows.pop("TOTAL")[2:] == ["0", "0"], table.stdout
    # Some requests of these kinds have two meanings, or lack the file's encoding.
    del rows["cut_margin"], rows["new_quote"], rows["other_encoding"]
    # The cases change with this source tree, so a rare refusal must not fail the test.
    assert sum(int(right) for right, *_ in rows.values()) >= 24 * 12 - 3, table.stdout
