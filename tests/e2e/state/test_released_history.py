"""The history and the restic repository of 0.1.0 give back each of their moments.

tests/data/released/make-history stored them. Only the command line is used here.
"""

import json
import random
import shutil
import tarfile

import pytest
from support.environments import REPO
from support.lab import Hermes, Lab
from support.restic import restic_path
from support.rows import assert_same, rows


@pytest.fixture
def old(bare_box):
    with tarfile.open(REPO / "tests/data/released/816084d.tar.xz") as archive:
        archive.extractall(bare_box.root, filter="tar")
    return bare_box


@pytest.fixture
def moments(old):
    stored = json.loads((old.root / "answers/moments.json").read_text())
    return {moment["name"]: moment for moment in stored}


def stop_shipping(box):
    settings = box.home / "sidecar/config.toml"
    settings.write_text(settings.read_text().partition("[backup]")[0])


def of_session(tables, session):
    # Hermes's own trigger fills in the order of a message that is put back.
    messages = [row for row in tables["messages"] if row["session_id"] == session]
    messages = [row | {"display_order": None} for row in messages]
    # A restored conversation is pinned once it is old enough for Hermes to prune.
    return [row | {"pinned": 0} for row in tables["sessions"] if row["id"] == session], messages


def test_each_moment_restores_in_any_order(old, moments):
    stop_shipping(old)
    report = json.loads(old.sidecar("history", "--json", "--wait").stdout)
    then = json.loads((old.root / "answers/history.json").read_text())
    assert report.keys() >= then.keys() and report["spans"][0]["from"] == then["spans"][0]["from"]
    assert_same(rows(old.db), moments["last commit"]["rows"])

    secret = moments.pop("secret")
    for moment in random.Random(1).sample(list(moments.values()), len(moments)):
        old.sidecar("restore", "--at", moment["at"], "--yes")
        assert_same(rows(old.db), moment["rows"], moment["name"])
    old.sidecar("restore", "--at", secret["at"], "--yes")
    assert rows(old.db)["messages"] == moments["restore"]["rows"]["messages"]
    assert old.stored("SELECT id FROM sessions") == ["kept"]


def test_conversations_and_snapshots_come_back_and_hermes_goes_on(old, moments):
    stop_shipping(old)
    files = {path: path.read_bytes() for path in old.home.glob("sidecar/backups/state-*")}
    old.setup()
    lab = Lab(old)
    hermes = Hermes(lab)
    hermes.value("db.append_message('kept', 'user', 'Thanks.')")
    old.sidecar("history", "--wait")
    assert hermes.is_proxied() and "lost" not in str(old.status()["warnings"])
    assert {path: path.read_bytes() for path in files} == files

    for session, moment in [("deleted", "manual snapshot"), ("undone", "mistake")]:
        old.sidecar("restore", "--session", session, "--yes")
        assert of_session(rows(old.db), session) == of_session(moments[moment]["rows"], session)
    before_rewrite = moments["second conversation"]["at"]
    old.sidecar("restore", "--session", "deleted", "--at", before_rewrite, "--yes")
    assert hermes.value("[m['session_id'] for m in db.search_messages('quokka')]") == ["deleted"]
    assert hermes.value("db.get_messages('kept')[-1]['content']") == "Thanks." and lab.intact()
    assert old.sidecar("restore", "--session", "forgotten", "--yes", check=False).returncode == 1
    hermes.close()

    for kind in ("daily", "manual"):
        (snapshot,) = (path for path in files if path.stem.endswith(kind))
        old.sidecar("restore", snapshot.name, "--yes")
        assert rows(old.db)["messages"] == moments[f"{kind} snapshot"]["rows"]["messages"]


def test_the_repository_takes_new_shipments_and_gives_each_moment_to_a_new_machine(old, moments):
    old.env["PATH"] = restic_path()
    old.stored("INSERT INTO state_meta VALUES ('after the upgrade', '')")
    old.sidecar("history", "--wait")
    latest = rows(old.db)
    old.sidecar("stop")
    shutil.rmtree(old.home)

    old.env |= {"RESTIC_REPOSITORY": str(old.root / "repository"), "RESTIC_PASSWORD": "released"}
    # The shipment that follows this one was made after `forget`.
    del moments["secret"]
    for moment in moments.values():
        old.sidecar("restore", "--from-remote", "--at", moment["at"], "--yes")
        assert_same(rows(old.db), moment["rows"], moment["name"])
    old.sidecar("restore", "--from-remote", "--yes")
    assert_same(rows(old.db), latest)
