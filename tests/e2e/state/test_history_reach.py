"""Nothing that a user does in the ordinary way costs a copy of the database, or the past."""

import json
import os
import re
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.box import wait_until
from support.clock import Clock
from support.lab import Hermes, Lab
from support.mounts import SmallDisk
from support.rows import assert_same, rows

MB = 1 << 20
# Half of this text is redundant, so that no copy of it is small.
BALLAST = "db.append_message('bulk', 'assistant', 'x', reasoning=os.urandom(arg // 2).hex())"


def now():
    return datetime.now(UTC).isoformat()


def history(box):
    return json.loads(box.sidecar("history", "--json", "--wait").stdout)


def kept_bytes(box):
    files = (box.home / "sidecar/backups").rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file())


def warnings(box):
    return " ".join(box.status()["warnings"])


def destroy_header(box):
    with open(box.db, "r+b") as file:
        file.write(os.urandom(8192))


@pytest.fixture
def hermes(lab):
    """A running Hermes on 4 MB, whose history has room for one plain copy and a little more."""
    (lab.home / "sidecar/config.toml").write_text("[history]\nmax_mb = 6\n")
    hermes = Hermes(lab)
    for _ in range(16):
        hermes.run(BALLAST, MB // 4)
    history(lab.box)
    return hermes


def test_outside_writes_restores_forgets_and_vacuums_keep_every_moment(lab, hermes):
    box, moments = lab.box, []

    def mark():
        history(box)
        moments.append((now(), rows(box.db)))

    mark()
    before = kept_bytes(box)
    for number in range(5):
        box.stored("UPDATE sessions SET title = ? WHERE id = 's'", f"outside {number}")
        mark()
        hermes.value("db.create_session(arg, 'cli')", f"secret-{number}")
        hermes.value("db.append_message(arg, 'user', 'zqxjkv')", f"secret-{number}")
        hermes.value("db.delete_session(arg)", f"secret-{number}")
        box.sidecar("forget", f"secret-{number}", "--yes")
        hermes.append()
        hermes.value("db.vacuum()")
        box.stored(f"ALTER TABLE sessions ADD COLUMN added_{number} TEXT DEFAULT 'new'")
        box.stored(f"CREATE TABLE table_{number} AS SELECT id FROM sessions")
        mark()
        for at, _ in (moments[0], moments[-1]):
            box.sidecar("restore", "--at", at, "--yes")
    history(box)
    assert kept_bytes(box) - before < MB and not warnings(box)
    assert not list(lab.home.glob("sidecar/backups/state-*"))
    for at, then in moments:
        box.sidecar("restore", "--at", at, "--yes")
        assert_same(rows(box.db), then, at)
    assert lab.intact()


def test_restores_across_an_upgrade_that_fills_a_new_column_cost_that_column(lab):
    box, moments = lab.box, []

    def mark():
        history(box)
        moments.append((now(), rows(box.db)))

    def restore(moment):
        at, then = moments[moment]
        box.sidecar("restore", "--at", at, "--yes")
        assert_same(rows(box.db), then, moment)

    box.stored("CREATE TABLE notes (text)")
    box.stored(
        """WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 1500)
           INSERT INTO notes SELECT iif(i = 7, 'zqxjkv-secret', hex(randomblob(1000))) FROM n"""
    )
    mark()
    before = kept_bytes(box)
    box.stored("ALTER TABLE notes ADD uid")
    box.stored("UPDATE notes SET uid = rowid")
    mark()
    for moment in (0, 1, 0):
        restore(moment)
    assert history(box)["complete"] and kept_bytes(box) - before < MB
    # The column comes again, and must not show what it held the first time.
    box.stored("ALTER TABLE notes ADD uid DEFAULT 'unset'")
    mark()
    box.stored("DELETE FROM notes")
    restore(2)
    for moment in (1, 2):
        restore(moment)

    box.sidecar("forget", "--text", "--yes", input="zqxjkv-secret")
    for _, then in moments:
        for note in then["notes"]:
            note["text"] = note["text"].replace("zqxjkv-secret", "*" * 13)
        then["notes"].sort(key=repr)
    for moment in (0, 2, 1):
        restore(moment)


def test_one_outside_row_makes_the_daemon_write_little(lab, hermes):
    box, io = lab.box, Path(f"/proc/{lab.box.status()['pid']}/io")

    def written():
        return int(re.findall(r"wchar: (\d+)", io.read_text())[0])

    box.sidecar("checkpoint")
    for step in (hermes.append, hermes.close, lambda: None):
        before = written()
        box.stored("INSERT INTO state_meta VALUES (hex(randomblob(8)), '')")
        assert history(box)["complete"] and written() - before < MB
        step()


def test_healing_works_beside_a_steady_outside_writer(lab, hermes):
    box, stop, written = lab.box, threading.Event(), []

    def write_steadily():
        while not stop.wait(0.05):
            box.stored("INSERT INTO state_meta VALUES (?, '')", f"outside {len(written)}")
            written.append(f"outside {len(written)}")

    writer = threading.Thread(target=write_steadily)
    writer.start()
    try:
        while len(written) < 20 and writer.is_alive():
            hermes.append()
    finally:
        stop.set()
        writer.join()
    hermes.append()
    # The latest outside rows may not be logged yet, so their table must stay readable.
    (page,) = box.stored("SELECT rootpage FROM sqlite_master WHERE name = 'sessions'")
    box.sidecar("checkpoint")
    with open(box.db, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    hermes.append(2)
    assert not lab.errors and "was healed" in warnings(box)
    assert set(box.stored("SELECT key FROM state_meta")) >= {*written, "outside 19"}
    lab.assert_whole()


def test_damaged_files_count_towards_the_limit_and_go_before_the_past(lab, hermes):
    box, start, then = lab.box, now(), rows(lab.db)
    for count in range(1, 5):
        box.sidecar("checkpoint")
        destroy_header(box)
        hermes.append()
        assert not lab.errors and box.log().count("was healed") == count
        history(box)
    # The newest damaged file may stay whatever its size.
    assert kept_bytes(box) < 6 * MB + box.db.stat().st_size
    lab.assert_whole()
    box.sidecar("restore", "--at", start, "--yes")
    assert_same(rows(box.db), then)


def test_giving_up_the_past_is_a_warning_and_spares_what_the_user_asked_for(lab, hermes):
    box, start = lab.box, now()
    snapshot = Path(box.sidecar("backup").stdout.strip())
    for _ in range(8):
        hermes.run("db.clear_messages('bulk')")
        hermes.run(BALLAST, 3 * MB)
        history(box)
    refused = box.sidecar("restore", "--at", start, "--yes", check=False)
    assert refused.returncode == 1 and "starts at" in refused.stderr
    assert "max_mb" in warnings(box) and "max_mb" in box.sidecar("doctor", check=False).stdout
    with closing(sqlite3.connect(snapshot)) as conn:
        assert conn.execute("SELECT count(*) FROM messages").fetchone() == (19,)


def test_hermes_gets_nearly_all_of_a_small_disk(tmp_path, python):
    with closing(SmallDisk(tmp_path / "user", python, megabytes=100)) as box:
        box.setup()
        lab = Lab(box)
        lab.seed(3)
        about, hermes = os.statvfs(box.home), Hermes(lab)
        while not lab.errors:
            hermes.run(BALLAST, MB // 2)
        assert "full" in hermes.error
        assert box.db.stat().st_size > about.f_bavail * about.f_frsize - 12 * MB
        assert "history" in warnings(box)


def test_the_past_expires_by_age_and_no_sooner(lab):
    box, clock = lab.box, Clock(lab.box)
    hermes, moments = Hermes(lab), []
    for day in range(17):
        clock.set(days=day)
        hermes.append()
        history(box)
        moments.append((clock.now(), rows(box.db)))
    too_old = "restore", "--at", moments[0][0]
    wait_until(lambda: "starts at" in box.sidecar(*too_old, check=False).stderr, "it has expired")
    assert not warnings(box)
    for at, then in moments[-7::3]:
        box.sidecar("restore", "--at", at, "--yes")
        assert_same(rows(box.db), then, at)
