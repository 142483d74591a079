"""Hermes's own programs and commands, with the sidecar on."""

import json
import subprocess
import tarfile
import threading
import time
from contextlib import contextmanager

import pytest
from support.box import wait_until
from support.drive_hermes import MockModel, calling
from support.environments import at_least
from support.gateway import Gateway
from support.lab import Hermes, Lab
from support.processes import holders, wait_for_exit


@contextmanager
def watching(database):
    """Collects every process that keeps the database open.

    Hermes 0.20 and later open it for an instant to read its header, which one look may catch.
    """
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.15):
            if new := holders(database) - seen:
                time.sleep(0.05)
                seen.update(new & holders(database))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


def test_chat_resume_and_list_on_any_hermes(box):
    with watching(box.db) as seen:
        first = box.chat(
            [calling("terminal", command="sleep 0.5; echo aardvark"), {"text": "Done."}]
        )
        assert first.returncode == 0 and "aardvark" in first.tool_results[0], first.stderr
        session = Hermes(Lab(box)).value("db.search_messages('aardvark')[0]['session_id']")
        second = box.chat([{"text": "Again."}], args=("--quiet", "--resume", session))
        assert "aardvark" in json.dumps(second.requests[-1]["messages"]), second.stderr
        assert session in box.hermes("sessions", "list").stdout
    assert seen == {box.status()["pid"]}
    assert "hermes-sidecar" not in first.stderr + second.stderr
    roles = ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert box.stored("SELECT role FROM messages ORDER BY id") == roles


def test_the_search_tool_finds_an_earlier_session(lab):
    Hermes(lab).run("db.append_message('bulk', 'user', 'the quokka password is plum')")
    search = calling("session_search", query="quokka")
    if at_least(22):  # which keeps this tool behind its tool search
        search = calling("tool_call", calls=search["tool_calls"])
    script = [search, {"text": "Found."}]
    with watching(lab.db) as seen:
        run = lab.box.chat(script, toolsets="session_search")
    assert "password is plum" in run.tool_results[0]
    assert seen == {lab.box.status()["pid"]}


def test_the_gateway_and_its_cron_jobs(box):
    script = [
        {"when": "nightly", "text": "Cron reply."},
        {"when": "Hello", "text": "Gateway reply."},
    ]
    with MockModel(script) as model, watching(box.db) as seen:
        box.write_offline_config(model.url)
        box.hermes("cron", "create", "every 1h", "nightly report", "--name", "nightly")
        box.hermes("cron", "run", "nightly")
        gateway = Gateway(box)
        assert gateway.say("Hello") == "Gateway reply."
        checks = gateway.request("/health/detailed")["readiness"]["checks"]
        assert checks["state_db"]["status"] == "ok"
        answers = "SELECT content FROM messages WHERE role = 'assistant' ORDER BY 1"
        reader, query = Hermes(Lab(box)), "[row[0] for row in db._conn.execute(arg)]"
        wait_until(lambda: "Cron reply." in reader.value(query, answers), "cron ran", 120)
        reader.close()
        assert holders(box.db) == {box.status()["pid"]}
        gateway.stop()
    assert seen == {box.status()["pid"]}
    wait_until(lambda: not holders(box.db), "the daemon has closed the file")
    assert box.stored(answers) == ["Cron reply.", "Gateway reply."]


def test_the_terminal_uis_backend(lab):
    box = lab.box
    box.write_offline_config("http://127.0.0.1:9/v1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    backend = box.spawn(box.interpreter, "-m", "tui_gateway.entry", **pipes)
    ask = {"jsonrpc": "2.0", "id": 1, "method": "session.list", "params": {}}
    print(json.dumps(ask), file=backend.stdin, flush=True)
    reply = next(line for line in map(json.loads, backend.stdout) if line.get("id") == 1)
    assert "s" in [session["id"] for session in reply["result"]["sessions"]]
    assert holders(box.db) == {box.status()["pid"]}


def test_backup_import_doctor_and_optimize(lab):
    box, archive = lab.box, lab.box.work / "backup.zip"
    running = Hermes(lab)
    running.append(5)
    assert "incomplete" not in box.hermes("backup", "-o", archive).stdout
    kept = list(lab.acknowledged)
    running.append(5)
    running.close()
    box.hermes("import", "--force", archive)
    assert box.stored("SELECT substr(content, 1, 16) FROM messages") == kept
    lab.acknowledged = kept

    vacuums = box.status()["checkpoints"]["truncate"]
    assert "Optimized 2 FTS" in box.hermes("sessions", "optimize").stdout
    assert box.status()["checkpoints"]["truncate"] >= vacuums + (1 if at_least(20) else 2)
    lab.assert_whole()


def test_doctor_reads_the_database_as_on_stock(lab):
    # Only the lines about state.db are wanted, and its other checks must reach no network.
    code = """
        import socket, sys
        def offline(*args, **kwargs):
            raise OSError("offline")
        socket.getaddrinfo = offline
        from hermes_cli.main import main
        sys.argv = ["hermes", "doctor"]
        main()
    """
    lab.box.write_offline_config("http://127.0.0.1:9/v1")
    reports = [
        [
            line
            for line in lab.box.python(code, env=env, check=False).stdout.splitlines()
            if "state.db" in line
        ]
        for env in ({"PATH": ""}, {"PATH": "", "HERMES_SIDECAR": "off"})
    ]
    assert reports[0] == reports[1] and "(2 sessions)" in "".join(reports[0])


@pytest.mark.skipif(not at_least(22), reason="the timeline came with Hermes 0.22")
def test_the_timeline_calls_its_python_functions_through_the_daemon(lab):
    code = """
        from hermes_state import SessionDB
        from hermes_state_timeline import get_session_messages_around, get_session_timeline
        db = SessionDB()
        print(get_session_timeline(db, "s"), get_session_messages_around(db, "s", 2))
    """
    ours, stock = (lab.box.python(code, env=env) for env in ({}, {"HERMES_SIDECAR": "off"}))
    assert (ours.stdout, ours.stderr) == (stock.stdout, "")
    assert lab.acknowledged[0] in ours.stdout


def test_profiles_are_cloned_exported_renamed_and_deleted(lab):
    box, profiles = lab.box, lab.home / "profiles"
    original = Hermes(lab)
    box.hermes("profile", "create", "work", "--clone-all", "--no-alias")
    # The clone holds the original's address, which must not lead to the original's data.
    clone = Hermes(lab, env={"HERMES_HOME": str(profiles / "work")})
    clone.run("db.create_session('mine', 'cli'); db.append_message('mine', 'user', 'in work')")
    assert clone.is_proxied() and clone.value("db.message_count()") == 1
    assert holders(profiles / "work/state.db").isdisjoint({box.status()["pid"], clone.process.pid})

    box.hermes("profile", "export", "work", "-o", box.work / "work.tar.gz")
    with tarfile.open(box.work / "work.tar.gz") as exported:
        assert "work/state.db" in exported.getnames()

    box.hermes("profile", "rename", "work", "job")
    clone.run("db.append_message('mine', 'user', 'after the rename')")
    # From 0.20 Hermes refuses to write once its path is gone, as it does without the sidecar.
    refused, lab.errors = lab.errors, []
    assert len(refused) == at_least(20), refused
    clone.close()
    renamed = Hermes(lab, env={"HERMES_HOME": str(profiles / "job")})
    assert renamed.is_proxied() and renamed.value("db.message_count()") == 2 - len(refused)
    (daemon,) = holders(profiles / "job/state.db")
    renamed.close()

    # Hermes 0.22 exits 1 after it has deleted any profile that has a state.db.
    assert "'job' deleted" in box.hermes("profile", "delete", "job", "--yes", check=False).stdout
    wait_for_exit(daemon)
    assert not (profiles / "job").exists() and not (profiles / "work").exists()
    original.append()
    lab.assert_whole()
    assert not lab.errors
