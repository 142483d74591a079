"""Load order, other versions of Hermes, and what `status` says of the hooks."""

import json

import pytest
from support.drive_hermes import calling
from support.environments import at_least

HOOKS = ["pre_db_checkpoint", "pre_fuzzy_repair", "pre_delegation_credentials", "pre_compression"]

EVERY_HOOK = f"""
RESULTS = dict(pre_compression=dict(skip=True, reason="not now"))

def register(ctx):
    for name in {HOOKS}:
        ctx.register_hook(name, lambda name=name, **_: record(hook=name) or RESULTS.get(name))
"""

LOOK_FOR_HANDLERS = """
from hermes_cli.plugins import has_hook

def look(**_):
    record(heard=list(filter(has_hook, ["pre_api_request", "post_api_request"])))

def register(ctx):
    ctx.register_hook("pre_tool_call", look)
"""


def states(box):
    return {hook["name"]: hook["state"] for hook in box.status()["hooks"]["hooks"]}


def features_off(box):
    return {feature["name"] for feature in box.status()["features"] if not feature["on"]}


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
    assert features_off(box) == (set() if at_least(18) else {"stop_gates"})

    before = fired(plugins)
    plugins.python("import hermes_state; hermes_state.SessionDB().close()")
    assert fired(plugins) == [*before, HOOKS[0]]


def test_status_and_doctor_say_what_only_the_running_plugin_can_see(box, plugins):
    plugins.add(
        "a-loads-first",
        """
        import sys
        from tools.delegate_tool import _resolve_delegation_credentials as resolve

        del sys.modules[resolve.__module__]._resolve_delegation_credentials
        register = id
        """,
    )
    plugins.with_agent("")

    assert states(box) == dict.fromkeys(HOOKS, "live") | {HOOKS[2]: "off"}
    assert features_off(box) == {HOOKS[2]}
    for command in ("status", "doctor"):
        said = box.sidecar(command, check=False).stdout
        assert f"{HOOKS[2]} is off" in said and "_resolve_delegation_credentials" in said


@pytest.mark.skipif(not at_least(22), reason="Hermes has no plugin host")
def test_a_plugin_host_is_named_as_what_turns_the_hooks_off(box):
    config = {"plugins": {"enabled": ["hermes-sidecar"], "isolation": "host"}}
    box.write_offline_config("http://127.0.0.1:9/v1", config)

    said = box.sidecar("doctor", check=False).stdout

    assert "plugins.isolation: host" in said and "Remove that setting" in said
    assert features_off(box) >= {"leases", *HOOKS}


def test_loading_the_plugin_imports_no_agent(plugins):
    # From 0.22 Hermes drops a plugin that takes ten seconds to load.
    plugins.python("import sys; assert 'agent.conversation_loop' not in sys.modules")


def test_a_hook_that_hermes_fires_itself_fires_once(box, plugins):
    plugins.add("watcher", EVERY_HOOK)
    done = plugins.with_agent(
        """
        import types

        agent = types.SimpleNamespace(valid_tool_names={"terminal", "mcp__a__delete_issues"})
        print([AIAgent._repair_tool_call(agent, name) for name in ("termnal", "mcp__a__get_issue")])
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


def test_requests_to_the_model_are_listened_to_only_once_that_is_needed(box, plugins, long_session):
    """Hermes copies and redacts each request for the handlers of these hooks."""
    plugins.add("look", LOOK_FOR_HANDLERS)
    script = [calling("terminal", command="true") | {"prompt_tokens": n} for n in (9, 110_000, 9)]
    session = long_session()
    box.sidecar("lease", "take", session)
    plugins.chat([*script, {"text": "Done."}], args=("--quiet", "--resume", session))
    # The second response makes a compression due. No Stop gate is on.
    assert [record["heard"] for record in plugins.records()] == [[], [], ["pre_api_request"]]


@pytest.mark.skipif(not at_least(22), reason="Hermes cannot unload a plugin")
def test_reloading_the_plugins_leaves_one_handler(plugins):
    code = """
        from hermes_cli.plugins import get_plugin_manager
        from hermes_sidecar.hermes.turns import stop
        for _ in range(3):
            discover_plugins(force=True)
        stop.want(True)
        print(len(get_plugin_manager()._hooks["post_api_request"]))
    """
    assert plugins.python(code).stdout == "1\n"
