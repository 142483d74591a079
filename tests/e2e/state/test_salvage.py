"""`salvage` on real Hermes databases. benches/salvage.py sets it beside the other tools."""

import json
import shutil

from support import wrecks
from support.lab import Hermes, Lab

USE = """
db.close() if "db" in dir() else None
db = SessionDB(__import__("pathlib").Path(arg))
session = db.list_sessions_rich(limit=1)[0]["id"]
db.append_message(session, "user", "quokka")
out = [db.message_count(), len(db.search_messages("quokka", limit=9999))]
"""


def salvage(box, file):
    new, before = file.with_suffix(".new"), file.read_bytes()
    report = json.loads(box.sidecar("salvage", file, "--output", new, "--json").stdout)
    assert file.read_bytes() == before
    return new, report


def test_every_readable_message_is_saved_none_is_invented_and_hermes_opens_it(bare_box):
    box = bare_box
    original, hermes = wrecks.original(box, sessions=8), Hermes(Lab(box), connect=False)
    truth = wrecks.messages(original)
    cases = [(kind, 0) for kind in wrecks.HARMLESS]
    for kind, seed in cases + [(kind, seed) for kind in wrecks.HARMFUL for seed in range(2)]:
        new, report = salvage(box, wrecks.wreck(original, kind, seed))
        found = wrecks.messages(new)
        assert not wrecks.invented(found, truth, report), (kind, seed, report)
        assert found == truth if kind in wrecks.HARMLESS else found & truth, (kind, seed, report)
        assert report["messages"] == len(found)
        assert report["lost_messages"] in (None, len(truth) - len(found)), (kind, seed)
        count, hits = hermes.run(USE, str(new)) or (hermes.error, 0)
        assert count == len(found) + 1 and hits > len(found & truth), (kind, seed, report)


def test_commits_in_the_wal_are_saved_and_a_foreign_wal_is_not_believed(bare_box):
    lab = Lab(bare_box)
    lab.seed(40)
    backup, hermes = shutil.copy(lab.db, lab.home / "old.db"), Hermes(lab)
    hermes.append(9)
    hermes.kill()
    _, report = salvage(bare_box, lab.db)
    assert (report["messages"], report["used_wal"], report["damaged_wal"]) == (49, True, False)
    for place in (0, lab.wal.stat().st_size // 2):
        copy, wal = shutil.copy(lab.db, lab.home / f"{place}.db"), bytearray(lab.wal.read_bytes())
        wal[place] ^= 0xFF
        (lab.home / f"{place}.db-wal").write_bytes(wal)
        _, report = salvage(bare_box, copy)
        assert report["messages"] < 49 and report["damaged_wal"] and report["lost_messages"] is None
    hermes = Hermes(lab)
    hermes.append(120)
    hermes.run("db.delete_session('s'); db._conn.execute('PRAGMA wal_checkpoint(TRUNCATE)')")
    hermes.run("db.append_message('bulk', 'user', 'x')")
    hermes.kill()
    shutil.copy(lab.wal, f"{backup}-wal")
    assert salvage(bare_box, backup)[1]["messages"] == 40


def test_the_text_says_what_to_do_next_and_bad_input_is_refused(box):
    original = wrecks.original(box, sessions=4)
    wrecked = wrecks.wreck(original, "first 24 bytes", 0)
    said = box.sidecar("salvage", wrecked, "--output", "new.db").stdout
    assert "Saved 3 sessions and 135 messages.\nNo message is missing." in said
    box.sidecar(*said.rpartition("hermes-sidecar ")[2].split(), "--yes")
    assert wrecks.messages(box.db) == wrecks.messages(original)
    (box.work / "notes").write_text("no database " * 999)
    for file, output, cause in [
        (wrecked, "new.db", "new.db exists"),
        (wrecked, wrecked, "exists"),
        ("notes", "other.db", "holds no session or message"),
        ("absent", "other.db", "No such file"),
        (".", "other.db", "not a file"),
    ]:
        refused = box.sidecar("salvage", file, "--output", output, check=False)
        assert refused.returncode == 1 and cause in refused.stderr
    assert not list(box.work.glob("other.db")) + list(box.work.glob(".partial*"))
