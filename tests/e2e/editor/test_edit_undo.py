"""`edit undo` and the journal behind it."""

import json
import os
import signal

from editor.tool_calls import inside_hermes, write
from support.processes import suspend


def test_undo_takes_back_edits_and_batches_newest_first(journaled):
    a = journaled.file("a", b"\xff\xfe" + "one\r\ntwo".encode("utf-16-le"))
    b = journaled.file("b", "three four\n")
    states = [(a.read_bytes(), b.read_bytes())]
    assert journaled.patch("a", "one\ntwo", "1\ntwo")["undoable"]
    states.append((a.read_bytes(), b.read_bytes()))
    assert journaled.batch(("a", "two", "2"), ("b", "three", ""), ("b", "four", "fourteen"))[
        "undoable"
    ]
    assert not journaled.patch("b", "absent", "x")["success"]
    journaled.box.sidecar("stop")

    assert journaled.undo().stdout == f"Reverted {a}\nReverted {b}\n"
    assert (a.read_bytes(), b.read_bytes()) == states.pop()
    result = json.loads(journaled.box.sidecar("edit", "undo", "--json").stdout)
    assert (result["success"], result["files"]) == (True, [str(a)])
    assert (a.read_bytes(), b.read_bytes()) == states.pop()
    done = journaled.undo()
    assert done.returncode == 1 and "nothing to undo" in done.stderr


def test_undo_refuses_all_if_one_file_has_changed(journaled):
    journaled.file("a", "one")
    journaled.file("b", "two")
    journaled.batch(("a", "one", "1"), ("b", "two", "2"))
    journaled.file("b", "2 and mine")
    done = journaled.undo()
    assert done.returncode == 1 and "b: the file has changed since" in done.stderr
    assert journaled.contents() == {"a": "1", "b": "2 and mine"}
    journaled.file("b", "2")
    assert journaled.undo().returncode == 0
    assert journaled.contents() == {"a": "one", "b": "two"}


def test_an_edit_reverted_by_hand_does_not_pass_the_undo_on(journaled):
    journaled.file("a", "one")
    journaled.patch("a", "one", "two")
    journaled.patch("a", "two", "three")
    journaled.file("a", "two")
    assert "already reads as before" in journaled.undo().stderr
    assert journaled.contents() == {"a": "two"}
    journaled.undo()
    assert journaled.contents() == {"a": "one"}


def test_a_failed_batch_leaves_no_entry(journaled):
    journaled.file("a", "one")
    journaled.file("b", "two")
    journaled.patch("a", "one", "1")
    child = journaled.hold("edit-staged", ("b", "two", "2"))
    journaled.file("b", "mine")
    assert not journaled.finish(child)["success"]
    assert journaled.undo().returncode == 0
    assert journaled.contents() == {"a": "one", "b": "mine"}


def test_one_edit_is_shown_and_undone_while_later_ones_stay(journaled):
    path = journaled.file("a", "one\ntwo\x1b[2J\nthree\n")
    journaled.patch(path, "three", "3")
    journaled.patch(path, "one\n", "zero\none\n")
    wanted, unwanted = (edit["id"] for edit in journaled.journal())
    edited = path.read_text()

    preview = journaled.undo(unwanted, "--dry-run").stdout
    assert preview.endswith(" two\ufffd[2J\n-3\n+three\n")
    declined = journaled.undo(unwanted, input="n\n")
    assert declined.returncode == 1 and preview in declined.stderr
    assert path.read_text() == edited
    assert journaled.undo(unwanted, input="y\n").returncode == 0
    assert path.read_text() == edited.replace("3", "three")

    undo, *edits = journaled.journal()
    assert undo["undoes"] == unwanted
    assert [edit["undone_by"] for edit in edits] == [None, undo["id"]]
    assert f"edit undo {undo['id']}` brings it back" in journaled.undo(unwanted, "--yes").stderr
    listed = journaled.undo("--list").stdout
    assert f"smart_patch  (undone by {undo['id']})\n    changed {path}  +1 -1\n" in listed
    assert journaled.undo(undo["id"], "--yes").returncode == 0
    assert path.read_text() == edited

    journaled.patch(path, "zero", "nought")
    assert "changed the same lines" in journaled.undo(wanted, "--yes").stderr
    assert "no edit 99" in journaled.undo(99, "--yes").stderr
    assert [journaled.undo().returncode for _ in range(4)] == [0, 0, 0, 1]
    assert path.read_text() == "one\ntwo\x1b[2J\nthree\n"


def test_hermess_own_tools_are_journaled_without_secrets(journaled):
    box, token = journaled.box, "ghp_" + "a1B2c3D4e5" * 4
    before = {"a": "old\r\n", "b": f"{token}\nold\n", "gone": "bye\n", "from": "moved\n"}
    for name, text in before.items():
        journaled.file(name, text)
    (box.work / "gone").chmod(0o750)
    secrets = [write(box.root / "keys", f"{token}\n"), write(box.root / "p/.env", "A=hunter2\n")]
    inside_hermes(
        box,
        """
        def theirs(tool="patch", **arguments):
            assert "error" not in (result := call(tool, **arguments)), result

        def v4a(*lines):
            theirs(mode="patch", patch="\\n".join(["*** Begin Patch", *lines, "*** End Patch"]))

        theirs(path="../keys", old_string="ghp_", new_string="# ghp_")
        call("patch", path="../p/.env", old_string="hunter2", new_string="hunter3")
        theirs(path="a", old_string="old", new_string="new")
        theirs("write_file", path="made", content="")
        v4a("*** Update File: b", "-old", "+new", "*** Delete File: gone",
            "*** Move File: from -> to")

        assert "smart_patch" in call("patch", path="a", old_string="?", new_string="!")["_hint"]
        denied = call("patch", path="~/.ssh/id_rsa", old_string="?", new_string="!")
        assert "smart_patch" not in str(denied)

        from hermes_sidecar.plugin import host
        host.run = lambda *_: 1 / 0
        theirs("write_file", path="../unjournaled", content="x")
        """,
        env={"HERMES_REDACT_SECRETS": "false"},
    )
    several, made, patched, *withheld = journaled.journal()
    assert [edit["tool"] for edit in (several, made, patched)] == ["patch", "write_file", "patch"]
    changes = [file["change"] for file in several["files"]]
    assert changes == ["changed", "deleted", "deleted", "created"]
    files = [file for edit in reversed(withheld) for file in edit["files"] if file["not_kept"]]
    assert [file["path"] for file in files] == [str(path) for path in secrets]

    after = journaled.contents()
    assert [journaled.undo().returncode for _ in range(3)] == [0, 0, 0]
    assert {path.name: path.read_bytes().decode() for path in box.work.iterdir()} == before
    assert (box.work / "gone").stat().st_mode & 0o777 == 0o750
    assert "was not kept" in journaled.undo().stderr
    for undo in journaled.journal()[:3]:
        assert journaled.undo(undo["id"], "--yes").returncode == 0
    assert journaled.contents() == after
    journaled.file("made", "mine")
    assert "has changed since" in journaled.undo(made["id"], "--yes").stderr

    box.sidecar("stop")
    stored = b"".join(path.read_bytes() for path in box.home.glob("sidecar/sidecar.db*"))
    assert b"moved" in stored and token[4:].encode() not in stored and b"hunter" not in stored


def test_a_frozen_daemon_does_not_hold_up_an_edit(journaled):
    path = journaled.file("a", "one")
    journaled.patch(path, "one", "two")
    daemon = journaled.box.status()["pid"]
    suspend(daemon)
    try:
        result = journaled.patch(path, "two", "three")
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert (result["success"], result["undoable"], path.read_text()) == (True, False, "three")


def test_no_daemon_is_started_where_the_sidecar_is_off(editor):
    editor.file("a", "one")
    assert not editor.patch("a", "one", "two")["undoable"]
    assert "only while the sidecar is on" in editor.undo().stderr
    assert not editor.box.status()["running"]


def test_an_undo_follows_its_own_line_past_a_later_one_like_it(journaled):
    file = journaled.file("a.py", "def a():\n    return 1\n")
    journaled.patch(file, "return 1", "return 2")
    journaled.patch(file, "def a():", "def b():\n    return 2\n\ndef a():")
    journaled.patch(file, "def a():\n    return 2", "def a():\n    return 3")
    last, _, first = (str(edit["id"]) for edit in journaled.journal())
    assert "Undo that first" in journaled.undo(first, "--yes").stderr
    journaled.patch(file, "def b():", "def c():")
    assert (
        journaled.undo(last, "--yes").returncode == journaled.undo(first, "--yes").returncode == 0
    )
    assert file.read_text() == "def c():\n    return 2\n\ndef a():\n    return 1\n"
