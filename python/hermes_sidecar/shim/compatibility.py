"""Whether the installed Hermes is one whose use of state.db the proxy can carry."""

import functools
import importlib.util
import os
import re

_NEWEST_TESTED = (0, 22)
_LANDMARKS = ("class SessionDB", "def _execute_write(", "BEGIN IMMEDIATE")


@functools.cache
def unsupported_hermes() -> str | None:
    """Why this Hermes must open state.db itself; None if it need not. Imports nothing."""
    state = _source_of("hermes_state")
    if state is None:
        return None
    version = re.search(
        r"""^__version__ = ["']((\d+)\.(\d+)[^"']*)""", _read(_source_of("hermes_cli")), re.M
    )
    if version and (int(version[2]), int(version[3])) <= _NEWEST_TESTED:
        return None
    source = _read(state)
    if not all(landmark in source for landmark in _LANDMARKS):
        name = f"Hermes {version[1]}" if version else "this Hermes"
        return (
            f"{name} is newer than those tested, and its state code differs; upgrade hermes-sidecar"
        )
    return None


def _source_of(module: str) -> str | None:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    return spec.origin if spec and spec.has_location else None


def _read(path: str | None) -> str:
    try:
        with open(path or os.devnull, encoding="utf-8", errors="replace") as source:
            return source.read()
    except OSError:
        return ""
