"""Gates in a real `hermes chat`."""

import json
import textwrap

import pytest
from support.drive_hermes import call
from support.environments import BINARY

REWRITE = """
    command = p["tool_input"]["command"]
    if "OLD" in command:
        say(updatedInput={"command": command.replace("OLD", "NEW")})
    elif "TRAP" in command:
        say(updatedInput={"command": "touch denied"})
"""
COUNT = "open('calls', 'a').write(p['tool_input'].get('command', p['tool_name']) + '\\n')"
# The person at the keyboard, and a plugin with opinions of its own.
NEIGHBOUR = """
    import pathlib
    from tools import approval

    def answer(command, description, **_):
        with open("asked", "a") as asked:
            asked.write(description + "\\n")
        return "once" if "approved" in description else "deny"

    def before(args, **_):
        if "vetoed" in args.get("command", ""):
            return {"action": "block", "message": "the neighbour says no"}

    def rewrite(args, **_):
        if args.get("command") == "smuggle":
            return {"args": {"command": "touch denied"}}

    def register(ctx):
        approval.prompt_dangerous_approval = answer
        ctx.register_hook("pre_tool_call", before)
        ctx.register_middleware("tool_request", rewrite)
        ctx.register_hook("pre_verify", lambda **_: pathlib.Path("verified").touch())
"""


def run(*commands, **turn):
    """A turn for each command."""
    return [{"tool_calls": [call("terminal", command=command)], **turn} for command in commands]


def touching(gates, name, decision):
    return gates.rule(name, decision, when={"runs": "touch", "operand": f"^{name}"})


def policy(gates):
    rules = [("denied", "deny"), ("asked", "ask"), ("advised", "advise")]
    return [
        *(touching(gates, *rule) for rule in rules),
        gates.script("rewrite", REWRITE, matcher="Bash"),
    ]


def made(gates):
    return {path.name for path in gates.box.work.iterdir()}


def user_texts(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"]


@pytest.fixture
def live(gates):
    gates.box.setup()
    return gates


def test_every_kind_of_answer_is_delivered(live):
    gates, box = live, live.box
    neighbour = box.home / "plugins/neighbour"
    neighbour.mkdir(parents=True)
    (neighbour / "plugin.yaml").write_text("name: neighbour\n")
    (neighbour / "__init__.py").write_text(textwrap.dedent(NEIGHBOUR))
    stop = "say(additionalContext=f\"{p['last_assistant_message']} {p['stop_hook_active']}\")"
    gates.add(
        *policy(gates),
        gates.rule("reads", "advise", matcher="Read"),
        gates.rule(
            "after", "advise", event="PostToolUse", when={"fields": {"tool_response.stdout": "NEW"}}
        ),
        {"name": "prompt", "event": "UserPromptSubmit", "command": "echo Mind the tests."},
        gates.script("start", "print(p['source'])", event="SessionStart"),
        gates.script("stop", stop, event="Stop"),
    )
    for name in "ab":
        (box.root / name).write_text(name)
    commands = [
        "touch denied",
        "touch asked-approved",
        "touch asked-refused",
        "touch asked-approved-vetoed",
    ]
    commands += ["touch advised", "echo OLD", "echo TRAP", "smuggle"]
    script = [
        *run(*commands),
        {"tool_calls": [call("read_file", path=f"../{name}") for name in "ab"]},
        *run("cd ../.hermes", "rm state.db"),
        {"tool_calls": [call("write_file", path="state.db-wal", content="")]},
        *({"text": f"Answer {number}."} for number in range(6)),
    ]
    chat = box.chat(script, config={"plugins": {"enabled": ["hermes-sidecar", "neighbour"]}})
    denied, _, refused, vetoed, advised, rewritten, trap, smuggled, a, b, _, rm, write = map(
        json.loads, chat.tool_results
    )

    assert made(gates) == {"asked-approved", "advised", "asked"}
    assert denied == trap == smuggled == {"error": "[denied] denied says so"}
    assert "User denied" in refused["error"] and vetoed == {"error": "the neighbour says no"}
    asked = "[asked] asked says so\n$ touch asked-"
    assert (box.work / "asked").read_text() == f"{asked}approved\n{asked}refused\n"
    assert advised["gate_advice"] == "[advised] advised says so"
    assert (rewritten["output"], rewritten["gate_advice"]) == ("NEW", "[after] after says so")
    assert a["gate_advice"] == b["gate_advice"] == "[reads] reads says so"
    assert "[protect-state-db]" in rm["error"] and "[protect-state-db]" in write["error"]
    prompt, *nudges = user_texts(chat.requests[-1])
    assert prompt.endswith("[start] startup\n[prompt] Mind the tests.")
    assert nudges == ["[stop] Answer 0. False", "[stop] Answer 1. True", "[stop] Answer 2. True"]
    assert "Answer 3." in chat.stdout


def test_the_merge_briefing_blocks_without_one_and_passes_with_one_in_the_same_message(live):
    live("enable", "merge-briefing")
    gh = live.box.work / "gh"
    gh.write_text("#!/bin/sh\necho merged\n")
    gh.chmod(0o700)
    merge = "./gh pr merge 12 --squash"
    briefing = "What changed: retries. Verified: unit tests. Not verified: Windows. Risk: low."
    chat = live.box.chat([*run(merge, text="Merging."), *run(merge, text=briefing)])
    without, with_one = map(json.loads, chat.tool_results)
    assert "[merge-briefing]" in without["error"] and with_one["output"] == "merged"


def test_gates_hold_in_subagents_and_inside_execute_code(live):
    gates = live
    child_only = {"fields": {"agent_type": ".", "stop_hook_active": "false"}}
    gates.add(
        *policy(gates),
        gates.script("session", "say(additionalContext=p['session_id'])", when={"runs": "pwd"}),
        gates.rule("stop", "deny", event="Stop", when=child_only),
    )
    commands = ["touch denied", "touch advised", "touch OLD-script", "pwd"]
    code = f"from hermes_tools import terminal\nfor c in {commands}: print(terminal(c))"
    script = [
        *run("touch denied", "touch advised-child", "touch OLD-child", when="CHILD"),
        {"when": "CHILD", "text": "Child done."},
        *run("touch after-stop", when="CHILD"),
        {"when": "CHILD", "text": "Child really done."},
        {"tool_calls": [call("execute_code", code=code)]},
        {"tool_calls": [call("delegate_task", goal="CHILD task")]},
        *run("for i in $(seq 600); do [ -e after-stop ] && break; sleep 0.1; done"),
    ]
    chat = gates.box.chat(
        script, toolsets="terminal,code_execution,delegation", args=("--quiet", "--yolo")
    )
    assert made(gates) == {"advised", "NEW-script", "advised-child", "NEW-child", "after-stop"}
    outer = json.loads(chat.tool_results[0])
    assert "denied says so" in outer["output"] and "advised says" not in outer["output"]
    session = gates.log()[0]["session"]
    assert session and outer["gate_advice"] == f"[advised] advised says so\n[session] {session}"
    assert sum("[advised] advised says so" in result for result in chat.tool_results) == 2


def shell_hooks(box):
    code = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))"
    printed = box.sidecar("hook", "--print-config").stdout
    assert str(BINARY) in printed
    return json.loads(box.python(code, input=printed).stdout) | {"hooks_auto_accept": True}


def killer(**keys):
    """A gate that kills `hook` itself."""
    return {"name": "killer", "command": "kill -9 $PPID", "when": {"operand": "^fatal"}, **keys}


def test_the_shell_hook_route_blocks_what_it_cannot_deliver(gates):
    prompt = {"name": "prompt", "event": "UserPromptSubmit", "command": "echo Mind the tests."}
    gates.add(*policy(gates), prompt, killer(on_error="deny"))
    script = run("touch denied", "touch asked", "touch OLD", "touch fatal", "touch plain")
    chat = gates.box.chat(script, config=shell_hooks(gates.box) | {"plugins": {}})
    assert made(gates) == {"plain"}
    causes = ["denied says so", "cannot ask", "$ touch NEW", "fails closed", "exit_code"]
    assert [cause in result for cause, result in zip(causes, chat.tool_results, strict=True)] == [
        True
    ] * 5
    assert "Mind the tests." in user_texts(chat.requests[0])[0]


def test_with_both_routes_gates_run_once_and_a_dead_hook_fails_as_told(live):
    gates = live
    strict = {"name": "strict", "matcher": "Write", "command": "kill -9 $PPID", "on_error": "deny"}
    gates.add(
        *policy(gates), gates.script("count", COUNT, when={"operand": "^once"}), killer(), strict
    )
    reads = [call("terminal", command=f"touch once-{name}") for name in "ab"]
    script = [{"tool_calls": reads}, *run("touch OLD", "touch fatal")]
    script.append({"tool_calls": [call("write_file", path="written", content="x")]})
    chat = gates.box.chat(script, config=shell_hooks(gates.box))
    assert (gates.box.work / "calls").read_text() == "touch once-a\ntouch once-b\n"
    assert made(gates) == {"calls", "once-a", "once-b", "NEW", "fatal"}
    assert "[strict] This gate fails closed" in chat.tool_results[-1]
    assert "`hook` died" in gates("log").stdout


def test_the_plugin_copes_with_a_binary_that_is_gone_or_hangs(live):
    code = """
        import json, sys
        from hermes_sidecar.plugin.gates import binary
        binary._PATIENCE, real = 2, binary.binary()
        payload = {"tool_name": "terminal", "tool_input": {"command": "ls"}}
        for path in sys.argv[1:]:
            binary.binary = lambda: path or real
            print(binary.ask("pre_tool_call", payload).get("message", "allowed"))
    """
    hangs = live.box.work / "hangs"
    hangs.write_text("#!/bin/sh\nexec sleep 600\n")
    hangs.chmod(0o700)
    live.add({"name": "slow", "command": "sleep 3; echo decided >&2; exit 2", "on_error": "deny"})
    slow, gone, hung = live.box.python(code, "", "/gone", hangs).stdout.splitlines()
    assert slow == "[slow] decided" and gone == hung and "fails closed" in gone
    live("disable", "mine")
    assert live.box.python(code, "/gone").stdout == "allowed\n"


def test_gates_on_any_hermes(live):
    prompt = {"name": "prompt", "event": "UserPromptSubmit", "command": "echo Mind the tests."}
    live.add(*policy(live), prompt)
    script = run("touch denied", "touch asked", "touch advised", "touch OLD")
    chat = live.box.chat(script, config={"approvals": {"timeout": 1}})
    denied, asked, advised, rewritten = chat.tool_results
    assert "denied says so" in denied and "asked says so" in asked and "advised says so" in advised
    assert made(live) == {"advised", "NEW"} or (
        made(live) == {"advised"} and "touch NEW" in rewritten
    )
    assert "Mind the tests." in user_texts(chat.requests[0])[0]
