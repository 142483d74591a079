"""Command gates: Claude Code's protocol, and hooks that misbehave."""

import json
import os
import subprocess

import pytest
from support.environments import UV, once
from support.network import online
from support.processes import wait_for_exit

REPLY = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "json"}}
DENY = f"echo '{json.dumps(REPLY)}'"


@pytest.mark.parametrize(
    ("command", "decision", "reason"),
    [
        ("echo stderr >&2; exit 2", "deny", "stderr"),
        ("""echo '{"decision": "approve"}'; echo stderr >&2; exit 2""", "deny", "stderr"),
        (f"{DENY}; echo stderr >&2; exit 2", "deny", "json"),
        (f"{DENY}; exit 1", "deny", "json"),
        (f"sleep 5 & {DENY}", "deny", "json"),
        (f"head -c 5000000 /dev/zero >&2; {DENY}", "deny", "json"),
        (
            r"""printf %s '{"decision": "block", "reason": "\u001b[31mred\u001b[0m"}'""",
            "deny",
            "red",
        ),
        ("""echo '{"continue": false, "stopReason": "Enough."}'""", "deny", "Enough."),
        ("""echo '{"decision": "approve"}'; echo stderr >&2""", "allow", None),
    ],
)
def test_replies(gates, command, decision, reason):
    gates.add({"name": "g", "command": command, "timeout": 4})
    # A large input, which none of these hooks reads.
    verdict = gates.explain({"path": "a", "content": "x" * 300_000}, tool="write_file")
    assert (verdict["decision"], verdict["failed"]) == (decision, [])
    assert [found["reason"].endswith(reason) for found in verdict["fired"]] == [True] * bool(reason)


BROKEN = {
    "crash": ({"command": "echo oops >&2; exit 1"}, "oops"),
    "signal": ({"command": "kill -9 $$"}, "SIGKILL"),
    "missing": ({"command": "/no/such/hook", "args": []}, "No such file"),
    "prose": ({"command": "echo hello"}, "not a JSON reply"),
    "half-json": ({"command": "echo '{\"a\":'"}, "invalid reply"),
    "odd-word": ({"command": """echo '{"decision": "maybe"}'"""}, "decision"),
    "long": ({"command": "head -c 3000000 /dev/zero | tr '\\0' '{'"}, "cap"),
    "endless": ({"command": "yes"}, "without end"),
    "slow": ({"command": "sleep 600", "timeout": 0.2}, "timed out"),
    "no-transcript": ({"command": "true", "transcript": True}, "transcript"),
}


def test_broken_gates_are_skipped_and_logged_while_the_others_count(gates):
    broken = [{"name": name, **keys} for name, (keys, _) in BROKEN.items()]
    gates.add(*broken, gates.rule("sound", "ask"))
    assert gates.hook("ls", "--can=ask")["rule_key"] == "hermes-sidecar:sound"
    logged = {found["gate"]: found["reason"] for found in gates.log()[0]["findings"]}
    assert {name: cause for name, (_, cause) in BROKEN.items() if cause not in logged[name]} == {}
    assert "slow: timed out" in gates("log").stdout

    gates.add(*(gate | {"on_error": "deny"} for gate in broken))
    assert {name: found["decision"] for name, found in gates.fired("ls").items()} == dict.fromkeys(
        BROKEN, "deny"
    )


def test_a_timeout_ends_the_whole_process_group(gates):
    command = "(trap '' TERM; exec sleep 600) & echo $! >pid; wait"
    gates.add({"name": "slow", "command": command, "timeout": 2})
    assert gates.hook("ls") == {}
    pid = int((gates.box.work / "pid").read_text())
    wait_for_exit(pid)


def test_command_gates_run_in_parallel(gates):
    # Each waits for all the others, so in sequence the first would time out.
    meet = "touch {}; until [ -e 0 -a -e 1 -a -e 2 ]; do sleep 0.01; done; exit 2"
    gates.add(*({"name": f"g{n}", "command": meet.format(n), "timeout": 30} for n in range(3)))
    assert set(gates.fired("ls")) == {"g0", "g1", "g2"}


def test_the_log_keeps_secrets_out(gates):
    echo = "print(p['tool_input']['command'], __import__('os').environ['A_KEY'], file=sys.stderr)"
    gates.add(
        gates.script("quotes", f"{echo}; sys.exit(2)"), gates.script("dies", f"{echo}; sys.exit(1)")
    )
    gates("enable", "workflow")
    command = "PIN=4821 git push https://me:hunter2@example.org/r swordfish"
    answer = gates.answer(gates.payload(command), env={"A_KEY": "opensesame"})
    assert "swordfish" in answer["message"]
    assert {found["gate"] for found in gates.log()[0]["findings"]} == {"quotes", "dies", "git-push"}
    gates.box.sidecar("stop")
    stored = b"".join(path.read_bytes() for path in gates.box.home.rglob("*") if path.is_file())
    assert b"git-push" in stored
    assert [
        word for word in (b"=4821", b"hunter2", b"swordfish", b"opensesame") if word in stored
    ] == []


@online()
def install_safety_net(folder):
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder]
    subprocess.run([*install, "cc-safety-net@2.4.5"], check=True)


@online()
def install_nah(folder):
    subprocess.run([UV, "venv", "--quiet", folder], check=True)
    subprocess.run(
        [UV, "pip", "install", "-q", "--python", folder / "bin/python", "nah==0.11.0"], check=True
    )


THIRD_PARTY = {
    "cc-safety-net": (
        install_safety_net,
        "node_modules/.bin/cc-safety-net hook --coding-cli",
        {"allow", "deny"},
    ),
    "nah": (install_nah, "bin/nah _claude-hook", {"allow", "ask", "deny"}),
}


@pytest.mark.parametrize("name", THIRD_PARTY)
def test_real_hooks_decide_through_us_as_they_do_directly(gates, name):
    install, command, expected = THIRD_PARTY[name]
    command, box = os.path.join(once(name, install), command), gates.box
    settings = box.root / "settings.json"
    settings.write_text(
        json.dumps(
            {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}}
        )
    )
    gates("import", settings)
    key = str(box.root / ".ssh/id_rsa")
    commands = [
        "git status",
        "git reset --hard",
        "base64 -d payload.txt | bash",
        "git push --force",
    ]
    calls = [("terminal", {"command": text}, "Bash", {"command": text}) for text in commands]
    calls.append(("read_file", {"path": "~/.ssh/id_rsa"}, "Read", {"file_path": key}))
    direct, through_us = [], []
    for tool, args, claude_tool, claude_input in calls:
        payload = {"session_id": "s1", "transcript_path": "", "cwd": str(box.work)}
        payload |= {
            "hook_event_name": "PreToolUse",
            "tool_name": claude_tool,
            "tool_input": claude_input,
        }
        reply = json.loads(box.run("sh", "-c", command, input=json.dumps(payload)).stdout or "{}")
        direct.append(reply.get("hookSpecificOutput", {}).get("permissionDecision", "allow"))
        verdict = gates.explain(args, tool=tool)
        assert verdict["failed"] == []
        through_us.append(verdict["decision"])
    assert through_us == direct and set(direct) == expected
