"""Versions of the memory, skills, cron jobs and boards, with real Hermes."""

import json
import re
import shlex

from support.box import wait_until
from support.drive_hermes import call, calling
from support.lab import Hermes

MEMORY = "The cat is called Biscuit.\n§\nThe deploy key lives in the vault."
SKILL = "---\nname: brew\ndescription: Brew tea properly.\n---\nSteep for four minutes.\n"

# A worker that keeps its connection, and tries again when the board fails it.
WORK = """
import threading
from hermes_cli import kanban_db as kb
from hermes_cli.kanban_db_connect import connect
conn = connect()
task = kb.create_task(conn, title=arg)
assert kb.claim_task(conn, task)
done, failed, stop = [], [], threading.Event()
def work():
    own = connect()
    while not stop.wait(0.02):
        try:
            done.append(kb.add_comment(own, task, "worker", "still at it"))
        except Exception as error:
            failed.append(repr(error))
thread = threading.Thread(target=work)
thread.start()
"""


def versions(box, path):
    return json.loads(box.sidecar("history", "files", path, "--json").stdout)["files"][0][
        "versions"
    ]


def command_in(text):
    return shlex.split(re.search(r"hermes-sidecar (restore [^`\n]*)", text)[1])


def test_what_the_agent_destroys_in_a_turn_comes_back_and_hermes_uses_it(box):
    memory, skill = box.home / "memories/MEMORY.md", box.home / "skills/brew"
    box.hermes("cron", "create", "every 9h", "Water the ferns.", "--name", "ferns")
    jobs = (box.home / "cron/jobs.json").read_text()
    # With a daemon that runs already and has a client, only the turn itself makes it look.
    holder = "from hermes_state import SessionDB; db = SessionDB(); print(flush=True); input()"
    box.spawn(box.interpreter, "-c", holder, stdin=-1, stdout=-1).stdout.readline()
    memory.parent.mkdir(exist_ok=True)
    (skill / "scripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text(SKILL)
    (skill / "scripts/pour.sh").write_text("echo tea\n")
    (skill / "scripts/pour.sh").chmod(0o750)
    memory.write_text(MEMORY)

    options = {
        "toolsets": "file,terminal,memory,skills,cronjob",
        "config": {"tools": {"tool_search": {"enabled": "off"}}},
        "env": {"HERMES_INTERACTIVE": "1"},
        "timeout": 300,
    }
    havoc = [
        call("write_file", path=str(memory), content="Nothing \x1b[2J matters."),
        # `chat -q` has no skill_manage.
        call("terminal", command=f"rm {skill}/SKILL.md {skill}/*/*; rmdir {skill}/* {skill}"),
        call("cronjob_manage", action="remove", job_id=json.loads(jobs)["jobs"][0]["id"]),
    ]
    script = [calling("read_file", path=str(memory)), {"tool_calls": havoc}, {"text": "Done."}]
    run = box.chat(script, **options)
    assert "Biscuit" not in memory.read_text() and not skill.exists(), run.tool_results
    assert "ferns" not in (box.home / "cron/jobs.json").read_text(), run.tool_results

    shown = box.sidecar("history", "files", memory).stdout
    assert "-The cat is called Biscuit." in shown and "2 entries" in shown and "\x1b" not in shown
    refused = box.sidecar("restore", "--file", "memories/MEMORY.md", input="n\n", check=False)
    assert "+The cat is called" in refused.stdout and "Biscuit" not in memory.read_text()
    undo = command_in(box.sidecar("restore", "--file", "memories", "--yes").stdout)
    box.sidecar(*undo, "--yes")
    assert "matters" in memory.read_text()
    for path in (memory, "skills/brew/", "cron/jobs.json"):
        box.sidecar("restore", "--file", path, "--yes")
    assert (memory.read_text(), (box.home / "cron/jobs.json").read_text()) == (MEMORY, jobs)
    assert (skill / "scripts/pour.sh").stat().st_mode & 0o777 == 0o750

    view = {"name": "skill_view", "arguments": {"name": "brew"}}
    uses = [view, call("cronjob_manage", action="list")]
    run = box.chat([{"tool_calls": uses}, {"text": "Done."}], **options)
    assert "Biscuit" in run.requests[0]["messages"][0]["content"]
    assert "four minutes" in run.tool_results[0] and "ferns" in run.tool_results[1]

    for path, cause in [("../x", "is not in"), ("logs", "no version"), ("profiles/a", "--profile")]:
        assert cause in box.sidecar("restore", "--file", path, "--yes", check=False).stderr


def test_a_board_is_damaged_under_its_workers_and_restored_and_they_go_on(lab):
    box, board = lab.box, lab.home / "kanban.db"
    workers = [Hermes(lab, connect=False) for _ in range(2)]
    for number, worker in enumerate(workers):
        worker.run(WORK, f"task {number}")
        assert not worker.error, worker.error

    def all_go_on():
        for worker in workers:
            before = worker.value("len(done)")
            wait_until(lambda: worker.value("len(done)") > before + 2, "a worker goes on")  # noqa: B023

    def failures():
        """The worker that wrote last may go on for ever from the pages that it has cached."""
        return sum(worker.value("len(failed)") for worker in workers)

    def overwrite(start):
        """Damage the file and its WAL while no worker is in the middle of a commit."""
        workers[0].run("conn.execute('BEGIN IMMEDIATE')")
        for path, offset in [(board, start), (board.with_name("kanban.db-wal"), 32 + start)]:
            with open(path, "r+b") as file:
                file.seek(offset)
                file.write(b"\xa5" * (path.stat().st_size - offset))
        workers[0].run("conn.execute('ROLLBACK')")

    files = list(lab.home.glob("kanban.db*"))
    inodes = [path.stat().st_ino for path in files]
    for start in (8192, 0):
        all_go_on()
        assert versions(box, "kanban.db")[-1]["items"] == 2
        before = failures()
        overwrite(start)
        wait_until(lambda: failures() > before, "the damage shows")  # noqa: B023
        if start:
            said = box.sidecar("doctor", check=False).stdout
        else:
            assert versions(box, "kanban.db")[-1]["state"] == "damaged"
            said = box.sidecar("status").stdout
        assert "kanban.db is damaged" in said
        assert "kanban.db.damaged-" in box.sidecar(*command_in(said), "--yes").stdout
        all_go_on()

    assert versions(box, "kanban.db")[-1]["items"] == 2
    assert [path.stat().st_ino for path in files] == inodes
    for worker in workers:
        worker.run("stop.set(); thread.join()")
        assert worker.value("kb.complete_task(conn, task, result='done')")
    assert workers[0].value("conn.execute('PRAGMA integrity_check').fetchone()[0]") == "ok"
    listed = json.loads(box.hermes("kanban", "list", "--json").stdout)
    assert [task["status"] for task in listed] == ["done", "done"]
