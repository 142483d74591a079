"""All or nothing on disk: failed writes, kills, rivals, and what a file keeps."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from support.mounts import with_mounts

BEFORE = {"a": "old a\n", "b": "old b\n", "c": "old c\n"}
AFTER = {name: f"newer {name}\n" for name in BEFORE}
EDITS = [(name, "old", "newer") for name in BEFORE]


@pytest.fixture(autouse=True)
def files(editor):
    for name, content in BEFORE.items():
        editor.file(name, content)


def kill(child):
    child.kill()
    child.wait()


def test_a_file_keeps_its_mode_owner_links_and_attributes(editor):
    a, b, c = (editor.work / name for name in BEFORE)
    owner = (4321, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(a, *owner)
    a.chmod(0o4750)
    (editor.work / "symlink").symlink_to("a")
    os.link(b, editor.work / "hardlink")
    os.setxattr(c, "user.colour", b"green")

    assert editor.batch(("symlink", "old", "newer"), *EDITS[1:])["success"]
    assert editor.contents() == AFTER | {"symlink": AFTER["a"], "hardlink": AFTER["b"]}
    assert (a.stat().st_mode & 0o7777, a.stat().st_uid, a.stat().st_gid) == (0o4750, *owner)
    assert (editor.work / "symlink").is_symlink()
    assert os.getxattr(c, "user.colour") == b"green"


def test_an_edit_is_on_the_disk_before_it_is_acknowledged(editor):
    library, log = editor.box.root / "watch_syncs.so", editor.box.root / "calls"
    source = Path(__file__).with_name("watch_syncs.c")
    editor.box.run("cc", "-shared", "-fPIC", "-o", library, source)
    watched = ["env", f"LD_PRELOAD={library}", f"SYNC_LOG={log}"]
    for size in (0, 1 << 20):
        editor.file("a", "old a\n" + "." * size)
        log.write_text("")
        assert editor.batch(EDITS[0], prefix=watched)["success"]
        calls = [call for call in log.read_text().splitlines() if str(editor.work) in call]
        twin = calls[0].removeprefix("fsync ")
        assert calls == [f"fsync {twin}", f"rename {twin}", f"fsync {editor.work}"]

    failing = [*watched, f"SYNC_FAILS={editor.work}"]
    assert "power cut may undo" in editor.batch(EDITS[1], prefix=failing)["error"]


def test_a_failed_write_changes_nothing(editor):
    editor.file("c", "old c\n" + "." * 40_000)
    before = editor.contents()
    result = editor.batch(*EDITS, prefix=["prlimit", "--fsize=30000"])
    assert "File too large" in result["error"] and "No file was changed" in result["error"]
    assert editor.contents() == before


@pytest.mark.parametrize("point", ["edit-staged", "edit-written"])
@pytest.mark.parametrize("in_place", [False, True])
def test_an_outside_change_stops_the_batch_and_survives(editor, point, in_place):
    if in_place:
        os.link(editor.work / "a", editor.box.root / "link")
    child = editor.hold(point, *EDITS)
    editor.file("c", "OLD c\n")
    assert "changed while it was being edited" in editor.finish(child)["error"]
    assert editor.contents() == BEFORE | {"c": "OLD c\n"}


@pytest.mark.parametrize("point", ["edit-staged", "edit-written"])
@pytest.mark.parametrize("has_home", [True, False])
def test_the_next_edit_rolls_back_a_killed_batch(editor, point, has_home):
    if not has_home:
        shutil.rmtree(editor.box.home)
    kill(editor.hold(point, *EDITS))
    assert editor.contents()["a"] == (AFTER if point == "edit-written" else BEFORE)["a"]

    editor.file("other", "x")
    assert "rolled back" in editor.patch("other", "x", "y")["recovered"]
    assert editor.contents() == BEFORE | {"other": "y"}
    assert "recovered" not in editor.patch("other", "y", "z")


def test_a_file_left_half_written_is_restored(editor):
    os.link(editor.work / "a", editor.box.root / "link")
    kill(editor.hold("edit-overwriting", ("a", "old ", "")))
    assert editor.contents()["a"] == "a\nd a\n"
    assert editor.read("a", "old")["regions"] == ["1\told a"]


def test_a_rollback_leaves_later_work_alone(editor):
    kill(editor.hold("edit-written", *EDITS))
    editor.file("a", "mine\n")
    assert "left alone" in editor.patch("b", "old", "newer")["recovered"]
    assert editor.contents() == BEFORE | {"a": "mine\n", "b": AFTER["b"]}


def test_files_whose_rollback_fails_are_not_edited_until_it_works(editor):
    kill(editor.hold("edit-written", *EDITS))
    (editor.work / "a").chmod(0o444)
    assert "cannot be rolled back" in editor.patch("b", "old", "x")["error"]
    (editor.work / "a").chmod(0o644)
    assert editor.patch("b", "old", "newer")["success"]
    assert editor.contents() == BEFORE | {"b": AFTER["b"]}


def test_an_editor_that_waits_for_a_killed_batch_sees_none_of_it(editor):
    first = editor.hold("edit-written", *EDITS)
    editor.file("other", "x")
    assert "recovered" not in editor.patch("other", "x", "y")
    second = editor.start(("a", "old a", "second"))
    kill(first)
    assert json.load(second.stdout)["success"]
    assert editor.contents() == BEFORE | {"a": "second\n", "other": "y"}


def test_a_terminated_batch_finishes_first(editor):
    child = editor.hold("edit-written", *EDITS)
    child.send_signal(signal.SIGTERM)
    assert editor.finish(child)["success"]
    assert editor.contents() == AFTER


def test_rival_editors_lose_no_update(editor):
    slots = "".join(f"<{n}>\n" for n in range(24))
    editor.file("a", slots)
    os.link(editor.file("b", slots), editor.work / "alias")
    orders = [("a", "b"), ("alias", "a")]
    rivals = [
        editor.start(*((name, f"<{n}>", f"[{n}]") for name in orders[n % 2])) for n in range(24)
    ]
    assert all(json.load(rival.stdout)["success"] for rival in rivals)
    done = slots.replace("<", "[").replace(">", "]")
    assert editor.contents() == {"a": done, "b": done, "alias": done, "c": BEFORE["c"]}


def test_a_file_that_is_a_mount_point_is_written_in_place(editor):
    prefix = with_mounts('mount --bind c b; "$@"')
    assert editor.batch(*EDITS[:2], prefix=prefix)["success"]
    assert editor.contents() == AFTER | {"b": BEFORE["b"]}


def test_a_disk_that_fills_half_way_is_rolled_back(editor):
    script = """
        mkdir ../small; mount -t tmpfs -o size=64k none ../small; cp a b ../small; cd ../small
        ln b link; "$@" || status=$?; cp a b ../work; exit $status
    """
    result = editor.batch(EDITS[0], ("b", "old", "x" * 100_000), prefix=with_mounts(script))
    assert "No space left" in result["error"] and "No file was changed" in result["error"]
    assert editor.contents() == BEFORE
