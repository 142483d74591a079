"""`uninstall` leaves stock Hermes, every message, and other roots working."""

import os
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from install.venvs import installed, is_proxied, load_plugins
from install.writer import Writer, stored
from support.box import wait_until
from support.environments import BINARY
from support.lab import Hermes, Lab


def test_stock_hermes_has_every_message_afterwards(own_box):
    box = own_box
    box.setup()
    box.chat([{"text": "The heron left at dawn."}], prompt="Where is the heron?")
    snapshot = box.sidecar("backup").stdout.strip()

    said = box.sidecar("uninstall").stdout

    assert str(box.home / "sidecar/backups") in said
    assert Path(snapshot).is_file()
    assert installed(box.interpreter) == []
    assert not box.status()["running"]
    assert not box.wal.exists()
    assert load_plugins(box).stdout == ""
    exported = box.hermes("sessions", "export", "-").stdout
    assert "Where is the heron?" in exported and "The heron left at dawn." in exported


def test_an_unused_home_is_left_as_it_was_found(own_box):
    box = own_box
    (box.home / "profiles/coder").mkdir(parents=True)
    box.setup()

    box.sidecar("uninstall")

    assert sorted(path.name for path in box.home.rglob("*")) == ["coder", "profiles"]
    assert "not set up" in box.sidecar("uninstall").stdout


def test_the_package_stays_until_the_last_root_leaves(own_box, tmp_path):
    box, other = own_box, {"HERMES_HOME": str(tmp_path / "other root")}
    box.setup()
    box.sidecar("setup", "--python", box.interpreter, env=other)

    assert str(box.home) in box.sidecar("uninstall", env=other).stdout
    assert is_proxied(box)

    box.sidecar("uninstall")
    assert installed(box.interpreter) == []


def test_a_running_hermes_loses_no_write(own_box):
    box = own_box
    box.setup()
    writer = Writer(box)

    box.sidecar("uninstall")

    written = writer.finish()
    assert not box.status()["running"]
    assert stored(box) == written


def test_a_hermes_that_was_idle_meanwhile_writes_on_without_the_package(own_box):
    own_box.setup()
    lab = Lab(own_box)
    lab.seed(1)
    hermes = Hermes(lab)
    hermes.append()
    own_box.sidecar("backup")

    own_box.sidecar("uninstall")

    hermes.append()
    assert not lab.errors
    assert [path.name for path in (own_box.home / "sidecar").iterdir()] == ["backups"]
    lab.assert_whole()


# How often `uninstall` races a Hermes. Raise it after a change to the switch or the daemon's start.
ROUNDS = int(os.environ.get("HERMES_TEST_ROUNDS", 20))
WRITE_ON_REQUEST = """
import sys
from hermes_sidecar.shim import outages
from hermes_state import SessionDB

for line in sys.stdin:
    outages._outages.clear()  # or it would not try to start a daemon again so soon
    db = SessionDB()
    db.ensure_session("writer", "cli")
    db.append_message("writer", "user", line.strip())
    db.close()
    print(flush=True)
"""


def daemons(box):
    """The sidecar's processes that work on the box's home."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "hermes-sidecar\n":
                variables = (process / "environ").read_bytes().split(b"\0")
                found += [process.name] * (f"HERMES_HOME={box.home}".encode() in variables)
    return found


def test_a_hermes_that_is_starting_a_daemon_cannot_undo_it(box):
    """Each round has only a bare switch, so that `uninstall` finds no package to remove."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    hermes = box.spawn(box.interpreter, "-c", WRITE_ON_REQUEST, **pipes)
    rounds, chance = [str(number) for number in range(ROUNDS)], random.Random(1)
    for number in rounds:
        (box.home / "sidecar").mkdir(exist_ok=True)
        (box.home / "sidecar/enabled").write_text("")

        hermes.stdin.write(f"{number}\n")
        if number == "0":
            wait_until(lambda: box.status()["running"], "Hermes has started a daemon")
        time.sleep(chance.uniform(0, 0.08))
        box.run(BINARY, "uninstall", env={"PATH": ""})
        assert hermes.stdout.readline() == "\n"

        assert not box.status()["running"]
        wait_until(lambda: not daemons(box), "its process has ended", seconds=10)
        assert {path.name for path in box.home.glob("sidecar/*")} <= {"backups", "sidecar.db"}
    assert stored(box) == rounds
