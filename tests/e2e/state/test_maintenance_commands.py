"""Hermes's own maintenance commands say and do what they do on stock."""

import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.box import Box
from support.drive_hermes import MockModel
from support.environments import at_least
from support.gateway import Gateway
from support.lab import Hermes, Lab

SEED = """
    from hermes_state import SessionDB
    db = SessionDB()
    for name in ("old", "new"):
        db.create_session(name, "cli")
        for n in range(20):
            db.append_message(name, "user", f"{name} quokka {n}")
    db.end_session("old", "done")
    db._conn.execute("UPDATE sessions SET source = 'telegram' WHERE id = 'old'")
    db.close()
"""
# The damage that `sessions repair` is for: the schema names one table twice.
BREAK_THE_SCHEMA = """
    import os, sqlite3
    conn = sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db", isolation_level=None)
    conn.execute("PRAGMA writable_schema=ON")
    conn.execute("INSERT INTO sqlite_master SELECT * FROM sqlite_master WHERE name='messages_fts'")
    conn.close()
"""
CONTENT = """
    from hermes_state import SessionDB
    db = SessionDB(read_only=True)
    print(*(row[0] for row in db._conn.execute("SELECT content FROM messages ORDER BY id")))
    print(len(db.search_messages("quokka", limit=99)))
"""
# An archive has the sidecar's files too, and `backup` lists the folders that it leaves out.
ARCHIVE_TOTALS = (
    r"(?m)^(.*(Files|Original|Compressed|Time|files|Scanning).*|\n  Excluded.*| +\S+/)\n"
)


class Diary:
    """What each command printed and returned in one home, with what differs by run taken out."""

    def __init__(self, box):
        self.box, self.entries = box, []

    def hermes(self, *args, only=""):
        done = self.box.hermes(*args, check=False)
        text = (done.stdout + done.stderr).replace(str(self.box.root), "~")
        text = re.sub(ARCHIVE_TOTALS, "", text)
        text = re.sub(
            r"\d+ pages, \d+ free|PID \d+|\d{8}[_-]\d{6}\S*|[\d.]+ [KM]?B|[\d-]{10} [\d:]{5}",
            "#",
            text,
        )
        lines = [line for line in text.splitlines() if only in line]
        self.entries.append((" ".join(args), done.returncode, lines))

    def content(self):
        self.entries.append(("content", 0, self.box.python(CONTENT).stdout.splitlines()))

    def maintain(self):
        self.hermes("backup", "-o", "backup.zip")
        self.hermes("sessions", "prune", "--source", "telegram", "--yes")
        self.hermes("sessions", "optimize")
        self.content()
        self.hermes("import", "--force", "backup.zip")
        self.content()
        self.hermes("doctor", only="state.db")
        self.hermes("sessions", "recover", "--source", "../.hermes/state.db", "--output", "new.db")
        with closing(sqlite3.connect(self.box.work / "new.db")) as recovered:
            messages = recovered.execute("SELECT content FROM messages ORDER BY id").fetchall()
        assert len(messages) >= 40
        self.entries.append(("recovered", 0, messages))
        self.hermes("profile", "create", "work", "--clone-all", "--no-alias")
        self.hermes("profile", "delete", "work", "--yes")

    def repair(self):
        self.box.python(BREAK_THE_SCHEMA)
        self.hermes("sessions", "repair")


def alone(box):
    diary = Diary(box)
    diary.maintain()
    diary.repair()
    diary.content()
    return diary.entries


def beside_a_gateway(box):
    diary = Diary(box)
    with MockModel([{"when": word, "text": "Hi."} for word in ("Hello", "Again")]) as model:
        box.write_offline_config(model.url)
        gateway = Gateway(box)
        assert gateway.say("Hello") == "Hi."
        diary.maintain()
        assert gateway.say("Again") == "Hi."
        diary.content()
        diary.repair()
        gateway.stop()
    return diary.entries


def beside_a_client_and_then_alone(box):
    diary, client = Diary(box), Hermes(Lab(box))
    diary.hermes("backup", "-o", "backup.zip")
    diary.hermes("sessions", "optimize")
    diary.hermes("import", "--force", "backup.zip")
    client.close()
    diary.content()
    diary.hermes("import", "--force", "backup.zip")
    diary.repair()
    diary.content()
    return diary.entries


def same_as_on_stock(box, tmp_path, python, scene):
    """Each command's exit status, once all are seen to be the same on both sides."""
    stock = Box(tmp_path / "peer", python)
    # With no program to find, `doctor` starts none.
    box.env["PATH"] = stock.env["PATH"] = str(tmp_path)
    try:
        box.python(SEED)
        shutil.copy(box.db, stock.db)
        with ThreadPoolExecutor() as pool:
            ours, theirs = pool.map(scene, (box, stock))
    finally:
        stock.close()
    print(*theirs, sep="\n")
    differences = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    assert not differences, "\n".join(f"ours:  {a}\nstock: {b}" for a, b in differences)
    assert "as it does without the sidecar" not in box.log()
    return {command.removeprefix("sessions "): status for command, status, _ in theirs}


@pytest.mark.skipif(not at_least(22), reason="these are the commands of Hermes 0.22")
@pytest.mark.parametrize("scene", [alone, beside_a_gateway])
def test_they_give_the_results_of_stock(box, tmp_path, python, scene):
    statuses = same_as_on_stock(box, tmp_path, python, scene)
    assert bool(statuses["optimize"]) == (scene is beside_a_gateway)


@pytest.mark.skipif(at_least(22) or not at_least(20), reason="for the first scans for holders")
def test_maintenance_on_any_hermes(box, tmp_path, python):
    assert same_as_on_stock(box, tmp_path, python, beside_a_client_and_then_alone)["repair"] == 0
