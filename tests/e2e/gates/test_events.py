"""A Claude Code policy, imported and at work in a real `hermes chat`."""

import json
from pathlib import Path

from support.box import wait_until
from support.drive_hermes import calling

COMMON = {"session_id", "transcript_path", "cwd", "permission_mode", "hook_event_name"}
TOOL = {"tool_name", "tool_input"}
AGENT = {"agent_id", "agent_type", "agent_transcript_path"}
STOP = {"stop_hook_active", "last_assistant_message"}
FIELDS = {
    "SessionStart": {"source", "model"},
    "UserPromptSubmit": {"prompt"},
    "PreToolUse": {*TOOL, "tool_use_id"},
    "PermissionRequest": {*TOOL, "permission_suggestions"},
    "Notification": {"message", "title", "notification_type"},
    "PostToolUse": {*TOOL, "tool_use_id", "tool_response", "duration_ms"},
    "PostToolUseFailure": {*TOOL, "tool_use_id", "error", "is_interrupt", "duration_ms"},
    "SubagentStart": AGENT,
    "SubagentStop": AGENT | STOP,
    "PreCompact": {"trigger", "custom_instructions"},
    "Stop": STOP,
    "SessionEnd": {"reason"},
}
REFUSE = {"hookSpecificOutput": {"decision": {"behavior": "deny", "message": "Not that one."}}}
ANSWERS = {
    "PermissionRequest": f"grep -q barred && echo '{json.dumps(REFUSE)}'; true",
    "PostToolUseFailure": "echo Try again. >&2; exit 2",
    "SubagentStart": """echo '{"hookSpecificOutput": {"additionalContext": "Be brief."}}'""",
    "PreCompact": "echo Not now. >&2; exit 2",
}


def shell(command, **turn):
    return calling("terminal", command=command) | turn


def test_each_event_fires_with_claude_codes_fields(live):
    box = live.box
    seen = box.root / "seen"
    seen.mkdir()
    hooks = {}
    for event in FIELDS:
        commands = [f"cat >>~/seen/{event}", *filter(None, [ANSWERS.get(event)])]
        hooks[event] = [{"hooks": [{"type": "command", "command": each} for each in commands]}]
    permissions = {"deny": ["Read(./secret)"], "ask": ["Bash(touch:*)"]}
    (box.root / ".claude").mkdir()
    settings = json.dumps({"hooks": hooks, "permissions": permissions})
    (box.root / ".claude/settings.json").write_text(settings)
    live("import", box.root / ".claude")
    live("enable", "careful")
    for folder in ("../approved", "barred", "inside-approved"):
        (box.work / folder).mkdir()
    commands = [
        "cat secret",
        "touch barred-file",
        "rm -r barred",
        "rm -r ../approved",
        "rm -r inside-approved",
        "echo oops; exit 3",
    ]
    script = [
        {"when": "CHILD", "text": "Child done."},
        *map(shell, commands),
        calling("delegate_task", goal="CHILD task"),
        shell("for i in $(seq 600); do [ -e ~/seen/SubagentStop ] && break; sleep 0.1; done"),
        shell("true", prompt_tokens=120_000),
        {"text": "All done."},
    ]

    chat = box.chat(script, config=live.with_person(), toolsets="terminal,delegation")

    def inputs(event):
        return [json.loads(line) for line in (seen / event).read_text().splitlines()]

    wait_until(lambda: len(inputs("Notification")) == 2, "both notifications have run")
    for event, fields in FIELDS.items():
        assert set(inputs(event)[0]) == COMMON | fields, event
    (start,), (child,), (child_stop,) = map(
        inputs, ["SessionStart", "SubagentStart", "SubagentStop"]
    )
    assert {each["session_id"] for event in FIELDS for each in inputs(event)} == {
        start["session_id"]
    }
    assert child["agent_id"] == child_stop["agent_id"] != start["session_id"]
    assert child_stop["last_assistant_message"] == "Child done."
    assert "Follow the script." in Path(child_stop["transcript_path"]).read_text()
    assert any("Be brief." in json.dumps(request["messages"][:2]) for request in chat.requests)
    assert inputs("Stop")[0]["last_assistant_message"] == "All done."
    assert inputs("SessionEnd")[0]["reason"] == "prompt_input_exit"
    assert inputs("Notification")[0]["notification_type"] == "permission_prompt"
    assert [each["error"] for each in inputs("PostToolUseFailure")] == ["Exit code 3\noops"]
    assert [each["tool_input"]["command"] for each in inputs("PermissionRequest")] == commands[1:5]
    assert inputs("PreCompact")[0]["trigger"] == "auto"
    assert all(request.get("tools") for request in chat.requests), "Hermes asked for a summary"

    secret, barred_by_gate, barred_by_hermes, _, _, failed, *_ = chat.tool_results
    assert "Read(./secret)" in secret and "Try again." in failed
    assert "Not that one." in barred_by_gate and "Not that one." in barred_by_hermes
    assert {path.name for path in box.work.iterdir()} == {"asked", "barred"}
    assert not (box.root / "approved").exists()
    # One question for what both `careful` and Hermes flag, and one for what only Hermes does.
    asked = (box.work / "asked").read_text()
    assert asked.startswith("[delete-outside]")
    assert asked.endswith(
        " Hermes flags it too: recursive delete\n$ rm -r ../approved\nrecursive delete\n"
    )
