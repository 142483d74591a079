"""What the first release stored still opens whole. tests/data/released/make-home stored it."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from support.environments import BINARY, REPO
from support.lab import Hermes, Lab
from support.mounts import with_mounts

SAID = ["Is the café open?", "Until midnight."]
CENTURY = 100 * 365 * 24 * 3600


@pytest.fixture
def old(bare_box):
    with tarfile.open(REPO / "tests/data/released/c074d4d.tar.gz") as archive:
        archive.extractall(bare_box.root, filter="tar")
    return bare_box


def answer(box, command):
    """The command's JSON now, and as the release printed it."""
    then = box.root / "answers" / f"{command.replace(' ', '-')}.json"
    return json.loads(box.sidecar(*command.split(), "--json").stdout), json.loads(then.read_text())


def only_gained(now, then, same=lambda now, then: now == then):
    if isinstance(then, dict):
        return all(key in now and only_gained(now[key], then[key], same) for key in then)
    if isinstance(then, list):
        return all(any(only_gained(new, item, same) for new in now) for item in then)
    return same(now, then)


def test_its_settings_gates_and_logs_mean_what_they_did(old):
    # The lease has run out since the archive was made.
    with closing(sqlite3.connect(old.home / "sidecar/sidecar.db")) as db, db:
        db.execute("UPDATE leases SET expires_at = expires_at + ?", [CENTURY])
    leases, [lease] = answer(old, "lease list")
    assert only_gained(leases, [lease | {"expires_at": lease["expires_at"] + CENTURY}])
    assert only_gained(*answer(old, "gates log"))

    gates, then = answer(old, "gates list")
    kept = ("name", "pack", "enabled", "state", "event", "on_error")
    assert only_gained(gates["gates"], [{key: gate[key] for key in kept} for gate in then["gates"]])
    for command, reason in [("git push", "git-push"), ("echo forbidden", "not that")]:
        call = {"tool_name": "terminal", "tool_input": {"command": command}, "cwd": str(old.work)}
        payload = json.dumps({"hook_event_name": "pre_tool_call", "session_id": "s"} | call)
        verdict = json.loads(old.sidecar("hook", input=payload).stdout)
        assert verdict["action"] == "block" and reason in verdict["message"]

    status, then = answer(old, "status")
    assert only_gained(status, then, lambda now, then: then is None or type(now) is type(then))
    assert (
        status["enabled"] and status["last_backup"]["taken_at"] == then["last_backup"]["taken_at"]
    )
    assert not [warning for warning in status["warnings"] if "config.toml" in warning]


def test_its_last_edit_can_be_undone(old):
    (old.root / "run").mkdir(mode=0o700)
    script = """mount --bind "$HOME" /media; cd /media/work
                export HOME=/media HERMES_HOME=/media/.hermes XDG_RUNTIME_DIR=/media/run
                trap '"$1" stop' EXIT; "$1" edit undo"""
    old.run(*with_mounts(script, BINARY))
    assert (old.work / "notes.txt").read_bytes() == b"one\r\ntwo\r\n"


def test_hermes_goes_on_with_its_history_and_its_backup_restores(old):
    transcript = (old.root / "answers/transcript.jsonl").read_text()
    assert old.sidecar("transcript", "s").stdout == transcript
    [snapshot] = (old.home / "sidecar/backups").glob("*-manual.db")
    old.setup()
    hermes = Hermes(Lab(old))
    hermes.run("db.append_message('s', 'user', 'Thanks.')")
    assert hermes.is_proxied()
    assert hermes.value("[m['content'] for m in db.get_messages('s')]") == [*SAID, "Thanks."]
    hermes.close()
    old.sidecar("restore", snapshot, "--yes")
    assert old.stored("SELECT content FROM messages") == SAID[:1]
