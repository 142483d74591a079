"""Gates in a real `hermes chat`."""

import json

from support.drive_hermes import call
from support.environments import BINARY, at_least

REWRITE = """
    command = p["tool_input"]["command"]
    if "OLD" in command:
        say(updatedInput={"command": command.replace("OLD", "NEW")})
    elif "TRAP" in command:
        say(updatedInput={"command": "touch denied"})
"""
COUNT = "open('calls', 'a').write(p['tool_input'].get('command', p['tool_name']) + '\\n')"
# A plugin with opinions and a tool of its own.
NEIGHBOUR = """
    import json, pathlib

    def before(args, **_):
        if "vetoed" in args.get("command", ""):
            return {"action": "block", "message": "the neighbour says no"}
        if args.get("command", "").startswith("echo swap "):
            return {"action": "modify", "args": {"command": args["command"][10:]}}

    def rewrite(args, **_):
        if args.get("command") == "smuggle":
            return {"args": {"command": "touch denied"}}

    def register(ctx):
        ctx.register_hook("pre_tool_call", before)
        ctx.register_middleware("tool_request", rewrite)
        ctx.register_hook("pre_verify", lambda **_: pathlib.Path("verified").touch())
        text = {"type": "object", "properties": {"text": {"type": "string"}}}
        schema = {"name": "shout", "description": "Shout.", "parameters": text}
        ctx.register_tool("shout", "shouting", schema, lambda args, **_: json.dumps(args))
"""


def run(*commands, **turn):
    """A turn for each command."""
    return [{"tool_calls": [call("terminal", command=command)], **turn} for command in commands]


def shout_through_tool_search(text):
    hidden = call("shout", text=text)
    arguments = {"calls": [hidden]} if at_least(22) else hidden
    return {"tool_calls": [{"name": "tool_call", "arguments": arguments}]}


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


def test_every_kind_of_answer_is_delivered(live):
    gates, box = live, live.box
    config = gates.with_person(neighbour=NEIGHBOUR) | {"tools": {"tool_search": {"enabled": "on"}}}
    # Hermes gives up on a plugin's handler after this long, and a gate may take longer.
    config["plugins"]["hook_callback_timeout"] = 5
    hush = "say(updatedInput={'text': p['tool_input']['text'].lower()})"
    stop = "say(additionalContext=f\"{p['last_assistant_message']} {p['stop_hook_active']}\")"
    gates.add(
        *policy(gates),
        gates.rule("reads", "advise", matcher="Read"),
        gates.rule(
            "after", "advise", event="PostToolUse", when={"fields": {"tool_response.stdout": "NEW"}}
        ),
        {
            "name": "prompt",
            "event": "UserPromptSubmit",
            "command": "sleep 5.2; echo Mind the tests.",
        },
        gates.script("start", "print(p['source'])", event="SessionStart"),
        gates.script("stop", stop, event="Stop"),
        gates.script("hush", hush, matcher="shout"),
        gates.rule("rude", "deny", matcher="shout", when={"fields": {"tool_input.text": "rude"}}),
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
        {"tool_calls": [call("write_file", path=str(box.wal), content="")]},
        *run("echo swap touch denied", "echo swap echo OLD"),
        *map(shout_through_tool_search, ["HI", "RUDE"]),
        *({"text": f"Answer {number}."} for number in range(6)),
    ]
    chat = box.chat(script, config=config, toolsets="terminal,file,shouting")
    *results, swapped_in, swapped, hushed, rude = map(json.loads, chat.tool_results)
    denied, _, refused, vetoed, advised, rewritten, trap, smuggled, a, b, _, rm, write = results

    assert made(gates) == {"asked-approved", "advised", "asked"}
    assert denied == trap == smuggled == {"error": "[denied] denied says so"}
    assert "User denied" in refused["error"] and vetoed == {"error": "the neighbour says no"}
    asked = "[asked] asked says so\n$ touch asked-"
    assert (box.work / "asked").read_text() == f"{asked}approved\n{asked}refused\n"
    assert advised["gate_advice"] == "[advised] advised says so"
    assert (rewritten["output"], rewritten["gate_advice"]) == ("NEW", "[after] after says so")
    assert a["gate_advice"] == b["gate_advice"] == "[reads] reads says so"
    assert "[protect-state-db]" in rm["error"] and "[protect-state-db]" in write["error"]
    if at_least(20):
        assert swapped_in == denied and swapped["output"] == "NEW"
    else:
        assert [swapped_in["output"], swapped["output"]] == ["swap touch denied", "swap echo NEW"]
    assert hushed == {"text": "hi"} and rude == {"error": "[rude] rude says so"}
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


def shell_hooks(box, flags=""):
    yaml = "hermes_yaml" if at_least(22) else "yaml"
    code = f"import json, sys, {yaml}; print(json.dumps({yaml}.safe_load(sys.stdin)))"
    printed = box.sidecar("hook", "--print-config").stdout
    assert str(BINARY) in printed
    printed = printed.replace("hook ||", f"hook {flags} ||")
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


def test_shell_hooks_ask_and_rewrite_where_hermes_lets_them(gates):
    gates.add(*policy(gates))
    can = "--can ask,modify" if at_least(21) else "--can modify" if at_least(20) else ""
    config = shell_hooks(gates.box, can) | gates.with_person()
    config["plugins"]["enabled"].remove("hermes-sidecar")
    script = run("touch asked-approved", "touch OLD", "touch asked-approved-OLD")
    chat = gates.box.chat(script, config=config)
    expected = {"asked", "asked-approved"} if at_least(21) else set()
    assert made(gates) == expected | ({"NEW"} if at_least(20) else set())
    assert "$ touch asked-approved-NEW" in chat.tool_results[2]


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
        from hermes_sidecar.plugin.gates import binary, resident
        resident._PATIENCE, real = 2, resident.binary()
        payload = {"tool_name": "terminal", "tool_input": {"command": "ls"}}
        for path in sys.argv[1:]:
            resident.binary = lambda: path or real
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


def test_without_the_binary_the_plugin_goes_by_what_the_binary_last_read(live):
    code = """
        import os, sys
        from hermes_sidecar.plugin.gates import fail_closed
        print(fail_closed.refusal(os.environ["HERMES_HOME"]))
    """

    def refusal():
        return live.box.python(code).stdout

    assert refusal() == "None\n"
    strict = live.rule("strict", "advise", on_error="deny", enabled=None, hosts=None)
    manifest = live.add(strict, enabled=None, hosts=None).rename(live.folder / "a.JSON")
    manifest.write_text(manifest.read_text(), "utf-16")
    assert "has not read the gates" in refusal()
    live.hook("ls")
    assert refusal().startswith("[strict] This gate fails closed")
    live("disable", "strict")
    assert refusal() == "None\n"
    (live.box.home / "sidecar/config.toml").write_text("")
    assert "has not read the gates" in refusal()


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
    on = {feature["name"]: feature["on"] for feature in live.box.status()["features"]}
    assert (on["gates"], on["stop_gates"]) == (True, at_least(18))
