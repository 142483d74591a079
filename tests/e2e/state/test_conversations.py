"""Finding a conversation in the history, bringing it back whole, and forgetting it or a secret."""

import json
import os
import pty
import shlex
import signal
import sqlite3
import termios
from contextlib import closing
from datetime import UTC, datetime

import pytest
import zstandard
from support.drive_hermes import calling
from support.environments import BINARY, at_least
from support.lab import Hermes
from support.processes import wait_for_exit
from support.restic import restic_path
from support.rows import assert_same, rows

SEED = """
from hermes_state import SessionDB

db = SessionDB()
db.create_session("trip", "cli")
for number in range(20):
    for role in ("user", "assistant"):
        opening = "Plan my week in LISBON, by tram. " * (number == 9)
        db.append_message("trip", role, f"{opening}{role} {number}: " + "words " * 1500)
db.close()
"""
TASK = "Count the zqxjkv tiles of the old town."
# The subagent runs in the background, and `hermes chat -q` would not wait for it.
CHAT = [
    calling("terminal", command="touch ~/counted") | {"when": TASK},
    {"text": "Seven tiles.", "when": TASK},
    calling("delegate_task", goal=TASK),
    calling("terminal", command="until [ -e ~/counted ]; do sleep 0.05; done")
    | {"prompt_tokens": 110_000},
]
# A first session, its continuation, a subagent of that, and a branch, which is a chat of its own.
FAMILY = """
db.create_session('trip-1', 'cli'); db.set_session_title('trip-1', 'Tiles \\x1b[2J')
db.append_message('trip-1', 'user', 'Where are the zqxjkv tiles made?')
db.end_session('trip-1', 'compression')
db.create_session('next', 'cli', parent_session_id='trip-1')
db.append_message('next', 'assistant', 'In Évora.')
db.create_session('helper', 'subagent', parent_session_id='next',
                  model_config={'_delegate_from': 'next'})
db.append_message('helper', 'user', 'Look up zqxjkv for me, please.')
db.create_session('trip-2', 'cli', parent_session_id='next',
                  model_config={'_branched_from': 'next'})
db.append_message('trip-2', 'user', 'Something else')
"""
DELETE = "db.delete_session('trip-1'); db.delete_session('next')"
LINKS = "SELECT id || '<' || ifnull(parent_session_id, '') FROM sessions ORDER BY id"


def now():
    return datetime.now(UTC).isoformat()


def report(box, *command):
    return json.loads(box.sidecar("history", *command, "--json").stdout)


def way_back(done):
    return shlex.split(done.stdout.splitlines()[-1].partition("hermes-sidecar")[2])


def conversations(box):
    """What `sessions` and `messages` hold, in an order that a restore keeps."""
    found = rows(box.db)
    return {table: found[table] for table in ("sessions", "messages")}


def holding(home, needle):
    """The files of ours, and of state.db, that have these bytes once they are decompressed."""

    def content(file):
        with file.open("rb") as stream:
            packed = file.suffix in (".base", ".zst")
            return (zstandard.open(stream) if packed else stream).read()

    files = [*home.glob("state.db*"), *home.glob("sidecar/**/*")]
    # A binary may have a short needle by chance.
    files = [file for file in files if file.is_file() and file.parent.name != "spare"]
    return sorted(file.name for file in files if needle in content(file))


@pytest.fixture
def hermes(lab):
    hermes = Hermes(lab)
    lab.box.sidecar("history", "--wait")
    hermes.run(FAMILY)
    assert not lab.errors
    return hermes


def test_a_deleted_chat_is_found_by_a_word_and_resumed_on_any_hermes(box):
    box.python(SEED)
    box.sidecar("history", "--wait")
    config = {"compression": {"in_place": False}}
    resume = {"config": config, "args": ("--quiet", "--yolo", "--resume", "trip")}
    box.chat(CHAT, toolsets="terminal,delegation", **resume)
    sessions, before = box.stored("SELECT id FROM sessions ORDER BY rowid"), conversations(box)
    assert len(sessions) >= 3, "it was compressed (on 0.13 twice), and had a subagent"
    for session in sessions:
        box.hermes("sessions", "delete", session, "--yes", check=False)
    assert not box.stored("SELECT id FROM messages")

    found = box.sidecar("history", "search", "lisbon")
    assert "deleted 20" in found.stdout and "LISBON, by tram" in found.stdout
    box.sidecar(*way_back(found), "--yes")
    assert_same(conversations(box), before)
    (request,) = box.chat([{"text": "Here again."}], **resume).requests
    assert "~/counted" in json.dumps(request["messages"])


def test_the_history_lists_searches_and_shows_what_became_of_each(lab, hermes):
    box = lab.box
    hermes.run("db.replace_messages('s', [{'role': 'user', 'content': 'All that is left'}])")
    hermes.run("db.replace_messages('trip-2', db.get_messages('trip-2'))")
    hermes.run("db.clear_messages('trip-1')")
    hermes.run(DELETE)
    listed = [(each["id"], each["state"], each["messages"]) for each in report(box, "list")]
    assert listed[:3] == [("s", "rewritten", 1), ("trip-2", "live", 1), ("trip-1", "deleted", 3)]
    (deleted,) = report(box, "list", "--deleted")
    assert deleted["sessions"] == ["trip-1", "next", "helper"]
    assert [each["id"] for each in report(box, "search", "éVORA")] == ["trip-1"]
    assert report(box, "search", "nowhere") == []
    call = [{"id": "c", "function": {"name": "f", "arguments": json.dumps({"to": "Иван Петров"})}}]
    hermes.run("db.append_message('trip-2', 'assistant', '', tool_calls=arg)", call)
    hermes.run("db.set_session_title('trip-2', 'Porto'); db.set_session_title('trip-2', 'Away')")
    for text in ("иван петров", "porto"):
        assert [each["id"] for each in report(box, "search", text)] == ["trip-2"]

    shown = box.sidecar("history", "show", "nex")
    order = [shown.stdout.index(text) for text in ("tiles made", "Évora", "a subagent", "Look up")]
    assert order == sorted(order) and "\x1b" not in shown.stdout
    events = [event["what"] for event in report(box, "show", "helper")["events"]]
    assert events == ["compressed", "rewritten", "deleted", "deleted"]
    assert way_back(shown) == ["restore", "--session", "trip-1"]

    box.sidecar(*way_back(box.sidecar("history", "search", lab.acknowledged[0].upper())), "--yes")
    lab.assert_whole()


@pytest.mark.parametrize("origin", ["history", "snapshot", "remote"])
def test_a_conversation_comes_back_whole_and_linked(lab, hermes, origin):
    box, source = lab.box, []
    before, links = conversations(box), box.stored(LINKS)
    if origin == "snapshot":
        source = [box.sidecar("backup").stdout.strip()]
    hermes.run(DELETE)
    if origin == "remote":
        variables = f'RESTIC_PASSWORD = "secret"\nPATH = "{restic_path()}"\n'
        settings = f'[backup]\nremote = "{box.root}/repository"\n[backup.remote_env]\n{variables}'
        (lab.home / "sidecar/config.toml").write_text(settings)
        box.sidecar("history", "--wait")
        source = ["--from-remote"]
    if origin == "history":
        for name, cause in [("trip", "trip-2  Something else"), ("nope", 'no session "nope"')]:
            refused = box.sidecar("restore", "--session", name, "--yes", check=False)
            assert refused.returncode == 1 and cause in refused.stderr
        assert box.stored(LINKS) == ["bulk<", "s<", "trip-2<"]
    done = box.sidecar("restore", *source, "--session", "help", "--yes")
    assert "after:  3 messages in 3 sessions" in done.stdout and box.stored(LINKS) == links
    assert_same(conversations(box), before)
    assert lab.intact() and hermes.value("len(db.search_messages('Évora'))") == 1


def test_going_back_before_a_compression_is_what_hermes_resumes(lab):
    box, hermes = lab.box, Hermes(lab)
    before, _, after = FAMILY.partition("db.end_session")
    hermes.run(before)
    box.sidecar("history", "--wait")
    time = now()
    hermes.run("db.end_session" + after)
    links = box.stored(LINKS)
    done = box.sidecar("restore", "--session", "trip-1", "--at", time, "--yes")
    assert "next, is now a conversation of its own" in done.stdout
    assert hermes.value("db.resolve_resume_session_id('trip-1')") == "trip-1"
    box.sidecar(*way_back(done), "--yes")
    assert box.stored(LINKS) == links


@pytest.mark.skipif(not at_least(22), reason="an older Hermes does not prune by default")
def test_what_hermes_pruned_comes_back_to_its_profile_and_stays(lab):
    box = lab.box
    box.hermes("profile", "create", "work", "--no-alias")
    hermes = Hermes(lab, env={"HERMES_HOME": str(lab.home / "profiles/work")})
    hermes.run("db.create_session('old', 'cli'); db.append_message('old', 'user', 'Lisbon')")
    hermes.run("db.end_session('old', 'cli_close')")
    for table in ["messages SET timestamp = 1e9", "sessions SET started_at = 1e9"]:
        hermes.run("db._conn.execute(arg)", f"UPDATE {table}")
    box.sidecar("history", "--wait", "--profile", "work")
    assert hermes.value("db.prune_sessions(90)") == 1
    found = box.sidecar("--profile", "work", "history", "search", "lisbon")
    done = box.sidecar(*way_back(found), "--yes")
    assert "pinned" in done.stdout and "hermes --profile work --resume old" in done.stdout
    assert hermes.value("db.prune_sessions(90), len(db.get_messages('old'))") == [0, 1]


def test_all_lines_of_a_pasted_key_are_masked_and_none_reaches_the_shell(lab, hermes):
    key = f"{os.urandom(3000).hex()}\nfirst zqx line\nlast zqx line"
    hermes.run("db.append_message('trip-2', 'user', arg)", key)
    keyboard, terminal = pty.openpty()
    command = lab.box.spawn(BINARY, "forget", "--text", "--yes", stdin=terminal, stderr=-1)
    assert command.stderr.read(4) == b"The "
    os.write(keyboard, ("é\x7f" + key).replace("\n", "\r").encode())
    assert command.wait() == 0
    assert set(hermes.value("db.get_messages('trip-2')[-1]['content']")) == {"*", "\n"}
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.write(keyboard, b"\r")
    assert (os.read(terminal, 99), os.read(keyboard, 99)) == (b"\n", b"\r\n")


def test_forgetting_names_the_kept_versions_that_have_a_prompt(lab, hermes):
    memory, prompt = lab.home / "memories/MEMORY.md", "我的诊断结果请保密"
    hermes.run("db.append_message('trip-2', 'user', arg); db.delete_session('trip-2')", prompt)
    memory.parent.mkdir(exist_ok=True)
    memory.write_text(prompt)
    lab.box.sidecar("history", "files")
    memory.write_text("Nothing.")
    done = lab.box.sidecar("forget", "trip-2", "--yes")
    assert "--text` masks that:\n  memories/MEMORY.md" in done.stdout


@pytest.mark.parametrize("what", ["conversation", "text"])
@pytest.mark.parametrize("kill_at", [None, "history-named"])
def test_forgetting_leaves_no_trace_and_every_other_moment(lab, pauses, hermes, what, kill_at):
    box, secret = lab.box, "zqxjkv tiles"
    task = "INSERT INTO async_delegations (delegation_id, origin_session, state, dispatched_at,"
    task += " updated_at, task_json) VALUES ('d', 'next', 'done', 0, 0, ?)"
    box.stored(task, secret)
    snapshot = box.sidecar("backup").stdout.strip()
    box.sidecar("history", "--wait")
    box.stored("ALTER TABLE async_delegations ADD later DEFAULT 7")
    box.sidecar("history", "--wait")
    hermes.run("db._conn.execute('UPDATE async_delegations SET updated_at = 1')")
    hermes.append()
    control = "from hermes_sidecar import control; control.request(*arg)"
    hermes.run(control, [str(lab.home), {"op": "publish_transcript", "session": "trip-1"}])
    (box.work / "notes").write_text("old\n")
    edit = {"path": "notes", "find": "old", "replace": "Where are the zqxjkv tiles made?"}
    box.sidecar("edit", "patch", input=json.dumps(edit))
    (lab.home / "typed.log").write_text("> Where are the zqxjkv tiles made?\n")
    time, then = now(), box.stored("SELECT content FROM messages WHERE session_id = 's'")
    hermes.append()

    if what == "conversation":
        hermes.run("db.delete_session('trip-1')")
        assert '"next", "helper"' in box.sidecar("forget", "trip-1", "--yes", check=False).stderr
        hermes.run(DELETE)
        command, typed = ["forget", "trip-1"], ""
    else:
        hermes.run("db.delete_session('helper')")
        command, typed = ["forget", "--text"], f"\ufeff{secret}\r\nLook up zqxjkv\r\n"
    asked = box.sidecar(*command, input=typed, check=False)
    assert asked.returncode == 1 and "trip-1" in asked.stdout and len(holding(lab.home, b"zqx")) > 3
    if kill_at:
        (box.work / "typed").write_text(typed)
        pauses.arm(kill_at)
        with open(box.work / "typed") as stdin:
            cut_short = box.spawn(BINARY, *command, "--yes", stdin=stdin)
        os.kill(pid := pauses.reached(kill_at), signal.SIGKILL)
        wait_for_exit(pid)
        assert cut_short.wait() == 1
    done = box.sidecar(*command, "--yes", input=typed)
    assert holding(lab.home, b"zqx") == [] and "zqx" not in done.stdout
    assert kill_at or str(lab.home / "typed.log") in done.stdout
    lab.assert_whole()

    hermes.close()
    box.sidecar("stop")
    lab.db.unlink()
    box.sidecar("restore", "--at", time, "--yes")
    assert box.stored("SELECT content FROM messages WHERE session_id = 's'") == then
    left = "SELECT content FROM messages WHERE session_id = 'trip-1'"
    expected = ["Where are the ************ made?"] if what == "text" else []
    with closing(sqlite3.connect(snapshot)) as copy:
        assert box.stored(left) == [text for (text,) in copy.execute(left)] == expected
    assert lab.intact()


def test_a_secret_is_masked_in_every_profile_and_a_bad_one_is_refused(lab):
    box, secret = lab.box, 'sk-"é"-zqxjkv-0123'
    profile = lab.home / "profiles/work"
    box.hermes("profile", "create", "work", "--no-alias")
    box.setup()
    call = [{"id": "c", "function": {"name": "f", "arguments": json.dumps({"key": secret})}}]
    hermes = Hermes(lab, env={"HERMES_HOME": str(profile)})
    hermes.run("db.create_session('session-of-work', 'cli')")
    hermes.run("db.append_message('session-of-work', 'assistant', '', tool_calls=arg)", call)
    for typed, cause in [("short", "at least 8"), ("session-of-work", "part of an id")]:
        assert cause in box.sidecar("forget", "--text", "--yes", input=typed, check=False).stderr
    assert "Revoke" in box.sidecar("forget", "--text", "--yes", input=secret).stdout
    (stored,) = hermes.value("db.get_messages('session-of-work')[0]['tool_calls']")
    assert set(json.loads(stored["function"]["arguments"])["key"]) == {"*"}
    assert holding(profile, b"zqx") == []
