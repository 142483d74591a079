"""What is added to Hermes's own ``patch`` and ``write_file``: the journal, and a hint on a miss."""

from collections.abc import Callable
from typing import Any

from ...hermes import file_watch
from .. import host
from ..log import failing_open
from . import journal

_HINT = (
    "Try smart_patch (path, find, replace): it repairs slips in indentation and escaping, "
    "and otherwise shows where the file differs."
)


def attach() -> None:
    file_watch.watch(_call, journal.touching)


def _call(caller: file_watch.Caller, tool: Callable[[], Any]) -> Any:
    is_active = False
    with failing_open(f"cannot journal an edit by {caller.tool}"):
        is_active = host.active()
    if not is_active:
        return tool()
    with journal.recording(caller):
        result = tool()
    if caller.tool == "patch":
        with failing_open("cannot point to smart_patch"):
            result = file_watch.with_hint(result, _HINT)
    return result
