"""A plugin and two gates that show in ~/seen which features were at work."""

import json
import shlex

from install.covered import LIST_HOLDERS
from support.drive_hermes import calling

HOOKS = ("pre_db_checkpoint", "pre_fuzzy_repair", "pre_delegation_credentials", "pre_compression")
FORBIDDEN = calling("terminal", command="echo forbidden")

WITNESS = f"""
import os

def note(name, context=""):
    with open(os.path.expanduser("~/seen"), "a") as file:
        print(name, context, file=file)
    return dict(skip=name == "pre_compression")

def register(ctx):
    for name in {HOOKS}:
        ctx.register_hook(name, lambda name=name, **event: note(name, event.get("context", "")))
"""

GATES = {
    "PreToolUse": "if grep -q forbidden; then echo The gate says no >&2; exit 2; fi",
    "Stop": 'echo stop_gates >> "$HOME/seen"',
}


def prepare(box):
    """Returns the settings that load both plugins."""
    witness = box.home / "plugins/witness"
    witness.mkdir()
    (witness / "plugin.yaml").write_text("name: witness\n")
    (witness / "__init__.py").write_text(WITNESS)
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command}]}]
        for event, command in GATES.items()
    }
    (box.root / "settings.json").write_text(json.dumps({"hooks": hooks}))
    box.sidecar("gates", "import", box.root / "settings.json")
    config = {"plugins": {"enabled": ["hermes-sidecar", "witness"]}}
    box.write_offline_config("http://127.0.0.1:9/v1", config)
    return config


def features_off(box):
    status = box.status()
    assert status["features"], status["warnings"]
    return {each["name"]: each["reason"] for each in status["features"] if not each["on"]}


def assert_a_chat_has_every_feature(box, config):
    """This names no module of Hermes's, so it holds however they move."""
    (box.work / "note.txt").write_text("There are seven apples.\n")
    (box.work / "holders.sh").write_text(LIST_HOLDERS.format(db=shlex.quote(f"{box.db}*")))
    script = [
        {"when": "Say hello.", "text": "Hello."},
        calling("termnal", command="sh holders.sh") | {"prompt_tokens": 110_000},
        FORBIDDEN,
        calling("smart_patch", path="note.txt", find="seven apples", replace="nine pears"),
        calling("read_relevant", path="note.txt", query="pears"),
        calling("delegate_task", goal="Say hello."),
        {"text": "Done."},
    ]

    run = box.chat(script, config=config, toolsets="terminal,file,delegation")

    held, forbidden, _, read, *_ = run.tool_results
    assert json.loads(held)["output"] == "hermes-sidecar", run.stderr
    assert "The gate says no" in forbidden and "nine pears" in read
    assert "hermes-sidecar:" not in run.stderr
    assert "Done." in box.stored("SELECT content FROM messages")
    assert set((box.root / "seen").read_text().split()) >= {*HOOKS[1:], "stop_gates"}
    assert features_off(box) == {}
