"""`history`, `restore --at`, `restore --session` and `forget`."""

import json
import os
import shlex
import signal
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.box import wait_until
from support.lab import Hermes, Lab
from support.mounts import SmallDisk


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
    wait_until(lambda: list(lab.home.glob("sidecar/backups/history/*.db")), "there is a snapshot")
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
    kept = box.sidecar("restore", "--at", time, "--yes").stdout.split()[-1]
    assert said(box) == then and hermes.value("db.message_count()") == 5
    box.sidecar("restore", kept, "--yes")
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


def test_a_kill_between_a_commit_and_its_record_leaves_a_gap_that_closes(lab, pauses, hermes):
    pauses.arm("history-record")
    hermes.start_append()
    os.kill(pauses.reached("history-record"), signal.SIGKILL)
    hermes.finish_append()
    report = history(lab.box, "--wait")
    assert report["complete"] and report["gaps"][-1]["to"]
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


def test_old_generations_go_when_the_history_is_at_its_limit(lab, hermes):
    (lab.home / "sidecar/config.toml").write_text("[history]\nmax_mb = 1\n")
    for number in range(8):
        lab.box.stored("INSERT INTO state_meta VALUES (?, '')", f"outside {number}")
        report = history(lab.box, "--wait")
    assert 1 <= report["snapshots"] < 8 and report["bytes"] <= report["max_bytes"] == 1 << 20


def test_nothing_is_removed_while_the_settings_cannot_be_read(lab, hermes):
    settings = lab.home / "sidecar/config.toml"
    settings.write_text("[history]\nkeep_days = 90\n")
    for number in range(2):
        lab.box.stored("INSERT INTO state_meta VALUES (?, '')", f"outside {number}")
        history(lab.box, "--wait")
    hermes.close()
    lab.box.sidecar("stop")
    # The second part of a snapshot's name is its time, which is moved back by a month.
    for file in list(lab.home.glob("sidecar/backups/history/*.db")):
        number, time, rest = file.name.split("-", 2)
        file.rename(file.with_name(f"{number}-{int(time) - 30 * 86_400_000_000}-{rest}"))
    oldest = min(lab.home.glob("sidecar/backups/history/*.db"))
    for text, is_kept in [("keep_days = 90\nhael = true", True), ("keep_days = 7", False)]:
        settings.write_text(f"[history]\n{text}\n")
        history(lab.box, "--wait")
        assert oldest.exists() == is_kept


def test_a_damaged_snapshot_is_replaced_before_it_is_needed(lab, hermes):
    hermes.append(2)
    newest = max(lab.home.glob("sidecar/backups/history/*.db"))
    newest.write_bytes(bytes(newest.stat().st_size))
    assert history(lab.box, "--wait")["complete"] and "snapshot is damaged" in lab.box.log()
    hermes.close()
    lab.box.sidecar("stop")
    lab.db.unlink()
    lab.box.sidecar("restore", "--yes")
    lab.assert_whole()


def test_forget_leaves_no_trace_and_the_rest_can_still_be_restored(lab, hermes):
    box = lab.box
    hermes.run("db.create_session('x', 'cli'); db.append_message('x', 'user', 'zqxjkv one')")
    box.sidecar("backup")
    box.stored("INSERT INTO state_meta VALUES ('outside', '')")
    history(box, "--wait")
    hermes.run("db.append_message('x', 'user', 'zqxjkv two')")
    hermes.append()
    time, then = now(), said(box)
    control = "from hermes_sidecar import control; control.request(*arg)"
    hermes.run(control, [str(lab.home), {"op": "publish_transcript", "session": "x"}])
    assert list(lab.home.glob("sidecar/.cache/transcripts/*"))
    assert "still in state.db" in box.sidecar("forget", "x", "--yes", check=False).stderr
    hermes.run("db.delete_session('x')")
    assert box.sidecar("forget", "x", input="n\n", check=False).returncode == 1

    def holding():
        files = [*lab.home.glob("state.db*"), *lab.home.glob("sidecar/**/*")]
        # The needle is one trigram of the search index, and a binary may have it by chance.
        files = [file for file in files if file.is_file() and file.parent.name != "spare"]
        return [file.name for file in files if b"zqx" in file.read_bytes()]

    assert len(holding()) > 2
    box.sidecar("forget", "x", "--yes")
    history(box, "--wait")
    assert holding() == []
    box.sidecar("restore", "--at", time, "--yes")
    assert (said(box), said(box, "x")) == (then, []) and lab.intact()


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
    box.sidecar(*loss["remedy"].split("`")[1].split()[1:], "--yes")
    assert box.status()["warnings"] == []
    lab.assert_whole()


def test_deleting_most_conversations_is_no_loss(lab, hermes):
    Hermes(lab, env={"HERMES_SIDECAR": "off"}).value("db.delete_session('s')")
    assert history(lab.box, "--wait")["gaps"] and lab.box.status()["warnings"] == []
