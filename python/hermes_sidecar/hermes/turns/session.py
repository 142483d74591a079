"""What gates need to know of the running turn, and Hermes does not hand to a plugin."""

import contextlib
import os
import sys
from typing import NamedTuple

from ..agent import current_agent
from . import if_present, logger

TERMINAL = "terminal"
SCRIPT = "execute_code"
QUESTION = "clarify"


class Turn(NamedTuple):
    """The running turn. Outside one, every field is empty."""

    session: str | None
    parent_session: str | None
    task: str | None
    platform: str | None
    compressions: int
    is_background_review: bool
    """Whether it is that of the extra agent that tends memory, under its parent's session id."""


def current_turn() -> Turn:
    agent = current_agent()
    return Turn(
        getattr(agent, "session_id", None),
        getattr(agent, "_parent_session_id", None),
        getattr(agent, "_current_task_id", None),
        getattr(agent, "platform", None),
        getattr(getattr(agent, "context_compressor", None), "compression_count", 0),
        getattr(agent, "_memory_write_origin", None) == "background_review",
    )


def tell_user(text: str) -> None:
    """Show a line to the user or, outside a turn, log it."""
    try:
        current_agent()._emit_status(text)
    except Exception:
        logger.warning("hermes-sidecar: %s", text)


def warn_user(text: str) -> None:
    """Like :func:`tell_user`, but a quiet `hermes chat -q` shows it too, on stderr."""
    if getattr(current_agent(), "suppress_status_output", False):
        print(text, file=sys.stderr)
    else:
        tell_user(text)


def launch_folder() -> str:
    """Where the session started. A gateway runs many, and none need be in its own folder."""
    named: list[object] = []
    try:
        if session := if_present("session_folder"):
            named.append(session.value.get())
        profile = if_present("profile_folder")
        named.append(profile.value() if profile else os.environ.get("TERMINAL_CWD"))
    except Exception as error:
        logger.warning("hermes-sidecar: gates cannot tell the session's folder: %r", error)
    for folder in named:
        if isinstance(folder, str) and os.path.isabs(folder := os.path.expanduser(folder)):
            return folder
    with contextlib.suppress(OSError):
        return os.getcwd()
    return ""


def folder_of(tool: str | None, task: str) -> str:
    """Where the tool will act, which follows the terminal's `cd`."""
    try:
        if tool in (TERMINAL, None) and (folder := _terminal_folder(task)):
            return str(folder)
        if resolve := if_present("file_tools_folder"):
            return str(resolve.value(".", task))
    except Exception as error:
        logger.warning("hermes-sidecar: gates cannot tell the call's folder: %r", error)
    return launch_folder()


def user_home() -> str | None:
    """What `~` stands for in the tools: empty for the process's own home, None if not known."""
    try:
        home = if_present("tools_home")
        return str(home.value() or "") if home else None
    except Exception as error:
        logger.warning("hermes-sidecar: gates cannot tell the tools' home: %r", error)
        return None


def _terminal_folder(task: str) -> object:
    folder, session = if_present("terminal_folder"), if_present("terminal_session")
    return folder and session and folder.value(session.value(default="") or task)
