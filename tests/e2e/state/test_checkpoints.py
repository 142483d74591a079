"""Each row of the checkpoint table, by its counter and by what happens to the files."""

import os
import re
import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from support.box import wait_until
from support.environments import at_least
from support.lab import HOLD_A_SNAPSHOT, Hermes
from support.processes import wait_for_exit

# On close and before VACUUM.
HERMES_ASKS = "Passive" if at_least(20) else "Truncate"


def in_main_file(lab):
    """The messages that state.db holds without its WAL."""
    with closing(sqlite3.connect(shutil.copy(lab.db, lab.box.work / "alone.db"))) as conn:
        return conn.execute("SELECT count(*) FROM messages").fetchone()[0]


class Watch:
    """Writes something that no checkpoint has copied, with background checkpoints held up."""

    def __init__(self, lab, pauses):
        self.lab, self.other, self.hermes = lab, Hermes(lab), Hermes(lab)
        pauses.arm("checkpoint-background")
        self.hermes.append()
        self.pid = pauses.reached("checkpoint-background")
        self.hermes.append(2)
        assert in_main_file(lab) < len(lab.acknowledged)
        self.before, self.logged = lab.box.status()["checkpoints"], len(lab.box.log())

    def counted(self):
        now = self.lab.box.status()["checkpoints"]
        return {key: now[key] - self.before[key] for key in now if now[key] != self.before[key]}

    def ran(self):
        return re.findall(r'context="([\w-]+)" mode=(\w+)', self.lab.box.log()[self.logged :])

    def assert_passive(self):
        assert in_main_file(self.lab) == len(self.lab.acknowledged)
        assert self.lab.wal.stat().st_size > 0 and self.counted() == {"passive": 1}

    def assert_truncate(self):
        assert in_main_file(self.lab) == len(self.lab.acknowledged)
        assert self.lab.wal.stat().st_size == 0 and self.counted() == {"truncate": 1}


@pytest.fixture
def watch(lab, pauses):
    yield Watch(lab, pauses)
    assert not lab.errors


def configure(lab, text):
    (lab.home / "sidecar/config.toml").write_text(text)


def test_close_runs_the_mode_that_hermes_asks_for(watch):
    watch.hermes.close()
    assert watch.ran() == [("close", HERMES_ASKS)]
    getattr(watch, f"assert_{HERMES_ASKS.lower()}")()


def test_close_is_passive_if_the_config_says_so(lab, watch):
    configure(lab, '[checkpoint]\non_close = "PASSIVE"\n')
    watch.hermes.close()
    watch.assert_passive()


def test_the_periodic_checkpoint_is_left_to_the_background(lab, pauses, watch):
    watch.hermes.append(47)
    assert watch.counted() == {} and in_main_file(lab) < len(lab.acknowledged)
    pauses.release("checkpoint-background")
    wait_until(lambda: watch.counted().get("background"), "the background has run")
    assert in_main_file(lab) == len(lab.acknowledged)


@pytest.mark.parametrize("megabytes", [20, 70])
def test_what_piled_up_behind_a_reader_is_left_to_maintenance(lab, pauses, watch, megabytes):
    watch.other.run(HOLD_A_SNAPSHOT)
    watch.hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * arg)", 10 << 20)
    watch.hermes.run("db._conn.execute('PRAGMA wal_checkpoint')")
    for _ in range(megabytes // 10 - 1):
        watch.hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * arg)", 10 << 20)
    watch.other.run("db._conn.rollback()")
    watch.before = lab.box.status()["checkpoints"]

    watch.hermes.append(47 - megabytes // 10)
    assert watch.counted() == {} and lab.db.stat().st_size < 10 << 20

    pauses.release("checkpoint-background")
    wait_until(lambda: lab.db.stat().st_size > megabytes << 20, "maintenance has copied it")
    wait_until(lambda: lab.wal_mb() <= 48, "the WAL is cut back")
    lab.assert_whole()


@pytest.mark.parametrize("mode", ["Truncate", "Passive"])
def test_vacuum_checkpoints_before_as_configured_and_truncates_after(lab, watch, mode):
    configure(lab, f'[checkpoint]\nbefore_vacuum = "{mode.upper()}"\n')
    watch.hermes.run("db.vacuum()")
    mode = HERMES_ASKS if mode == "Truncate" else mode
    ran = [("vacuum", mode), ("after-vacuum", "Truncate")]
    # From 0.20, Hermes asks for the second one too.
    ran += [("request", "Truncate")] if at_least(20) else []
    assert watch.ran() == ran
    assert watch.counted() == Counter(mode.lower() for _, mode in ran)
    assert lab.wal.stat().st_size == 0 and in_main_file(lab) == len(lab.acknowledged)


NOOP = "PRAGMA wal_checkpoint(NoOp)"
SPELLINGS = {
    "pragma  WAL_checkpoint ( passive )": "passive",
    "PRAGMA wal_checkpoint": "passive",
    "PRAGMA wal_checkpoint(FULL)": "truncate",
    "/* c */ PRAGMA main . \"wal_checkpoint\" = 'restart' ;": "truncate",
    "PRAGMA [wal_checkpoint](nonsense)": "passive",
    "SELECT 1; PRAGMA\nmain.wal_checkpoint(RESTART); SELECT 2": "truncate",
}


def test_any_spelling_runs_one_of_the_two_modes(lab, watch):
    configure(lab, '[checkpoint]\non_close = "PASSIVE"\nbefore_vacuum = "PASSIVE"\n')
    for sql, mode in SPELLINGS.items():
        watch.hermes.append()
        watch.before = lab.box.status()["checkpoints"]
        watch.hermes.run(f"db._conn.{'executescript' if 'SELECT' in sql else 'execute'}(arg)", sql)
        getattr(watch, f"assert_{mode}")()
    watch.hermes.append()
    watch.before = lab.box.status()["checkpoints"]
    busy, frames, _ = watch.hermes.value("tuple(db._conn.execute(arg).fetchone())", NOOP)
    assert not busy and frames > 0 and lab.wal.stat().st_size > 0 and watch.counted() == {}


def test_the_commands_checkpoint_and_vacuum(lab, watch):
    assert "PASSIVE" in lab.box.sidecar("checkpoint", "--mode", "PASSIVE").stdout
    watch.assert_passive()
    watch.before = lab.box.status()["checkpoints"]
    lab.box.sidecar("checkpoint")
    watch.assert_truncate()
    assert lab.box.sidecar("checkpoint", "--mode", "FULL", check=False).returncode == 2
    watch.hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * 2**22)")
    watch.hermes.run("db.clear_messages('bulk')")
    lab.box.sidecar("checkpoint")
    size = lab.db.stat().st_size
    lab.box.sidecar("vacuum")
    assert lab.db.stat().st_size < size - 2**21 and lab.wal.stat().st_size == 0


def test_truncate_reports_busy_and_lets_writers_by(lab, watch):
    writer = Hermes(lab)
    writer.append()
    watch.other.run(HOLD_A_SNAPSHOT)
    watch.hermes.run("slow = sqlite3.connect(arg, timeout=500)", str(lab.db))
    watch.before = lab.box.status()["checkpoints"]
    turns = lab.box.status()["writes"]["turns"]
    watch.hermes.send("out = slow.execute('PRAGMA wal_checkpoint(TRUNCATE)').fetchone()[0]")
    wait_until(lambda: lab.box.status()["writes"]["turns"] > turns, "the checkpoint has its turn")
    writer.append()
    assert watch.hermes.reply() == 1
    assert watch.counted() == {"busy": 1} and lab.wal.stat().st_size > 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_after_a_signal_only_passive_runs(lab, pauses, watch, number):
    watch.other.run(HOLD_A_SNAPSHOT)
    # The signal itself must do it, however long the daemon's main thread takes to act.
    pauses.arm("shutdown")
    os.kill(watch.pid, number)
    pauses.reached("shutdown")
    watch.hermes.close()
    assert watch.ran() == [("close", "Passive")]
    assert lab.wal.stat().st_size > 0 and in_main_file(lab) == len(lab.acknowledged)
    pauses.release("shutdown")
    watch.other.run("db._conn.rollback()")
    pauses.release("checkpoint-background")
    wait_for_exit(watch.pid)
    assert watch.ran()[-1] == ("shutdown", "Passive") and lab.wal.stat().st_size == 0


@pytest.mark.parametrize("leaves", ["closing", "dying", "reading"])
def test_the_last_close_removes_the_wal_whatever_the_mode(lab, leaves):
    configure(lab, '[checkpoint]\non_close = "PASSIVE"\n')
    before, hermes = lab.box.status()["checkpoints"]["last_close"], Hermes(lab)
    hermes.append(3)
    if leaves == "dying":
        hermes.kill()
        wait_until(lambda: not lab.box.status()["clients"], "the daemon notices")
    elif leaves == "reading":
        hermes.run("reader = SessionDB(read_only=True); reader.message_count(); db.close()")
        hermes.run("db.close(); reader._conn.close()")
    else:
        hermes.run("db.close()")
    # The kernel may close a killed client's socket an instant before its marker.
    assert not lab.wal.exists() or (leaves == "dying" and not lab.wal.stat().st_size)
    assert in_main_file(lab) == len(lab.acknowledged)
    assert lab.box.status()["checkpoints"]["last_close"] > before
