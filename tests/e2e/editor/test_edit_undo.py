"""`edit undo` and the journal behind it."""

import json
import os
import signal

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
    assert result == {"success": True, "files": [str(a)]}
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


def test_the_journal_keeps_the_last_100_edits(journaled):
    path = journaled.file("a", "<0>")
    for n in range(102):
        assert journaled.patch(path, f"<{n}>", f"<{n + 1}>")["undoable"]
    while journaled.undo().returncode == 0:
        pass
    assert path.read_text() == "<2>"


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
