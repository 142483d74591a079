"""After random work by real Hermes, a restore to any moment gives the database as it then was."""

import os
import random
import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.environments import LAST_ON_PYPI, NEWEST, hermes_python
from support.lab import Hermes, Lab
from support.processes import wait_for_exit

SEEDS = range(int(os.environ.get("HERMES_TEST_SEEDS", 2)))
# Each works on the session `s`, with the random word `w`.
OF_HERMES = {
    "append": "db.append_message(s, 'user', w); db.append_message(s, 'tool', w * 900)",
    "compress": "db.archive_and_compact(s, [{'role': 'user', 'content': w}])",
    "replace": "db.replace_messages(s, [{'role': 'assistant', 'content': w}])",
    "rewind": "at = db.append_message(s, 'user', w); db.rewind_to_message(s, at)",
    "title": "db.set_session_title(s, w)",
    "delete": "db.delete_session(s)",
    "prune": "db.end_session(s, 'done'); db.prune_sessions(older_than_days=0)",
    "vacuum": "db.vacuum()",
}
# The history lacks these until its next snapshot.
LEAVE_A_GAP = {"vacuum", "outside", "upgrade", "kill"}
# How a search index lays out its words depends on when it was merged.
TABLES = """SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage
            AND name NOT LIKE '%fts%data' AND name NOT LIKE '%fts%idx'
            AND name NOT LIKE '%fts%config'"""


def dump(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as conn:
        names = [name for (name,) in conn.execute(TABLES)]
        tables = {name: conn.execute(f'SELECT * FROM "{name}"').fetchall() for name in names}
        schema = conn.execute("SELECT name, sql FROM sqlite_master").fetchall()
    return {name: sorted(rows, key=repr) for name, rows in (tables | {"": schema}).items()}


def start(lab, version):
    lab.box.interpreter = hermes_python(version)
    lab.box.setup()
    return Hermes(lab)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_moment_restores_table_by_table(bare_box, seed):
    box, lab, rng = bare_box, Lab(bare_box), random.Random(seed)
    hermes, moments = start(lab, LAST_ON_PYPI), []
    box.sidecar("history", "--wait")
    steps = [*OF_HERMES, "outside", "kill", "append", "append"]
    steps = [*rng.sample(steps, len(steps)), "upgrade", *rng.sample(steps, len(steps))]
    has_gap = False
    for step in steps:
        session, word = rng.choice("abc"), rng.randbytes(6).hex()
        if step == "upgrade":
            hermes.close()
            hermes = start(lab, NEWEST)
        elif step == "outside":
            box.stored("INSERT INTO state_meta VALUES (?, '')", word)
        elif step == "kill":
            os.kill(pid := box.status()["pid"], signal.SIGKILL)
            wait_for_exit(pid)
            hermes.run("db.message_count()")
        else:
            hermes.run(
                f"s, w = arg; db.ensure_session(s, 'cli'); {OF_HERMES[step]}", [session, word]
            )
        assert not lab.errors, step
        has_gap |= step in LEAVE_A_GAP
        if has_gap and rng.random() < 0.7:
            has_gap = box.sidecar("history", "--wait").returncode
        moments.append((step, datetime.now(UTC).isoformat(), has_gap, dump(box.db)))
    hermes.close()

    for step, time, may_have_gap, then in rng.sample(moments, len(moments)):
        done = box.sidecar("restore", "--at", time, "--yes")
        if not (may_have_gap and "has a gap" in done.stdout):
            restored = dump(box.db)
            assert restored.keys() == then.keys(), (step, done.stdout)
            for table in then:
                assert restored[table] == then[table], (step, table, done.stdout)
