"""A restore leaves alone what tells a running Hermes that the database is still its own."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.environments import at_least
from support.lab import Hermes

# The shapes that upstream has from 0.23.
RUNTIME = """
    CREATE TABLE runtime_epoch (
        singleton INTEGER PRIMARY KEY CHECK (singleton = 1), epoch NOT NULL, instance_id NOT NULL);
    CREATE TABLE session_admissions (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, admission_id TEXT NOT NULL UNIQUE, status, outcome);
    INSERT INTO runtime_epoch VALUES (1, 1, 'old');
    INSERT INTO session_admissions (admission_id, status)
        VALUES ('answered since', 'queued'), ('cut off', 'started'), ('still running', 'started');
"""
LATER = """
    UPDATE runtime_epoch SET epoch = 2, instance_id = 'new';
    UPDATE session_admissions SET status = 'terminal' WHERE admission_id <> 'still running';
"""


def run(path, script):
    with closing(sqlite3.connect(path)) as conn:
        conn.executescript(script)


@pytest.mark.skipif(not at_least(20), reason="Hermes does not stamp its file")
@pytest.mark.parametrize("change", ["", "CREATE TABLE other (x)"], ids=["same", "other schema"])
def test_another_homes_snapshot_does_not_stop_a_running_hermes(lab, change):
    box = lab.box
    snapshot = box.sidecar("backup").stdout.strip()
    other_home = "UPDATE state_meta SET value = 'other' WHERE key = 'db_file_generation'"
    run(snapshot, f"PRAGMA application_id = 7; {other_home}; {change}")
    hermes = Hermes(lab)
    hermes.run("db.append_message('bulk', 'user', 'goes')")
    before = box.stored("PRAGMA application_id"), lab.db.stat().st_ino
    box.sidecar("restore", snapshot, "--yes")
    box.sidecar("checkpoint")
    hermes.append(2)
    assert not lab.errors and (box.stored("PRAGMA application_id"), lab.db.stat().st_ino) == before
    assert hermes.value("db.get_messages('bulk')") == []
    lab.assert_whole()


def test_the_gateways_epoch_stays_and_no_old_prompt_runs_again(lab):
    box, times = lab.box, []
    for script in ("", RUNTIME, LATER):
        run(lab.db, script)
        box.sidecar("history", "--wait")
        times.append(datetime.now(UTC).isoformat())
    epoch = "SELECT epoch || instance_id FROM runtime_epoch"
    box.sidecar("restore", "--at", times[1], "--yes")
    assert box.stored(epoch) == ["2new"]
    work = box.stored("SELECT status || ' ' || ifnull(outcome, '') FROM session_admissions")
    assert work == ["terminal cancelled", "terminal interrupted", "started "]
    box.sidecar("restore", "--at", times[0], "--yes")
    assert box.stored(epoch) == ["2new"]
    assert not box.stored("SELECT 1 FROM sqlite_master WHERE name = 'session_admissions'")
