"""The variables that command gates get, and those that they set for the terminal."""

import contextlib
import os
import shlex
from collections.abc import Callable
from typing import Any

from . import TAG, if_present
from .session import current_turn

# Hermes may give a profile a HOME of its own, but a hook names its files from the user's.
_KEPT = ("HOME", "HERMES_HOME")
_MAX_SESSIONS = 4096
# Says which version of which file the terminal has run, so that PATH does not grow with each call.
_LAST_RUN = "HERMES_SIDECAR_ENV_FILE"

_files: dict[str, str] = {}


def changes_for_hooks() -> dict[str, str | None]:
    """What Hermes sets, or unsets with None, for its own shell hooks.

    A process that serves several profiles holds the secrets of the one that started it.
    """
    many = if_present("serves_many_profiles")
    build = many and many.value() and if_present("hook_environment")
    if not build:
        return {}
    own, given = dict(os.environ), build.value(scrub_secrets=True)
    names = (own.keys() | given.keys()).difference(_KEPT)
    return {name: given.get(name) for name in names if given.get(name) != own.get(name)}


def run_in_terminal(session: str, file: str) -> None:
    """Have the session's terminal run a script before its next command, and after each change."""
    if site := if_present("terminal_script"):
        site.wrap(_with_file, TAG)
    _files[session] = file
    if len(_files) > _MAX_SESSIONS:
        _files.pop(next(iter(_files)), None)


def _with_file(
    original: Callable[..., str], terminal: Any, command: str, *args: Any, **kwargs: Any
) -> str:
    turn = current_turn()
    file = _files.get(turn.session or "") or _files.get(turn.parent_session or "")
    with contextlib.suppress(OSError):
        if file and (size := os.stat(file).st_size):
            path, version = shlex.quote(file), shlex.quote(f"{os.path.basename(file)}:{size}")
            # A terminal on another machine does not have the file.
            command = (
                f'if [ "${{{_LAST_RUN}-}}" != {version} ] && [ -r {path} ]; then '
                f". {path} </dev/null >/dev/null 2>&1; export {_LAST_RUN}={version}; fi; :\n"
                + command
            )
    return original(terminal, command, *args, **kwargs)
