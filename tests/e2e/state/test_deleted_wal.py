"""A cleanup script deletes state.db-wal and state.db-shm under a running Hermes."""

import os
import shutil
import signal

import pytest
from support.lab import Hermes
from support.processes import suspend, wait_for_exit

STOCK = {"HERMES_SIDECAR": "off"}


def clean_up(lab):
    lab.wal.unlink()
    (lab.home / "state.db-shm").unlink()


def kill_daemon(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for_exit(pid)


def test_every_hermes_goes_on_and_a_kill_loses_nothing(lab):
    first = Hermes(lab)
    first.append(10)
    clean_up(lab)
    second, stock = Hermes(lab), Hermes(lab, env=STOCK)
    for hermes in (first, second, stock, first):
        hermes.append(3)
    assert stock.value("db.message_count()") == len(lab.acknowledged)
    stock.close()
    kill_daemon(lab.box.status()["pid"])
    first.append()
    assert not lab.errors and "deleted while open; put it back" in lab.box.log()
    lab.assert_whole()


@pytest.mark.parametrize("restored", [False, True])
def test_a_daemon_killed_before_it_notices(lab, pauses, restored):
    """The next daemon puts the WAL back, but never beside another version of the file."""
    saved, hermes = shutil.copy(lab.db, lab.home / "saved"), Hermes(lab)
    pauses.arm("checkpoint-background")
    hermes.append()
    pid = pauses.reached("checkpoint-background")
    hermes.append(10)
    clean_up(lab)
    kill_daemon(pid)
    if restored:
        shutil.copy(saved, lab.db)
        del lab.acknowledged[3:]
    hermes.append()
    assert not lab.errors and hermes.value("db.message_count()") == len(lab.acknowledged)
    lab.assert_whole()


def test_an_outside_process_that_made_a_new_wal_keeps_its_commit(lab):
    hermes = Hermes(lab)
    hermes.append(3)
    lab.box.sidecar("checkpoint")
    pid = lab.box.status()["pid"]
    suspend(pid)
    clean_up(lab)
    lab.box.stored("INSERT INTO state_meta VALUES ('outside', 'kept')")
    os.kill(pid, signal.SIGCONT)
    hermes.append()
    assert not lab.errors and hermes.value("db.get_meta('outside')") == "kept"
    lab.assert_whole()
