"""`history`, `restore --at`, `restore --session` and `forget`."""

import json
import os
import shlex
import signal
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.box import wait_until
from support.environments import BINARY
from support.lab import Hermes, Lab
from support.mounts import SmallDisk
from support.processes import wait_for_exit


def now():
    return datetime.now(UTC).isoformat()


def history(box, *options):
    return json.loads(box.sidecar("history", "--json", *options).stdout)


def said(box, session="s"):
    return box.stored("SELECT content FROM messages WHERE session_id = ? ORDER BY id", session)


@pytest.fixture
def hermes(lab):
    """A running Hermes, in a home whose history reaches the present."""
    hermes = Hermes(lab)
    assert history(lab.box, "--wait")["complete"]
    return hermes


def test_a_short_command_gets_a_history_by_itself(lab):
    Hermes(lab).close()
    wait_until(lambda: list(lab.home.glob("sidecar/backups/history/*.base")), "there is a base")
    lab.box.sidecar("stop")
    lab.db.unlink()
    lab.box.sidecar("restore", "--yes")
    lab.assert_whole()


@pytest.mark.parametrize("leaves", ["db.close()", "os._exit(0)"])
def test_rows_are_compared_only_if_the_file_changed_since_hermes_left(lab, leaves):
    box = lab.box
    history(box, "--wait")
    box.sidecar("stop")
    box.env["HERMES_SIDECAR_LOG"] = "debug"
    # The read opens a second, read-only connection, which may be the last to go.
    code = f"""
        import os
        from hermes_state import SessionDB
        db = SessionDB()
        db.append_message("s", "user", "hello")
        db.get_session("s")
        {leaves}
    """

    def comparisons_after_a_visit():
        box.python(code)
        wait_until(lambda: not box.status()["clients"], "Hermes has left")
        assert history(box, "--wait")["complete"]
        return box.log().count("compared state.db")

    before = comparisons_after_a_visit()
    assert [comparisons_after_a_visit() for _ in range(3)] == [before] * 3
    box.sidecar("stop")
    lab.db.touch()
    assert comparisons_after_a_visit() == before + 1


def test_restore_goes_to_a_time_after_a_preview_and_can_be_undone(lab, hermes):
    box = lab.box
    hermes.append(2)
    time, then = now(), said(box)
    hermes.append(4)
    asked = box.sidecar("restore", "--at", time, input="n\n", check=False)
    assert asked.returncode == 1 and len(said(box)) == 9
    assert "now:    2 sessions, 9 messages\n  after:  2 sessions, 5 messages" in asked.stdout
    done = box.sidecar("restore", "--at", time, "--yes")
    assert said(box) == then and hermes.value("db.message_count()") == 5
    box.sidecar(*shlex.split(done.stdout.partition("To undo it: hermes-sidecar")[2]), "--yes")
    assert not list(lab.home.glob("sidecar/backups/*.db"))
    lab.assert_whole()
    too_early = box.sidecar("restore", "--at", "2 days ago", "--yes", check=False)
    assert too_early.returncode == 1 and "the history starts at" in too_early.stderr


def test_one_conversation_comes_back_and_the_rest_stay(lab, hermes):
    box, session = lab.box, "it's; $(odd)"
    hermes.run("db.create_session(arg, 'cli'); db.append_message(arg, 'user', 'quokka')", session)
    time = now()
    hermes.run("db.replace_messages(arg, [{'role': 'user', 'content': 'wombat'}])", session)
    hermes.run("db.delete_session(arg)", session)
    hermes.append(2)
    box.sidecar("restore", "--session", session, "--yes")
    assert said(box, session) == ["wombat"]
    done = box.sidecar("restore", "--session", session, "--at", time, "--yes")
    assert hermes.value("[m['session_id'] for m in db.search_messages('quokka')]") == [session]
    box.sidecar(*shlex.split(done.stdout.partition("To undo it: hermes-sidecar")[2]), "--yes")
    assert said(box, session) == ["wombat"]
    unknown = box.sidecar("restore", "--session", "never", "--yes", check=False)
    assert unknown.returncode == 1 and 'no session "never"' in unknown.stderr
    lab.assert_whole()


def test_a_kill_between_a_commit_and_its_record_loses_nothing(lab, pauses, hermes):
    pauses.arm("history-record")
    hermes.start_append()
    os.kill(pauses.reached("history-record"), signal.SIGKILL)
    hermes.finish_append()
    assert history(lab.box, "--wait")["complete"]
    hermes.close()
    lab.box.sidecar("stop")
    lab.db.unlink()
    lab.box.sidecar("restore", "--yes")
    lab.assert_whole()


@pytest.mark.parametrize("harm", ["torn", "flipped"])
def test_a_damaged_log_restores_up_to_the_damage_and_says_so(lab, hermes, harm):
    hermes.append(6)
    whole = said(lab.box)
    hermes.kill()
    lab.box.sidecar("stop")
    lab.db.unlink()
    needle = lab.acknowledged[6].encode()
    logs = lab.home.glob("sidecar/backups/history/*.log")
    (log,) = (log for log in logs if needle in log.read_bytes())
    start, _, rest = log.read_bytes().partition(needle)
    log.write_bytes(start if harm == "torn" else start + needle.upper() + rest)
    done = lab.box.sidecar("restore", "--yes")
    assert "has a gap after" in done.stdout and "torn or damaged" in done.stdout
    assert said(lab.box) == whole[:6]


def test_a_full_disk_costs_history_loudly_and_never_a_write(tmp_path, python):
    with closing(SmallDisk(tmp_path / "user", python, megabytes=90)) as box:
        box.setup()
        lab = Lab(box)
        lab.seed(3)
        hermes = Hermes(lab)
        # The WAL is then long enough for what follows, so only the log needs new room.
        hermes.append(30)
        history(box, "--wait")
        box.sidecar("checkpoint", "--mode", "passive")
        box.fill()
        hermes.append(8)
        assert not lab.errors and "history is not being kept up" in str(box.status()["warnings"])
        box.empty()
        report = history(box, "--wait")
        assert "could not be written" in report["gaps"][-1]["cause"] and not report["warning"]
        box.sidecar("restore", "--yes")
        lab.assert_whole()


@pytest.mark.parametrize("point", ["history-written", "history-named", "history-removed"])
@pytest.mark.parametrize("work", ["segment", "base", "forget"])
def test_a_kill_at_any_point_of_a_compaction_loses_nothing(lab, pauses, hermes, work, point):
    box = lab.box
    hermes.run("db.create_session('x', 'cli'); db.append_message('x', 'user', 'zqxjkv')")
    hermes.run("db.delete_session('x')")
    hermes.append(2)
    time, then = now(), said(box)
    hermes.append(2)
    if work == "base":
        # At the limit a new base is made, and the old one then goes with its log.
        hermes.run("db.append_message('bulk', 'user', 'x', reasoning=os.urandom(2**20).hex())")
    hermes.close()
    box.sidecar("stop")
    if work == "base":
        (lab.home / "sidecar/config.toml").write_text("[history]\nmax_mb = 1\n")
    pauses.arm(point)
    command = ["forget", "x", "--yes"] if work == "forget" else ["history", "--wait"]
    running = box.spawn(BINARY, *command)
    os.kill(pid := pauses.reached(point), signal.SIGKILL)
    wait_for_exit(pid)
    assert running.wait() == 1
    lab.db.unlink()
    box.sidecar("restore", "--yes")
    lab.assert_whole()
    if work != "base":
        box.sidecar("restore", "--at", time, "--yes")
        assert said(box) == then


def test_nothing_is_removed_while_the_settings_cannot_be_read(lab, hermes):
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning=os.urandom(2**20).hex())")
    (oldest,) = lab.home.glob("sidecar/backups/history/*.base")
    for text, is_kept in [("max_mb = 1\nhael = true", True), ("max_mb = 1", False)]:
        (lab.home / "sidecar/config.toml").write_text(f"[history]\n{text}\n")
        history(lab.box, "--wait")
        assert oldest.exists() == is_kept


def test_a_damaged_base_is_replaced_before_it_is_needed(lab, hermes):
    hermes.append(2)
    newest = max(lab.home.glob("sidecar/backups/history/*.base"))
    newest.write_bytes(bytes(newest.stat().st_size))
    assert history(lab.box, "--wait")["complete"] and "base is damaged" in lab.box.log()
    hermes.close()
    lab.box.sidecar("stop")
    lab.db.unlink()
    lab.box.sidecar("restore", "--yes")
    lab.assert_whole()


@pytest.mark.parametrize("has_history", [True, False])
def test_a_sudden_loss_is_reported_and_the_full_database_is_kept(lab, has_history):
    box, settings = lab.box, f"[history]\nenabled = {json.dumps(has_history)}\n"
    (lab.home / "sidecar/config.toml").write_text(settings + "max_mb = 1\n")
    box.sidecar(*(("history", "--wait") if has_history else ("backup",)))
    box.sidecar("stop")
    lab.db.write_bytes(b"")
    assert "state.db is empty" in box.sidecar("backup", check=False).stderr
    hermes = Hermes(lab)
    hermes.run("db.create_session('new', 'cli'); db.append_message('new', 'user', 'hello')")
    report = json.loads(box.sidecar("doctor", "--json", check=False).stdout)
    (loss,) = (each for each in report["homes"][0]["findings"] if each["check"] == "loss")
    assert loss["level"] == "problem" and loss["message"] in str(box.status()["warnings"])
    for number in range(5 * has_history):
        box.stored("INSERT INTO state_meta VALUES (?, '')", f"outside {number}")
        history(box, "--wait")
    box.sidecar("backup")
    # A restore that brings none of it back mends nothing.
    box.sidecar("restore", box.sidecar("backup").stdout.strip(), "--yes")
    assert loss["message"] in str(box.status()["warnings"])
    box.sidecar(*loss["remedy"].split("`")[1].split()[1:], "--yes")
    assert box.status()["warnings"] == []
    lab.assert_whole()


def test_deleting_most_conversations_is_no_loss(lab, hermes):
    Hermes(lab, env={"HERMES_SIDECAR": "off"}).value("db.delete_session('s')")
    assert history(lab.box, "--wait")["complete"] and lab.box.status()["warnings"] == []
