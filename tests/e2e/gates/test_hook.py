"""`hook`: payloads, translation and the answers."""

import json

import pytest

ECHO = "say(additionalContext=json.dumps(p))"
EVENTS = ["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"]
ABLE = "--can=ask,modify"


def seen(gates, name):
    """What command gates are given for a payload that was captured from Hermes."""
    text = (gates.data / f"payloads/{name}.json").read_text()
    return [json.loads(found["reason"]) for found in gates.json("explain", input=text)["fired"]]


def test_captured_payloads_reach_hooks_in_claudes_shape(gates):
    gates.add(*(gates.script(event, ECHO, event=event) for event in EVENTS))
    tools = {
        "terminal": "Bash",
        "terminal.inside-execute_code": "Bash",
        "write_file": "Write",
        "patch-replace": "Edit",
        "patch-patch": "Edit",
        "read_file": "Read",
        "search_files": "Grep",
        "clarify": "AskUserQuestion",
        "delegate_task": "Agent",
        "skill_view": "Skill",
        "edit": "edit",
        "mcp__my_srv__get_issue": "mcp__my_srv__get_issue",
    }
    assert {name: seen(gates, f"pre_tool_call.{name}")[0]["tool_name"] for name in tools} == tools
    assert seen(gates, "pre_tool_call.write_file") == [
        {
            "session_id": "20261225_060847_427372",
            "cwd": "/home/user/work",
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": "Write",
            "tool_input": {"file_path": "/home/user/work/a.txt", "content": "hello\n"},
            "tool_use_id": "call_34993_13_0",
            "transcript_path": "",
        }
    ]
    assert seen(gates, "pre_tool_call.terminal.subagent")[0]["agent_type"] == "general-purpose"
    assert seen(gates, "post_tool_call.terminal")[0]["tool_response"]["stdout"] == "plain"
    assert seen(gates, "post_tool_call.terminal.blocked") == seen(gates, "on_session_end") == []
    start, prompt = seen(gates, "pre_llm_call")
    assert (start["source"], prompt["prompt"]) == ("startup", "Follow the script.")
    [stop] = seen(gates, "pre_verify")
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "First answer.")


def test_deny_beats_ask_beats_allow(gates):
    allow = gates.replying("allow", {"hookSpecificOutput": {"permissionDecision": "allow"}})
    advise, ask, deny = (gates.rule(f"g-{word}", word) for word in ("advise", "ask", "deny"))
    gates.add(allow)
    assert gates.hook("ls", ABLE) == {}
    gates.add(allow, advise, ask)
    assert gates.hook("ls", ABLE) == {
        "action": "approve",
        "message": "[g-ask] g-ask says so ↵ $ ls",
        "rule_key": "hermes-sidecar:g-ask",
        "context": "[g-advise] g-advise says so",
    }
    gates.add(allow, ask, deny)
    assert gates.hook("ls", ABLE) == {"action": "block", "message": "[g-deny] g-deny says so"}


def test_the_strictest_part_decides_a_split_call(gates):
    gates.add(gates.rule("env", "deny", when={"fields": {"tool_input.file_path": r"/\.env$"}}))
    patch = "*** Add File: a\n+x\n*** Delete File: sub/.env"
    assert gates.hook({"mode": "patch", "patch": patch}, tool="patch")["action"] == "block"
    gates.add(gates.script("ids", "say(additionalContext=p['tool_use_id'])"))
    answer = gates.hook({"tasks": [{"goal": "a"}, {"goal": "b"}]}, tool="delegate_task")
    assert answer == {"context": "[ids] c1#1\n[ids] c1#2"}


def rewriter(gates, name, expression):
    code = f"c = p['tool_input']['command']; say(updatedInput={{'command': {expression}}})"
    return gates.script(name, code)


def test_rewrites_chain_once_each_and_are_gated(gates):
    gates.add(rewriter(gates, "a", "'nice ' + c"), rewriter(gates, "b", "c + ' -v'"))
    answer = gates.hook({"command": "ls", "workdir": "/tmp"}, ABLE)
    assert answer == {"action": "modify", "args": {"command": "nice ls -v", "workdir": "/tmp"}}
    gates.add(rewriter(gates, "a", "'rm ~/.hermes/state.db'"))
    assert "[protect-state-db]" in gates.hook("ls", ABLE)["message"]


def test_a_rewrite_that_changes_nothing_for_hermes_is_none(gates):
    gates.add(gates.script("a", "say(updatedInput=p['tool_input'] | {'description': 'List'})"))
    assert gates.hook({"command": "ls", "timeout": None}) == {}


def test_a_rewrite_that_hermes_cannot_take_blocks(gates):
    gates.add(gates.script("a", "say(updatedInput=p['tool_input'] | {'new_string': 'y'})"))
    answer = gates.hook({"mode": "patch", "patch": "*** Add File: a\n+x"}, ABLE, tool="patch")
    assert answer["action"] == "block" and '"new_string":"y"' in answer["message"]


def test_hermes_reads_an_ask_or_a_rewrite_from_a_shell_hook_as_a_block(gates):
    gates.add(gates.rule("ask", "ask"))
    answers = [gates.hook("ls")]
    gates.add(rewriter(gates, "a", "'ls -l'"))
    answers.append(gates.hook("ls"))
    code = """
        import json, sys
        from agent.shell_hooks import _parse_response
        print(json.dumps([_parse_response("pre_tool_call", text) for text in sys.argv[1:]]))
    """
    ask, rewrite = json.loads(gates.box.python(code, *map(json.dumps, answers)).stdout)
    assert ask["action"] == rewrite["action"] == "block"
    assert "ask says so" in ask["message"] and "cannot ask" in ask["message"]
    assert "$ ls -l" in rewrite["message"]


def test_stop_gates_are_bounded_and_can_be_overruled(gates):
    again = gates.replying("again", {"decision": "block", "reason": "Run the tests."}, event="Stop")
    gates.add(again)
    answer = gates.hook(None, event="pre_verify", attempt=7)
    assert answer == {"action": "continue", "message": "[again] Run the tests."}
    assert gates.hook(None, event="pre_verify", attempt=8) == {}
    gates.add(again, gates.replying("halt", {"continue": False}, event="Stop"))
    assert gates.hook(None, event="pre_verify", attempt=0) == {}


def test_prompt_gates(gates):
    gates.add(
        {"name": "start", "event": "SessionStart", "matcher": "resume", "command": "echo resumed"},
        gates.rule("no", "deny", event="UserPromptSubmit", when={"fields": {"prompt": "secret"}}),
    )
    assert gates.hook(None, event="pre_llm_call", is_first_turn=True) == {}
    assert gates.hook(None, event="pre_llm_call", source="resume") == {"context": "[start] resumed"}
    blocks = [{"type": "text", "text": "a secret"}, {"type": "image_url"}]
    assert "rejected" in gates.hook(None, event="pre_llm_call", user_message=blocks)["context"]


BAD_PAYLOADS = {
    "empty": "",
    "cut short": '{"hook_event_name": "pre_tool',
    "a list": "[]",
    "no event": "{}",
    "no tool": '{"hook_event_name": "pre_tool_call"}',
    "deep": "[" * 100_000,
    "huge": '{"hook_event_name": "pre_verify", "x": "' + "a" * 17_000_000 + '"}',
}


@pytest.mark.parametrize("kind", BAD_PAYLOADS)
def test_a_bad_payload_is_logged_and_blocks_only_for_a_fail_closed_gate(gates, kind):
    assert gates.answer(BAD_PAYLOADS[kind]) == {}
    [finding] = gates.log()[0]["findings"]
    assert finding["effect"] == "error" and "payload" in finding["reason"]
    gates.add({"name": "strict", "command": "true", "on_error": "deny"})
    assert gates.answer(BAD_PAYLOADS[kind])["action"] == "block"
    gates("disable", "strict")
    assert gates.answer(BAD_PAYLOADS[kind]) == {}


def test_odd_and_large_payloads_are_still_gated(gates):
    for args in [
        {"command": "rm ~/.hermes/state.db # \ud800", "timeout": float("nan")},
        {"command": f"cat <<E\n{'x' * (16 << 20)}\nE\nrm ~/.hermes/state.db"},
    ]:
        assert gates.hook(args)["action"] == "block"


def test_a_quiet_call_starts_no_daemon_and_the_switch_turns_gates_off(gates):
    gates("enable", "workflow")
    assert gates.hook("ls") == {}
    assert gates.explain("git push")["decision"] == "ask"
    assert gates.answer(gates.payload("git push"), env={"HERMES_SIDECAR": "off"}) == {}
    assert not gates.box.status()["running"] and gates.json("log") == {"entries": []}
