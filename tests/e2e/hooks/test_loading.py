"""Load order, other versions of Hermes, and what `status` says of the hooks."""

import json

import pytest

HOOKS = ["pre_db_checkpoint", "pre_fuzzy_repair", "pre_delegation_credentials", "pre_compression"]

EVERY_HOOK = f"""
RESULTS = dict(pre_compression=dict(skip=True, reason="not now"))

def register(ctx):
    for name in {HOOKS}:
        ctx.register_hook(name, lambda name=name, **_: record(hook=name) or RESULTS.get(name))
"""


def states(box):
    return {hook["name"]: hook["state"] for hook in box.status()["hooks"]["hooks"]}


def fired(plugins):
    return [record["hook"] for record in plugins.records()]


def test_hooks_on_any_hermes(box, plugins, long_session):
    plugins.add("a-loads-first", EVERY_HOOK)
    typo = {"name": "termnal", "arguments": {"command": "echo repaired"}}
    delegate = {"name": "delegate_task", "arguments": {"goal": "Say hello."}}
    run = plugins.chat(
        [
            {"tool_calls": [typo], "prompt_tokens": 110_000},
            {"tool_calls": [delegate]},
        ],
        toolsets="terminal,delegation",
        args=("--quiet", "--resume", long_session()),
    )
    assert json.loads(run.tool_results[0])["output"] == "repaired"
    assert all(request.get("tools") for request in run.requests), "a summary was requested"
    assert set(fired(plugins)) >= set(HOOKS[1:])
    assert "unknown hook" not in plugins.log() + run.stderr
    assert states(box) == dict.fromkeys(HOOKS, "live")

    before = fired(plugins)
    plugins.python("import hermes_state; hermes_state.SessionDB().close()")
    assert fired(plugins) == [*before, HOOKS[0]]


@pytest.mark.parametrize(
    ("hook", "module", "path"),
    [
        (HOOKS[0], "hermes_state", "SessionDB.vacuum"),
        (HOOKS[1], "agent.agent_runtime_helpers", "repair_tool_call"),
        (HOOKS[2], "tools.delegate_tool", "_resolve_delegation_credentials"),
        (HOOKS[3], "agent.conversation_compression", "compress_context"),
    ],
)
def test_a_missing_wrap_point_turns_off_that_hook_alone(box, plugins, hook, module, path):
    # As a plugin, the removal also reaches the Hermes that `doctor` starts.
    plugins.add("a-loads-first", f"import {module}\ndel {module}.{path}\nregister = id")
    plugins.python("")

    assert states(box) == dict.fromkeys(HOOKS, "live") | {hook: "off"}
    for command in ("status", "doctor"):
        said = box.sidecar(command, check=False).stdout
        assert f"{hook} is off" in said and f"{module}.{path}" in said


def test_a_hook_that_hermes_fires_itself_fires_once(box, plugins):
    plugins.add("watcher", EVERY_HOOK)
    done = plugins.python(
        """
        import types

        agent = types.SimpleNamespace(valid_tool_names={"terminal", "mcp__a__delete_issues"})
        print([helpers.repair_tool_call(agent, name) for name in ("termnal", "mcp__a__get_issue")])
        hermes_state.SessionDB().close()
        """,
        before="""
        import hermes_state
        from agent import agent_runtime_helpers as helpers
        from hermes_cli.plugins import VALID_HOOKS, invoke_hook

        def repair(agent, name, stock=helpers.repair_tool_call):
            results = invoke_hook("pre_fuzzy_repair", tool_name=name, valid_tool_names=set())
            return None if {"skip": True} in results else stock(agent, name)

        def close(db, stock=hermes_state.SessionDB.close):
            invoke_hook("pre_db_checkpoint", context="close", default_mode="TRUNCATE")
            stock(db)

        helpers.repair_tool_call, hermes_state.SessionDB.close = repair, close
        VALID_HOOKS.update(["pre_fuzzy_repair", "pre_db_checkpoint"])
        """,
    )
    assert done.stdout.strip() == "['terminal', None]"
    assert fired(plugins) == [HOOKS[1], HOOKS[1], HOOKS[0]]
    assert list(states(box).values()) == ["native", "native", "live", "live"]
