"""SIGTERM and SIGKILL at the worst moments, placed with pause points."""

import os
import signal
import threading

import pytest
from support.box import wait_until
from support.environments import BINARY
from support.lab import Hermes
from support.processes import suspend, wait_for_exit

both_signals = pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"]
)
META = "db._conn.execute('INSERT INTO state_meta VALUES (?, 1)', [arg])"


def strike(pauses, point, number):
    """Signal the daemon while it stands at the point, and wait until it is gone."""
    pid = pauses.reached(point)
    seen = pauses.box.log().count("shutting down")
    os.kill(pid, number)
    if number == signal.SIGKILL:
        wait_for_exit(pid)
    elif point != "startup":
        wait_until(lambda: pauses.box.log().count("shutting down") > seen, "the signal is seen")
    pauses.release(point)
    wait_for_exit(pid)


@both_signals
@pytest.mark.parametrize(
    "point", ["request", "commit-before", "commit-after", "commit-sync", "checkpoint-background"]
)
def test_a_message_in_flight_is_stored_once(lab, pauses, point, number):
    hermes = Hermes(lab)
    hermes.append(2)
    pauses.arm(point)
    hermes.start_append()
    strike(pauses, point, number)
    hermes.finish_append()
    hermes.append()
    assert not lab.errors and hermes.is_proxied()
    lab.assert_whole()
    assert hermes.value("db.get_session('s')['message_count']") == 7
    assert lab.box.stored("SELECT count(*) FROM messages") == [7]


COUNT = "execute('UPDATE sessions SET input_tokens = input_tokens + 1')"
DELETE = "execute('DELETE FROM sessions WHERE id = ?', ['bulk'])"
CHANGES = {
    "an update": f"db._execute_write(lambda c: c.{COUNT})",
    "autocommit": f"out = db._conn.{COUNT}.rowcount",
    "a delete": f"db._execute_write(lambda c: [c.{DELETE}, c.{COUNT}])",
}


@pytest.mark.parametrize("point", ["commit-before", "commit-after"])
def test_other_changes_in_flight_happen_once(lab, pauses, point):
    hermes = Hermes(lab)
    for count, (name, code) in enumerate(CHANGES.items(), 1):
        pauses.arm(point)
        hermes.send(code)
        strike(pauses, point, signal.SIGKILL)
        assert hermes.reply() == (2 if name == "autocommit" else None) and not lab.errors
        assert hermes.value("db.get_session('s')['input_tokens']") == count, name


@pytest.mark.parametrize("point", ["commit-before", "commit-after"])
def test_the_verdict_is_fixed_before_other_writers_are_let_in(lab, pauses, point):
    victim, other = Hermes(lab), Hermes(lab)
    pauses.arm(point)
    victim.start_append()
    pauses.reached(point)
    suspend(victim.process.pid)
    strike(pauses, point, signal.SIGKILL)
    # This changes the witness row if it is there, and takes its rowid if it is not.
    other.run("db._conn.execute('UPDATE messages SET token_count = 5')")
    other.append()
    victim.process.send_signal(signal.SIGCONT)
    victim.finish_append()
    assert not lab.errors
    lab.assert_whole()


@pytest.mark.parametrize("point", ["commit-before", "commit-after"])
def test_a_commit_is_settled_even_if_no_daemon_can_start(lab, pauses, point):
    hermes = Hermes(lab)
    pauses.arm(point)
    hermes.start_append()
    pauses.reached(point)
    (lab.home / "sidecar/.cache/address").unlink()
    (lab.home / "sidecar/.cache/lock").unlink()
    suspend(hermes.process.pid)
    (lab.home / "sidecar/.cache/lock").symlink_to("nowhere/lock")
    strike(pauses, point, signal.SIGKILL)
    hermes.process.send_signal(signal.SIGCONT)
    hermes.finish_append()
    hermes.append()
    assert not lab.errors and not hermes.is_proxied()
    lab.assert_whole()


def test_an_outcome_that_cannot_be_known_is_called_unknown(lab, pauses):
    hermes = Hermes(lab)
    hermes.run("db._conn.execute('BEGIN'); db._conn.execute('CREATE TABLE extra (x)')")
    pauses.arm("commit-after")
    hermes.send("db._conn.commit()")
    strike(pauses, "commit-after", signal.SIGKILL)
    hermes.reply()
    assert "outcome unknown" in hermes.error and not hermes.value("db._conn.in_transaction")


def test_a_real_chat_stores_no_message_twice(lab, pauses):
    """Every commit of the chat loses its daemon just after it has landed."""
    done, kills = threading.Event(), []
    marker = pauses.folder / "commit-after.reached"

    def kill_each_commit():
        pauses.arm("commit-after")
        while not done.wait(0.005):
            if marker.exists():
                kills.append(int(marker.read_text()))
                os.kill(kills[-1], signal.SIGKILL)
                pauses.release("commit-after")
                pauses.arm("commit-after")

    killer = threading.Thread(target=kill_each_commit)
    killer.start()
    try:
        call = {"name": "terminal", "arguments": {"command": "echo once"}}
        run = lab.box.chat([{"tool_calls": [call]}, {"text": "Done."}])
    finally:
        done.set()
        killer.join()
    assert run.returncode == 0 and len(kills) >= 4
    roles = lab.box.stored("SELECT role FROM messages WHERE session_id != 's'")
    assert roles == ["user", "assistant", "tool", "assistant"] and lab.intact()


@both_signals
def test_an_open_transaction_commits_whole_or_not_at_all(lab, pauses, number):
    hermes = Hermes(lab)
    hermes.run("db._conn.execute('BEGIN IMMEDIATE');" + META, "first")
    pauses.arm("request")
    hermes.send(META + "; db._conn.commit()", "second")
    strike(pauses, "request", number)
    hermes.reply()
    if number == signal.SIGKILL:
        for code in (META, "db._conn.commit()", "db._conn.execute('SELECT 1')"):
            hermes.run(code, "third")
            assert hermes.error == "OperationalError('database is locked')"
        hermes.run("db._conn.rollback()")
    kept = hermes.value("[db.get_meta(key) is not None for key in ('first', 'second', 'third')]")
    assert kept == [number == signal.SIGTERM] * 2 + [False]


def test_shutdown_rolls_back_a_transaction_that_does_not_end(lab):
    idle, waiting = Hermes(lab), Hermes(lab)
    idle.run("db._conn.execute('BEGIN IMMEDIATE');" + META, "first")
    waiting.start_append()
    lab.box.sidecar("stop")
    waiting.finish_append()
    assert not lab.errors
    idle.run("db._conn.commit()")
    assert "locked" in idle.error and waiting.value("db.get_meta('first')") is None
    lab.assert_whole()


@both_signals
@pytest.mark.parametrize(
    ("point", "code"),
    [
        ("checkpoint-request", "db._conn.execute('PRAGMA wal_checkpoint')"),
        ("checkpoint-close", "SessionDB().close()"),
        ("checkpoint-last-close", "db.close(); db = SessionDB()"),
        ("checkpoint-vacuum", "db.vacuum()"),
        ("vacuum", "db.vacuum()"),
        ("checkpoint-after-vacuum", "db.vacuum()"),
    ],
)
def test_checkpoints_and_vacuum_lose_nothing(lab, pauses, point, code, number):
    admin = Hermes(lab)
    bystander = admin if point == "checkpoint-last-close" else Hermes(lab)
    bystander.append(5)
    pauses.arm(point)
    admin.send(code)
    strike(pauses, point, number)
    admin.reply()
    if point == "vacuum":
        assert admin.error == "OperationalError('interrupted')"
    assert not admin.error or "vacuum" in point
    bystander.append()
    assert not bystander.error
    lab.assert_whole()


def test_the_deadline_cuts_the_last_checkpoint_short(lab, pauses):
    hermes = Hermes(lab)
    hermes.append(5)
    pauses.arm("checkpoint-shutdown")
    lab.box.sidecar("stop")
    assert lab.wal.stat().st_size > 0
    assert "at the deadline" in lab.box.log()
    hermes.append()
    assert not lab.errors
    lab.assert_whole()


def test_a_kill_during_the_last_checkpoint(lab, pauses):
    hermes = Hermes(lab)
    hermes.append(5)
    pauses.arm("checkpoint-shutdown")
    os.kill(lab.box.status()["pid"], signal.SIGTERM)
    strike(pauses, "checkpoint-shutdown", signal.SIGKILL)
    lab.assert_whole()


@both_signals
def test_start_up(lab, pauses, number):
    hermes = Hermes(lab, connect=False)
    pauses.arm("startup")
    hermes.send("db = SessionDB()")
    strike(pauses, "startup", number)
    hermes.reply()
    hermes.append()
    assert hermes.is_proxied() and not lab.errors
    lab.assert_whole()


@both_signals
def test_a_migration(lab, pauses, number):
    (lab.home / "sidecar/sidecar.db").unlink(missing_ok=True)
    pauses.arm("migration")
    first = lab.box.spawn(BINARY, "lease", "list")
    strike(pauses, "migration", number)
    first.wait()
    lease = lab.box.sidecar("lease", "take", "s").stdout.strip()
    assert lease in lab.box.sidecar("lease", "list").stdout and not lab.box.status()["warnings"]
    lab.assert_whole()


def test_a_temporary_table_that_went_with_its_daemon_can_still_be_dropped(lab):
    hermes, drop = Hermes(lab), "db._conn.execute('DROP TABLE temp.probe')"
    hermes.run(drop)
    assert "no such table" in hermes.error
    hermes.run("db._conn.execute('CREATE TABLE temp.probe (x)')")
    lab.box.sidecar("stop")
    hermes.run("db._conn.execute('SELECT * FROM temp.probe')")
    assert "no such table" in hermes.error
    hermes.run(drop)
    assert not hermes.error
