"""Holding our tools to the rules of Hermes's own. A check that cannot be made stops the tool."""

import os
from collections.abc import Iterable
from typing import Any

from ...hermes import file_dry_run, file_rules
from ..host import Json
from . import hard_links
from .call import Call
from .local import Refusal

# The keys of a result under which text of a file appears.
_QUOTING = frozenset({"diff", "text", "regions", "output", "lsp_diagnostics"})


def admit_read(call: Call, given: str, *, write: bool) -> str:
    """The real path of a file that may be read. An edit needs that too: its result quotes."""
    checked = file_dry_run.check_read(given, call.task)
    try:
        path = call.files.resolve(given, write=write)
    except (OSError, ValueError, RuntimeError) as error:
        raise Refusal(f"cannot resolve {given!r}: {error}") from None
    # Hermes does not follow a link on a remote backend, and we do.
    if path != checked:
        file_dry_run.check_read(path, call.task)
    return path


def admit_edit(call: Call, given: str, path: str, edits: Iterable[Json]) -> None:
    """Raise unless the file may be edited, by the name given and by each real one."""
    replacement = "\n".join(edit["replace"] for edit in edits if isinstance(edit["replace"], str))
    if file_dry_run.check_edit(given, replacement, call.task) != path:
        file_dry_run.check_edit(path, replacement, call.task)
    # `patch` parts a file from its hard links. We keep them, and so write to each.
    if call.backend.is_local:
        nearby = (os.path.dirname(path), call.backend.resolve("."))
        for name in hard_links.other_names(path, nearby):
            file_dry_run.check_read(name, call.task)
            file_dry_run.check_edit(name, replacement, call.task)


def admit_content(file: Json) -> None:
    """Raise unless a file of a preview may be saved."""
    try:
        file_dry_run.check_content(file["path"], file["old_text"], file["new_text"])
    except file_dry_run.Denied as denial:
        # A parser's complaint may quote the file.
        reason = file_rules.redact(str(denial), file["path"])
        raise Refusal(f"{reason} No file was changed.") from None


def redacted(result: Json, path: str = "") -> Json:
    """The result with its secrets hidden. Quoted text is of the nearest ``path`` around it."""
    path = result.get("path") or path
    return {key: _redacted(key, value, path) for key, value in result.items()}


def _redacted(key: str, value: Any, path: str) -> Any:
    if isinstance(value, dict):
        return redacted(value, path)
    if isinstance(value, list):
        return [_redacted(key, item, path) for item in value]
    if key not in _QUOTING or not isinstance(value, str):
        return value
    if key == "diff":
        # Hermes knows `password: x` at the start of a line, but not behind a diff's + or -.
        lines = (line[:1] + file_rules.redact(line[1:], path) for line in value.split("\n"))
        value = "\n".join(lines)
    return file_rules.redact(value, path)
