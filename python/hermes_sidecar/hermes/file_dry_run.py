"""Asking Hermes's own file tools whether they would read or write a file.

Hermes applies its guards to no plugin's tool, and adds new ones with most releases. So no guard is
called by name. Its ``read_file`` and ``patch`` are run, with all their guards and approval
prompts, and stopped at the moment when they would touch the file. Getting that far is the only
"yes": a tool that answers in any other way has refused.
"""

import contextlib
import inspect
import json
import secrets
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from .lookup import Missing, optional, required

# Hermes answers a repeated read from its cache, without asking the backend. Nobody reads this line.
_UNREAD_LINE = 2**31 - 1

# The rows of the backend's methods at which the dry run in this context stops.
_stops: ContextVar[tuple[str, ...]] = ContextVar("hermes_sidecar_dry_run", default=())


class Denied(Exception):
    """Hermes's own tool would refuse. The message is Hermes's, and is meant for the model."""


class _Reached(BaseException):
    """The tool got as far as the file. Hermes's tools turn any mere Exception into a result."""

    path = ""


class _NoBackend:
    """Stands in for a terminal backend, and runs nothing.

    Hermes takes it for a remote one, and so makes no attempt to open the file itself.
    """

    cwd = "/"

    def __init__(self, *, until_write: bool) -> None:
        self._until_write = until_write

    def execute(self, command: str, *_: Any, **options: Any) -> dict[str, Any]:
        # A file's new content travels on stdin. Commands before that only look around.
        if self._until_write and options.get("stdin_data") is None:
            return {"output": "", "returncode": 1}
        raise _Reached


def check_read(path: str, task: str) -> str:
    """Raise :class:`Denied` unless ``read_file`` would read it. Returns the path it would open."""
    stops = ["backend_read"]
    # Stopping here as well spares converting a document, which may mean sending it off for OCR.
    with contextlib.suppress(Missing):
        if optional("backend_read_document"):
            stops.append("backend_read_document")
    read = partial(required("read_file_tool").value, offset=_UNREAD_LINE, limit=1, task_id=task)
    try:
        result = _run(partial(read, path=path), *stops)
    except _Reached as reached:
        return reached.path
    # An older Hermes converts notebooks and the like without its backend.
    if result.get("extracted_document") and not result.get("error"):
        return path
    raise _denial("read_file", result)


def check_edit(path: str, replacement: str, task: str) -> str:
    """Raise :class:`Denied` unless ``patch`` would edit it. Returns the path it would open.

    Where ``patch`` asks the user first, so does this.
    """
    # No file holds this text, so a Hermes that got past the stop would still change nothing.
    edit = {"old_string": secrets.token_hex(32), "new_string": replacement}
    patch = partial(required("patch_tool").value, mode="replace", task_id=task, **edit)
    try:
        result = _run(partial(patch, path=path), "backend_patch")
    except _Reached as reached:
        return reached.path
    raise _denial("patch", result)


def check_content(path: str, old_text: str, new_text: str) -> None:
    """Raise :class:`Denied` unless ``patch`` would save this text, as it will not broken JSON."""
    write = required("backend_write")
    takes_old_text = "pre_content" in inspect.signature(write.value).parameters
    options = {"pre_content": old_text} if takes_old_text else {}
    try:
        result = write.value(write.owner(_NoBackend(until_write=True)), path, new_text, **options)
    except _Reached:
        return
    raise _denial("patch", {"error": result.error})


def _run(tool: Callable[[], str], *stops: str) -> dict[str, Any]:
    for row in stops:
        required(row).wrap(partial(_stop_at, row), "dry run")
    token = _stops.set(stops)
    try:
        return dict(json.loads(tool()))
    finally:
        _stops.reset(token)


def _stop_at(row: str, method: Callable[..., Any], backend: Any, *args: Any, **kwargs: Any) -> Any:
    if row not in _stops.get():
        return method(backend, *args, **kwargs)
    try:
        # The method has guards of its own, so it runs until its first command.
        return method(type(backend)(_NoBackend(until_write=False)), *args, **kwargs)
    except _Reached as reached:
        reached.path = str(args[0] if args else kwargs["path"])
        raise


def _denial(tool: str, result: dict[str, Any]) -> Denied:
    unexplained = f"cannot tell whether Hermes's {tool} allows this file. Use {tool}."
    return Denied(result.get("error") or result.get("note") or unexplained)
