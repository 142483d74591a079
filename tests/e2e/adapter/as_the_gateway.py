"""Runs in Hermes's Python: agents, run as the gateway of 0.23 runs them, with no store.

Each turn has the folder of its session, which is not the process's. It prints what came of them.
"""

import json
import sys
from pathlib import Path

from agent.runtime_cwd import set_session_cwd
from hermes_cli.plugins import discover_plugins, get_plugin_manager
from support.drive_hermes import MODEL, MockModel, calling
from tools.terminal_scope import build_profile_terminal_scope, set_terminal_scope

SCRIPT = [
    calling("read_file", path="private/key.txt"),
    calling("smart_patch", path="note.txt", find="seven apples", replace="nine pears"),
    {"text": "Done."},
]


def turn_in(folder):
    from run_agent import AIAgent

    set_session_cwd(folder)
    set_terminal_scope(
        build_profile_terminal_scope(Path.home() / ".hermes") | {"TERMINAL_CWD": folder}
    )
    with MockModel(SCRIPT) as model:
        route = {"base_url": model.url, "api_key": "scripted-key", "provider": "custom"}
        agent = AIAgent(**route, model=MODEL, enabled_toolsets=["file"], quiet_mode=True)
        agent.run_conversation("Follow the script.")
    messages = model.requests[-1]["messages"]
    return agent, [message["content"] for message in messages if message["role"] == "tool"]


def keys_in_use(parent):
    """Every route is resolved, through the copy in the tool's module, before a child is built."""
    from tools import delegate_tool

    def supply(cfg, **_):
        return cfg | {"provider": "custom"} if cfg["api_key"] != "not supplied" else None

    get_plugin_manager()._hooks["pre_delegation_credentials"] = [supply]
    keys = ("first", "second", "not supplied")
    routes = [{"base_url": "http://127.0.0.1:9/v1", "api_key": key} for key in keys]
    resolved = [delegate_tool._resolve_delegation_credentials(route, parent) for route in routes]
    task = {"task_index": 0, "goal": "Wait.", "context": None, "toolsets": None, "model": MODEL}
    task |= {"max_iterations": 1, "task_count": len(keys), "parent_agent": parent}
    children = [
        delegate_tool._build_child_agent(
            **task, **{f"override_{key}": each[key] for key in ("provider", "base_url", "api_key")}
        )
        for each in resolved
    ]
    return ["the pool's" if child._credential_pool else child.api_key for child in children]


discover_plugins()
agents, results = zip(*map(turn_in, sys.argv[1:]), strict=True)
print("\n" + json.dumps({"results": results, "keys": keys_in_use(agents[0])}))
