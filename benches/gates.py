#!/usr/bin/env python3
"""Time whole `hook` processes beside cc-safety-net, and replay a long history.

    scripts/test-env && python3 benches/gates.py

The packs `safety` and `workflow` are on and the daemon is running, as it is while Hermes runs. The
cases take turns, so a busy moment falls on all of them. With `--against BINARY`, a call that
nothing matches is also timed on that binary and on ours, with and without a Claude Code policy.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from harness import BINARY, REPO, Box, new_box, once

PEER = "cc-safety-net@2.4.5"
MERGE = "gh pr merge 12 --squash"
BRIEFING = "What changed: retries. Verified: unit tests. Not verified: Windows. Risk: low."
# Writes the sessions through Hermes's own SessionDB, then keeps it open as a running Hermes does.
WRITER = """
import json, sys
from hermes_state import SessionDB
db = SessionDB()
for session, messages in json.loads(sys.stdin.readline()).items():
    db.create_session(session, "cli")
    for message in messages:
        db.append_message(session, **message)
print("ready", flush=True)
sys.stdin.read()
db.close()
"""
NO_MATCH = "cargo test --quiet 2>&1 | tail -n 20"
PERMISSIONS = {
    "deny": [
        *(f"Bash({each}:*)" for each in ("rm -rf", "sudo", "curl", "wget", "git push --force")),
        *(f"Read({each})" for each in ("./.env", "./.env.*", "./secrets/**", "~/.ssh/**")),
        *("Edit(/migrations/**)", "Edit(*.lock)", "WebFetch(domain:*.example.com)", "mcp__db"),
    ],
    "ask": ["Bash(git push *)", "Bash(npm publish *)", "Bash(docker * prune *)"],
}
# Events, each with the matcher of its hook.
HOOKS = {
    "PreToolUse": "Edit|Write",
    "PostToolUse": "mcp__.*__write.*",
    "PostToolUseFailure": "Edit",
    "PermissionRequest": "Write",
    **dict.fromkeys(["SessionStart", "SessionEnd", "Stop", "PreCompact", "Notification"], ""),
}

Json = dict[str, Any]


class Case(NamedTuple):
    label: str
    command: Sequence[str | Path]
    # Taken in rotation.
    payloads: Sequence[Json]
    # Text that every answer holds, so that no failure is timed as a result.
    expected: str
    # The Hermes home, if it is not the one with the daemon.
    home: Path | None = None


def history(name: str, commands: Sequence[str], calls_per_turn: int) -> list[Json]:
    messages: list[Json] = []
    for number, command in enumerate(commands):
        if number % calls_per_turn == 0:
            messages.append({"role": "user", "content": "Land PR 12."})
        function = {"name": "terminal", "arguments": json.dumps({"command": command})}
        call = {"id": f"{name}-{number}", "type": "function", "function": function}
        text = BRIEFING if number == len(commands) - 1 else "Looking at the next step."
        output = json.dumps({"output": "a line of the tool's output\n" * 20, "exit_code": 0})
        messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return messages


def cases(work: Path, commands: Sequence[str]) -> list[Case]:
    def payload(command: str, event: str, tool: str) -> Json:
        call = {"tool_name": tool, "tool_input": {"command": command}}
        return {"hook_event_name": event, "session_id": "long", "cwd": str(work), **call}

    def ours(label: str, texts: Sequence[str], expected: str) -> Case:
        payloads = [payload(text, "pre_tool_call", "terminal") for text in texts]
        return Case(label, [BINARY, "hook", "--can=ask"], payloads, expected)

    def install(folder: Path) -> None:
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)

    peer = [
        once("cc-safety-net", install) / "node_modules/.bin/cc-safety-net",
        "hook",
        "--coding-cli",
    ]
    mixed = [command for command in commands if "gh pr" not in command]
    return [
        ours("hook, mixed commands", mixed, "{"),
        ours("hook, no gate fires", [NO_MATCH], "{}"),
        ours("hook, a gate asks and is logged", ["git add -A && git push"], "git-push"),
        ours(
            "hook, merge briefing over 500 rows", [MERGE], '"rule_key":"hermes-sidecar:gh-pr-merge"'
        ),
        Case(
            "cc-safety-net, mixed commands",
            peer,
            [payload(c, "PreToolUse", "Bash") for c in mixed],
            "",
        ),
    ]


def imported_cases(box: Box, other: Path) -> list[Case]:
    """A call that nothing matches, on each binary in a home of its own."""
    hooks = {
        event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "exit 2"}]}]
        for event, matcher in HOOKS.items()
    }
    settings = box.root / "settings.json"
    settings.write_text(json.dumps({"permissions": PERMISSIONS, "hooks": hooks}))
    call = {"tool_name": "terminal", "tool_input": {"command": NO_MATCH}}
    payload = {"hook_event_name": "pre_tool_call", "cwd": str(box.work), **call}
    found: list[Case] = []
    for policy in ("no policy", "imported policy"):
        for name, binary in (("ours", BINARY), ("the other", other)):
            home = box.root / f"home-{len(found)}"
            home.mkdir()
            if policy != "no policy":
                box.run(binary, "gates", "import", settings, env={"HERMES_HOME": str(home)})
            found.append(
                Case(f"no match, {policy}, {name}", [binary, "hook"], [payload], "{}", home)
            )
    return found


def measure(all_cases: Sequence[Case], rounds: int, env: dict[str, str]) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in all_cases]
    for number in range(-3, rounds):
        for case, taken in zip(all_cases, times, strict=True):
            data = json.dumps(case.payloads[number % len(case.payloads)]).encode()
            its_env = env | {"HERMES_HOME": str(case.home)} if case.home else env
            started = time.perf_counter()
            done = subprocess.run(
                case.command, input=data, env=its_env, capture_output=True, check=True
            )
            if number >= 0:
                taken.append((time.perf_counter() - started) * 1000)
            if case.expected.encode() not in done.stdout or done.stderr:
                sys.exit(f"{case.label}: unexpected answer {done.stdout!r} {done.stderr!r}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--against", type=Path, metavar="BINARY", help="an earlier release")
    options = parser.parse_args()
    rows = (REPO / "tests/data/gates/commands.jsonl").read_text().splitlines()
    commands = [json.loads(row)["command"] for row in rows]
    sessions = {f"s{n}": history(f"s{n}", (commands * 2)[n : n + 125], 10) for n in range(10)}
    # One turn of 500 rows, all of which the briefing gate has to read.
    sessions["long"] = history("long", ["ls"] * 249 + [MERGE], 250)[:-1]

    with tempfile.TemporaryDirectory() as root, closing(new_box(Path(root), True)) as box:
        box.sidecar("gates", "enable", "workflow")
        pipe = subprocess.PIPE
        writer = box.spawn(box.interpreter, "-c", WRITER, stdin=pipe, stdout=pipe, text=True)
        print(json.dumps(sessions), file=writer.stdin, flush=True)
        assert writer.stdout.readline() == "ready\n"
        all_cases = cases(box.work, commands)
        if options.against:
            all_cases[-1:-1] = imported_cases(box, options.against.absolute())
        times = measure(all_cases, options.rounds, box.env)
        entries = json.loads(box.sidecar("gates", "log", "--json").stdout)["entries"]
        errors = [f for entry in entries for f in entry["findings"] if f["effect"] == "error"]
        assert not errors, errors
        started = time.perf_counter()
        report = json.loads(box.sidecar("gates", "replay", "--json").stdout)
        seconds = time.perf_counter() - started

    print(f"{'Whole process, ms':40}{'min':>8}{'median':>8}{'p95':>8}")
    for case, taken in zip(all_cases, times, strict=True):
        p95 = statistics.quantiles(taken, n=20)[-1]
        print(f"{case.label:40}{min(taken):8.2f}{statistics.median(taken):8.2f}{p95:8.2f}")
    print(f"hook is {statistics.median(times[-1]) / statistics.median(times[0]):.0f} times as fast")
    print(f"replay: {report['calls']} calls, {report['errors']} errors, {seconds:.2f} s")


if __name__ == "__main__":
    main()
