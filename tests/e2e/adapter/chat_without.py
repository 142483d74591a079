"""Runs in Hermes's Python: a chat for each list of places on stdin, with those places hidden.

Each chat is a fork of one process that has imported Hermes with the sidecar off, so that only
the first pays for the imports. It writes what worked to NUMBER.json in the user's home.
"""

import contextlib
import importlib
import json
import logging
import logging.handlers
import os
import subprocess
import sys
import traceback
from pathlib import Path

from adapter.hiding import hide
from support.drive_hermes import MODEL, MockModel, call, calling

BINARY = sys.argv[1]
USER = Path.home()
NOTES = Path("notes.txt").absolute()
OVER_THE_THRESHOLD = {"prompt_tokens": 110_000}

SCRIPT = [
    {"tool_calls": [call("termnal", command="true")]} | OVER_THE_THRESHOLD,
    calling("terminal", command="echo forbidden") | OVER_THE_THRESHOLD,
    calling("read_relevant", path=str(NOTES), query="apples"),
    calling("smart_patch", path=str(NOTES), find="seven apples", replace="nine pears"),
    {"text": "Done."},
]


class Model(MockModel):
    """Releases the lease after the first round, since the hook does not fire under one."""

    lease = None

    def take_turn(self, request, authorization):
        if len(self.pending) == len(SCRIPT) - 1 and self.lease:
            sidecar("lease", "release", self.lease)
            self.lease = None
        return super().take_turn(request, authorization)


def sidecar(*args):
    return subprocess.check_output([BINARY, *args], text=True).strip()


def start_sidecar(hidden):
    """What the .pth file and Hermes's start do, in a process that has done both with it off."""
    del os.environ["HERMES_SIDECAR"]
    for name in [name for name in sys.modules if name.startswith("hermes_sidecar")]:
        del sys.modules[name]
    hide(hidden)
    importlib.import_module("hermes_sidecar.boot")
    importlib.import_module("hermes_cli.plugins").discover_plugins(force=True)


def chat(session, hidden):
    start_sidecar(hidden)
    from hermes_sidecar import shim
    from hermes_sidecar.hermes import survey
    from hermes_state import SessionDB
    from run_agent import AIAgent
    from tools import delegate_tool

    log = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger("hermes_sidecar").addHandler(log)
    logging.getLogger("hermes_sidecar").setLevel(logging.INFO)
    NOTES.write_text("There are seven apples.\n")
    (USER / "seen").write_text("")

    db = SessionDB()
    with Model(SCRIPT) as model:
        model.lease = sidecar("lease", "take", session)
        agent = AIAgent(
            base_url=model.url,
            api_key="scripted-key",
            provider="custom",
            model=MODEL,
            enabled_toolsets=["terminal", "file"],
            quiet_mode=True,
            session_id=session,
            session_db=db,
        )
        answer = agent.run_conversation("Follow the script.")["final_response"]
    delegate_tool._resolve_delegation_credentials({}, agent)
    messages = [each for request in model.requests for each in request["messages"]]
    results = [*{each["content"]: 0 for each in messages if each["role"] == "tool"}]
    said = [record.getMessage() for record in log.buffer]
    works = {
        "state": shim.is_proxied(db._conn),
        "leases": any("holds a lease" in line for line in said),
        "gates": any("The gate says no" in result for result in results),
        "editor_read": any("There are seven apples" in result for result in results),
        "editor_write": "nine pears" in NOTES.read_text(),
    }
    stored = [message["content"] for message in db.get_messages(agent.session_id)]
    db.close()
    return {
        "answered": answer.startswith("Done.") and any("Done." in (text or "") for text in stored),
        "worked": [name for name in works if works[name]] + (USER / "seen").read_text().split(),
        "survey": survey.take(),
        "modules": list(sys.modules),
        "evidence": results + said,
    }


def in_a_fork(number, hidden):
    path = USER / f"{number}.json"
    if child := os.fork():
        os.waitpid(child, 0)
        return json.loads(path.read_text())
    try:
        outcome = chat(f"chat-{number}", hidden)
    except BaseException:
        outcome = {"crash": traceback.format_exc()}
    path.write_text(json.dumps(outcome))
    os._exit(0)


cases = json.load(sys.stdin)
importlib.import_module("run_agent")
for number, hidden in enumerate(cases):
    outcome = in_a_fork(number, hidden)
    for module in outcome.get("modules", []) if number == 0 else []:
        if not module.startswith(("hermes_sidecar", "hermes_plugins")):
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
