"""The chats that a person has open on their own screen: the terminal, the TUI and the desktop."""

import os
from collections.abc import Callable
from typing import Any

from . import gateway
from .agent import with_first_agent
from .lookup import required


def around_turns(before: Callable[[Any], None], after: Callable[[Any], None]) -> None:
    """Call these with the agent, around each turn of such a chat. They must not raise."""

    def run(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_watched(agent):
            return original(agent, *args, **kwargs)
        before(agent)
        result = original(agent, *args, **kwargs)
        after(agent)
        return result

    with_first_agent(lambda: required("run_turn").wrap(run, "terminal"))


def is_watched(agent: Any) -> bool:
    """False for a script's or a cron job's agent, a subagent, and a messaging platform's."""
    platform = getattr(agent, "platform", None)
    if getattr(agent, "suppress_status_output", False):
        return False
    # Where `hermes chat` is a client of the gateway, the terminal is another process's.
    return platform in ("tui", "desktop") or (
        platform == "cli" and (os.isatty(1) or gateway.is_running())
    )


def warn(agent: Any, text: str) -> None:
    """Show a warning to the person. The model does not see it, and it is not stored."""
    (getattr(agent, "_emit_startup_warning", None) or agent._emit_status)(text)
