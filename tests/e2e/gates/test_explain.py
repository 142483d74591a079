"""What the user is shown: why gates were silent, a replay's progress, and the question."""

import os
import pty
from contextlib import suppress

import pytest
from support.environments import BINARY, at_least


def test_explain_says_why_nothing_fired(gates):
    gates("disable", "safety")
    gates.add(
        gates.rule("tool", "deny", matcher="Write"),
        gates.rule("elsewhere", "deny", project="/srv/api"),
        gates.rule("filter", "deny", **{"if": "Bash(npm *)"}),
        gates.rule("program", "deny", when={"runs": "git commit"}),
        gates.rule("option", "deny", when={"runs": "git push", "with": "-f"}),
        gates.rule("field", "deny", when={"fields": {"tool_input.command": "main"}}),
        {"name": "rules", "decision": "deny", "rules": ["Bash(rm:*)"]},
        {"name": "hook", "command": "true"},
        {"name": "off", "command": "touch ran", "enabled": False},
    )
    assert gates("explain", "git 'push' o").stdout.splitlines() == [
        "allow",
        "  sees    git push o",
        "  silent  git-push: it applies, but is off; try `--with git-push`",
        "  silent  tool: its `matcher` does not take Bash",
        "  silent  elsewhere: it holds only for the project /srv/api",
        "  silent  filter: its `if` does not match",
        "  silent  program: its `when` does not hold: no command runs git commit",
        "  silent  option: its `when` does not hold: no command has the options and operands "
        "that it asks for",
        "  silent  field: its `when` does not hold: the condition on `tool_input.command` fails",
        "  silent  rules: none of its rules covers the call",
        "  silent  hook: it ran, and had no objection",
        "  silent  off: it applies, but is off; try `--with off`",
    ]
    assert not (gates.box.work / "ran").exists()
    checked = gates("check").stdout
    assert checked.startswith("warning: ") and "/srv/api does not exist" in checked


def test_replay_shows_progress_with_or_without_a_terminal(live):
    live.store({"s": [live.assistant("", a="ls", b="sleep")]})
    live.add({"name": "slow", "command": "sleep 2", "when": {"runs": "sleep"}})
    ours, theirs = pty.openpty()
    live.box.spawn(BINARY, "gates", "replay", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    assert " of 2 calls" in live("replay").stderr
    drawn = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            drawn += more
    assert b"Replaying" in drawn and b"/2, " in drawn


BOX = """
    import os, types
    os.environ["HERMES_INTERACTIVE"] = "1"
    import cli
    from hermes_cli import plugins
    from tools.terminal_tool import set_approval_callback

    def draw(command, description, **_):
        state = {"command": command, "description": description, "choices": ["once", "deny"]}
        chat = types.SimpleNamespace(_approval_state=state)
        print("".join(text for _, text in cli.HermesCLI._get_approval_display_fragments(chat)))
        return "deny"

    plugins.discover_plugins()
    set_approval_callback(draw)
    plugins.resolve_pre_tool_block("terminal", {"command": "cd a\\n\\tgit push"})
"""


@pytest.mark.skipif(not at_least(19), reason="before, a plugin cannot ask")
def test_the_question_keeps_the_border_of_hermess_box(live):
    live.box.write_offline_config("http://127.0.0.1:9/v1")
    live.add(live.rule("a", "ask", message="One.\nTwo."), live.rule("b", "ask"))
    drawn = live.box.python(BOX).stdout
    rows = drawn[drawn.index("╭") : drawn.index("╰")].splitlines()[1:]
    assert all(row[0] == row[-1] == "│" for row in rows) and "\t" not in drawn
    assert "$ cd a ↵  git push" in drawn and "[a] One. Two. [b] b says so" in drawn
    assert "\n" not in live.hook("cd a\nls", "--can", "ask")["message"]
