"""`backup`, the daily backup, and `restore`."""

import json
import os
import pty
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from support.box import wait_until
from support.environments import BINARY
from support.lab import APPEND_UNTIL, Hermes
from support.processes import wait_for_exit

# These tests are about snapshots, for which the history and healing would otherwise step in.
SETTINGS = "[history]\nenabled = false\nheal = false\n"


@pytest.fixture(autouse=True)
def without_history(lab):
    (lab.home / "sidecar/config.toml").write_text(SETTINGS)


def tags(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as conn:
        assert conn.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        found = [tag for (tag,) in conn.execute("SELECT substr(content, 1, 16) FROM messages")]
        assert conn.execute("SELECT sum(message_count) FROM sessions").fetchone() == (len(found),)
        return found


def back_up(box):
    return Path(box.sidecar("backup").stdout.strip())


def snapshots(box, kind=None):
    listed = json.loads(box.sidecar("backup", "list", "--json").stdout)
    return [Path(each["path"]) for each in listed if kind in (None, each["kind"])]


def damage(path, what):
    with closing(sqlite3.connect(path)) as conn:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'messages'"
        offset = (conn.execute(query).fetchone()[0] - 1) * 4096
        if what == "index":
            conn.execute("UPDATE messages_fts_data SET block = zeroblob(9) WHERE id > 10")
            return conn.commit()
    if what == "missing":
        return path.unlink()
    with open(path, "r+b") as file:
        if what == "cut short":
            return file.truncate(8192)
        file.seek({"page": offset, "header": 0}[what])
        file.write(b"\xff" * 4096)


@contextmanager
def four_writers(lab):
    writers, stop = [Hermes(lab) for _ in range(4)], lab.home / "stop"
    for writer in writers:
        writer.send(APPEND_UNTIL, str(stop))

    def write_some():
        turns = lab.box.status()["writes"]["turns"]
        wait_until(lambda: lab.box.status()["writes"]["turns"] > turns + 40, "they have written")

    write_some()
    yield write_some
    write_some()
    stop.touch()
    for writer in writers:
        written, errors = writer.reply()
        lab.acknowledged += written
        assert not errors


def test_backup_and_restore_under_four_writers(lab, pauses):
    box = lab.box
    (lab.home / "sidecar/config.toml").write_text(SETTINGS + "[backup]\nevery_hours = 0\n")
    with four_writers(lab) as write_some:
        pauses.arm("backup-copy")
        backup = box.spawn(BINARY, "backup")
        pauses.reached("backup-copy")
        write_some()
        pauses.release("backup-copy")
        assert backup.wait() == 0
        (snapshot,) = snapshots(box)
        box.sidecar("restore", "--yes")
    (before,) = snapshots(box, "before-restore")
    saved, kept, now = tags(snapshot), tags(before), tags(lab.db)
    assert 40 < len(saved) < len(kept) and now[: len(saved)] == saved and len(now) > len(saved)
    # Each message is from before the restore or from after it.
    assert sorted(kept + now[len(saved) :]) == sorted(lab.acknowledged) and lab.intact()
    assert sorted(path.name for path in snapshot.parent.iterdir()) == [snapshot.name, before.name]


def test_restore_shows_the_change_and_asks(lab):
    box, snapshot = lab.box, back_up(lab.box)
    Hermes(lab).append(2)
    for answer in ("", "n\n"):
        asked = box.sidecar("restore", input=answer, check=False)
        assert asked.returncode == 1 and "nothing was changed" in asked.stderr
    assert "now:    2 sessions, 5 messages" in asked.stdout
    assert "after:  2 sessions, 3 messages" in asked.stdout and len(tags(lab.db)) == 5
    box.sidecar("restore", snapshot.name, input="y\n")
    box.sidecar("restore", "--yes")  # not the copy that the first one kept
    assert tags(lab.db) == tags(snapshot)


@pytest.mark.parametrize("what", ["page", "header", "cut short", "index", "missing"])
def test_damage_is_never_backed_up_and_restore_mends_it(lab, what):
    box, good = lab.box, back_up(lab.box)
    damage(lab.db, what)
    refused = box.sidecar("backup", check=False)
    assert refused.returncode == 1 and ("no " if what == "missing" else "damaged") in refused.stderr
    assert list(good.parent.iterdir()) == [good]
    assert ("damaged" in str(box.status()["warnings"])) == (what != "missing")
    box.sidecar("restore", "--yes")
    assert len(snapshots(box, "before-restore")) == (what != "missing")
    assert not box.status()["warnings"]
    Hermes(lab).append()
    lab.assert_whole()


def test_a_running_hermes_goes_on_after_its_file_was_lost_and_restored(lab):
    hermes = Hermes(lab)
    back_up(lab.box)
    lab.db.unlink()
    lab.box.sidecar("restore", "--yes")
    hermes.append()
    assert (
        not lab.errors
        and hermes.value("db._conn.execute('PRAGMA journal_mode').fetchone()[0]") == "wal"
    )
    lab.assert_whole()


def test_a_running_chat_that_is_newer_than_the_snapshot_goes_on(lab):
    back_up(lab.box)
    hermes = Hermes(lab)
    hermes.run("db.create_session('new', 'telegram'); db.append_message('new', 'user', 'before')")
    lab.box.sidecar("restore", "--yes")
    assert hermes.value("db.get_session('new')") is None
    hermes.run("db.append_message('new', 'user', 'after')")
    session = hermes.value("db.get_session('new')")
    assert (session["source"], session["message_count"]) == ("telegram", 1) and not lab.errors
    hermes.run("db.append_message('never existed', 'user', 'x')")
    assert "FOREIGN KEY" in hermes.error


def test_an_outside_write_during_a_restore_is_not_lost(lab, pauses):
    back_up(lab.box)
    outside = Hermes(lab, env={"HERMES_SIDECAR": "off"})
    pauses.arm("restore-kept")
    restore = lab.box.spawn(BINARY, "restore", "--yes")
    pauses.reached("restore-kept")
    outside.start_append()
    pauses.release("restore-kept")
    outside.finish_append()
    assert restore.wait() == 0
    lab.assert_whole()


def test_a_bad_snapshot_is_refused(lab):
    box, good = lab.box, back_up(lab.box)
    bad = {
        what: Path(shutil.copy(good, box.work / what))
        for what in ("page", "header", "index", "missing")
    }
    for what, path in bad.items():
        damage(path, what)
    (box.work / "empty").touch()
    for path in [*bad.values(), box.work / "empty", box.work, lab.db]:
        refused = box.sidecar("restore", path, "--yes", check=False)
        assert refused.returncode == 1 and f"will not restore {path}" in refused.stderr
    assert snapshots(box) == [good]
    lab.assert_whole()


@pytest.mark.parametrize(
    ("point", "has_other_schema"),
    [
        ("backup-verify", False),
        ("restore-kept", False),
        ("restore-copy", False),
        ("restore-copy", True),
        ("checkpoint-after-vacuum", True),
        ("restore-swap", False),
    ],
)
def test_a_kill_at_any_point_leaves_the_old_or_the_new(lab, pauses, point, has_other_schema):
    box, hermes = lab.box, Hermes(lab)
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * 2**23)")  # several steps
    snapshot = back_up(box)
    hermes.append(2)
    hermes.close()
    old, new = tags(lab.db), tags(snapshot)
    if has_other_schema:
        box.stored("CREATE TABLE later (x)")
    if point == "restore-swap":
        damage(lab.db, "header")
    pauses.arm(point)
    command = box.spawn(BINARY, *(["backup"] if point == "backup-verify" else ["restore", "--yes"]))
    pid = pauses.reached(point)
    os.kill(pid, signal.SIGKILL)
    wait_for_exit(pid)
    assert command.wait() == 1 and snapshots(box, "manual") == [snapshot]
    if point != "restore-swap":
        assert lab.intact() and tags(lab.db) == (new if point.startswith("checkpoint") else old)
    box.sidecar("restore", "--yes")
    assert tags(lab.db) == new and not list(snapshot.parent.glob(".partial*"))


def test_the_daemon_takes_one_daily_and_keeps_a_few(lab):
    box, manual = lab.box, back_up(lab.box)
    names = [f"state-2020010{day}T000000.000Z-daily.db" for day in (3, 2, 1)]
    old = [Path(shutil.copy(manual, manual.with_name(name))) for name in names]
    manual = manual.rename(manual.with_name("state-20190101T000000.000Z-manual.db"))
    Hermes(lab)
    wait_until(lambda: not old[2].exists(), "the oldest is removed")
    newest, *rest = snapshots(box)
    assert rest == [*old[:2], manual] and tags(newest) == lab.acknowledged
    assert box.status()["last_backup"]["path"] == str(newest)


def test_no_daily_is_removed_while_the_settings_cannot_be_read(lab):
    box, manual = lab.box, back_up(lab.box)
    names = [f"state-2020010{day}T000000.000Z-daily.db" for day in (4, 3, 2, 1)]
    old = [Path(shutil.copy(manual, manual.with_name(name))) for name in names]
    manual.unlink()
    (lab.home / "sidecar/config.toml").write_text(
        SETTINGS + "[backup]\nkeep = 30\nevry_hours = 1\n"
    )
    Hermes(lab)
    wait_until(lambda: snapshots(box)[0] not in old, "there is a new one")
    box.sidecar("stop")
    assert snapshots(box)[1:] == old


def test_progress_is_drawn_only_on_a_terminal(lab):
    assert lab.box.sidecar("backup").stderr == ""
    ours, theirs = pty.openpty()
    lab.box.spawn(BINARY, "backup", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    drawn = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            drawn += more
    assert b"Copying" in drawn and b"100%" in drawn
