"""What a payload needs and Hermes does not hand to a plugin: the folder and the session."""

import contextlib
import importlib
import os
from typing import Any

from .. import host
from ..host import Json


def payload(event: Json, tool: str | None = None, args: Any = None, **extra: Any) -> Json:
    """A payload in the form that Hermes gives shell hooks, for a callback's arguments."""
    agent = host.current_agent()
    task = event.get("task_id") or getattr(agent, "_current_task_id", None) or "default"
    known = {
        "task_id": task,
        "tool_call_id": event.get("tool_call_id") or "",
        "platform": event.get("platform") or getattr(agent, "platform", None),
        "project_dir": _launch_folder(),
        # `pre_verify` came with the release that stores messages as they are made.
        "transcript_lags": not host.has_hook("pre_verify"),
    }
    return {
        "tool_name": tool,
        "tool_input": args,
        # A call from inside `execute_code` comes without its session.
        "session_id": event.get("session_id") or getattr(agent, "session_id", None) or "",
        "cwd": _folder(tool, task),
        "extra": known | extra,
    }


def _launch_folder() -> str:
    configured = os.environ.get("TERMINAL_CWD", "")
    with contextlib.suppress(OSError):
        return configured if os.path.isabs(configured) else os.getcwd()
    return ""


def _folder(tool: str | None, task: str) -> str:
    """Where the tool will act, which follows the terminal's `cd`."""
    if tool in ("terminal", None):
        with contextlib.suppress(Exception):
            key = importlib.import_module("tools.approval").get_current_session_key(default="")
            if folder := importlib.import_module("tools.terminal_tool").get_session_cwd(
                key or task
            ):
                return str(folder)
    with contextlib.suppress(Exception):
        return str(importlib.import_module("tools.file_tools")._resolve_path_for_task(".", task))
    return _launch_folder()
