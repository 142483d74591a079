"""Seeing the calls of Hermes's own ``patch`` and ``write_file``, and the files that they touch."""

import json
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from .agent import current_agent, when_ready, with_first_agent
from .lookup import is_imported, module_of, required

_TOOLS = {"patch_tool": "patch", "write_file_tool": "write_file"}
# The parameters that name files, for each of the backend's methods that changes one.
_WRITERS = {"backend_write": ("path",), "backend_delete": ("path",), "backend_move": ("src", "dst")}
_NO_PLACE = re.compile(r"Could not find (a )?match|Found \d+ .*matches|Escape-drift|hunk")


class Caller(NamedTuple):
    tool: str
    task: str
    session: str | None


class Touch(NamedTuple):
    """Files that the backend is about to change."""

    paths: list[str]
    is_local: bool
    follows_links: bool


AroundCall = Callable[[Caller, Callable[[], Any]], Any]
AroundTouch = Callable[[Callable[[], Touch]], AbstractContextManager[None]]


def watch(around_call: AroundCall, around_touch: AroundTouch) -> None:
    """Have each call made by ``around_call``, and each write inside ``around_touch``.

    The latter gets a function that describes the write, and that may raise.
    """

    def attach() -> None:
        for row, tool in _TOOLS.items():
            required(row).wrap(partial(_call, around_call, tool), "journal")
        for row in _WRITERS:
            required(row).wrap(partial(_write, around_touch, row), "journal")

    (when_ready if is_imported(module_of("patch_tool")) else with_first_agent)(attach)


def _call(
    around: AroundCall, tool: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    session = kwargs.get("session_id") or getattr(current_agent(), "session_id", None)
    caller = Caller(tool, kwargs.get("task_id") or "default", session)
    return around(caller, partial(original, *args, **kwargs))


def _write(
    around: AroundTouch, row: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    with around(partial(_touch, row, args, kwargs)):
        return original(*args, **kwargs)


def _touch(row: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Touch:
    backend, *rest = args
    given = kwargs | dict(zip(_WRITERS[row], rest, strict=False))
    paths = [str(given[name]) for name in _WRITERS[row]]
    is_local = isinstance(backend.env, required("local_backend").value)
    if is_local:
        # An older Hermes passes a path on as the model typed it.
        paths = [os.path.join(backend.env.cwd, os.path.expanduser(path)) for path in paths]
    return Touch(paths, is_local, follows_links=row == "backend_write")


def with_hint(result: str, hint: str) -> str:
    """A result of ``patch``, with a hint added if it found no single place for the edit."""
    fields = json.loads(result)
    if not _NO_PLACE.search(str(fields.get("error"))):
        return result
    fields["_hint"] = f"{fields.get('_hint', '')} {hint}".lstrip()
    return json.dumps(fields, ensure_ascii=False)
