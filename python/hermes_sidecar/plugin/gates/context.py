"""The payload that `hook` reads."""

from typing import Any

from ...hermes.turns import session, stop
from ..host import Json


def payload(event: Json, tool: str | None = None, args: Any = None, **extra: Any) -> Json:
    """A payload in the form that Hermes gives shell hooks, for a callback's arguments."""
    turn = session.current_turn()
    task = event.get("task_id") or turn.task or "default"
    known = {
        "task_id": task,
        "tool_call_id": event.get("tool_call_id") or "",
        "platform": event.get("platform") or turn.platform,
        "parent_session_id": turn.parent_session,
        "project_dir": session.launch_folder(),
        "user_home": session.user_home() if tool else None,
        # The Stop event came with the release that stores messages as they are made.
        "transcript_lags": not stop.exists(),
    }
    return {
        "tool_name": tool,
        "tool_input": args,
        # A call from inside `execute_code` comes without its session.
        "session_id": event.get("session_id") or turn.session or "",
        "cwd": session.folder_of(tool, task),
        "extra": known | extra,
    }
