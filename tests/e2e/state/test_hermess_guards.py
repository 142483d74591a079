"""Hermes's own guards for state.db still give the right answer behind the daemon."""

import os
import signal

import pytest
from support.environments import at_least
from support.lab import Hermes
from support.processes import suspend

pytestmark = pytest.mark.skipif(not at_least(22), reason="these are the guards of Hermes 0.22")

HOLDERS = "__import__('hermes_state_holders').foreign_state_db_holders(db.db_path)"
OWNERS = "__import__('hermes_state_lockowners').state_db_write_lock_holders(db.db_path)"


def test_a_connection_that_falls_back_stops_when_its_wal_is_deleted(lab):
    hermes, lock = Hermes(lab), lab.home / "sidecar/.cache/lock"
    lab.box.sidecar("stop")
    lock.unlink(missing_ok=True)
    lock.mkdir()
    hermes.append(2)
    assert not lab.errors and not hermes.is_proxied() and hermes.value("bool(db._wal_lock_guard)")
    lab.wal.unlink()
    hermes.append()
    assert "DeletedWalGenerationError" in hermes.error
    lock.rmdir()


def test_the_write_lock_is_put_down_to_the_process_whose_transaction_it_is(lab):
    writer, asker = Hermes(lab), Hermes(lab)
    writer.run("db._conn.execute('BEGIN IMMEDIATE')")
    (owner,) = asker.value(OWNERS)
    assert f"PID {writer.process.pid} " in owner


def test_a_daemon_that_does_not_answer_counts_as_a_holder(lab):
    hermes, daemon = Hermes(lab), lab.box.status()["pid"]
    assert hermes.value(HOLDERS) == []
    suspend(daemon)
    try:
        assert {pid for pid, _ in hermes.value(HOLDERS)} == {daemon}
    finally:
        os.kill(daemon, signal.SIGCONT)
