"""The manual's examples work as written. Those that build or benchmark are not run here."""

import json
import re

import pytest
from support.environments import BINARY, REPO

BUILDS = re.compile(r"\b(cargo|pip) |benches/|scripts/")
# The session that docs/transcripts.md shows.
SESSION = """
    import json
    from hermes_state import SessionDB
    db, session = SessionDB(), "20260101_120000_a1b2c3"
    function = {"name": "terminal", "arguments": json.dumps({"command": "gh pr checks 12"})}
    result = json.dumps({"output": "1 failing", "exit_code": 1})
    db.create_session(session, "cli")
    db.append_message(session, "user", "Land PR 12.")
    calls = [{"id": "c1", "type": "function", "function": function}]
    db.append_message(session, "assistant", "Checking.", tool_calls=calls)
    db.append_message(session, "tool", result, tool_name="terminal", tool_call_id="c1")
    db.close()
"""
CLAUDE_SETTINGS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


def examples(page):
    blocks = re.findall(r"^```(sh|console|toml|json)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(kind, text) for kind, text in blocks if not BUILDS.search(text)]


def shell(box, script):
    path = {"PATH": f"{BINARY.parent}:{box.env['PATH']}"}
    return box.run("bash", "-ec", script, env=path, input="y\n").stdout


def try_console(box, text):
    for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, line_end, printed = step.partition("\nEND\n" if "<<'END'" in step else "\n")
        assert shell(box, command + line_end) == printed


def try_settings(box, text):
    (box.home / "sidecar/config.toml").write_text(text)
    box.sidecar("gates", "check")
    assert box.status()["warnings"] == []


def try_manifest(box, text):
    (box.home / "sidecar/gates").mkdir(exist_ok=True)
    (box.home / "sidecar/gates/example.json").write_text(text)
    box.sidecar("gates", "check")
    listed = box.sidecar("gates", "list").stdout
    assert all(gate["name"] in listed for gate in json.loads(text)["gates"])


TRIALS = {"sh": shell, "console": try_console, "toml": try_settings, "json": try_manifest}
PAGES = [page for page in sorted(REPO.glob("docs/*.md")) if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_work_as_written(own_box, page):
    box = own_box
    box.setup()
    box.python(SESSION)
    (box.root / ".claude").mkdir()
    (box.root / ".claude/settings.json").write_text(json.dumps(CLAUDE_SETTINGS))
    for kind, text in examples(page):
        TRIALS[kind](box, text)
