"""Hermes's records of who read and wrote which file, kept as its own file tools keep them."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from .agent import current_agent
from .lookup import optional, required


def _call(row: str, *args: Any, **kwargs: Any) -> Any:
    """What the row's function returns, or None if this Hermes is from before it."""
    site = optional(row)
    return site.value(*args, **kwargs) if site else None


@contextlib.contextmanager
def locked(paths: Iterable[str]) -> Iterator[None]:
    """Keep this process's other agents off the files."""
    with contextlib.ExitStack() as locks:
        for path in sorted(set(paths)):
            locks.enter_context(required("lock_path").value(path))
        yield


def warning(given: str, path: str, task: str) -> str | None:
    """What the model should know before it trusts its picture of a file."""
    stale = _call("changed_by_sibling", task, path)
    # Having read only a part matters only to a tool that overwrites the whole.
    if stale and "(partial view)" in stale:
        stale = None
    found = (
        stale
        or _call("changed_since_read", path, task)
        or _call("outside_workspace", given, Path(path), task)
    )
    return str(found) if found else None


def note_read(path: str, task: str) -> None:
    # Recording a partial read would make `write_file` forget an earlier, whole one.
    _call("record_read", task, path, partial=not _call("was_read_whole", path, task))
    _call("refresh_read_time", path, task)


def note_writes(paths: list[str], task: str, session: str | None) -> None:
    """Keep Hermes from taking the edit for an outside change or trusting older test results."""
    for path in paths:
        _call("refresh_read_time", path, task)
        _call("record_write", task, path)
    _call("outdate_verification", task, paths, session_id=session)
    _call("reset_patch_failures", task, paths)


def note_in_turn(paths: Collection[str], other_names: Iterable[str]) -> None:
    """Count the files among those that the running turn has changed."""
    agent = current_agent()
    getattr(agent, "_turn_file_mutation_paths", set[str]()).update(paths)
    # Or the turn would end by reporting an earlier, failed `patch` as the last word.
    failures = getattr(agent, "_turn_failed_file_mutations", None) or {}
    for name in (*paths, *other_names):
        failures.pop(name, None)


def checkpoint(paths: Iterable[str], reason: str) -> None:
    """Save the files' folders for ``/rollback``, if the user has turned checkpoints on."""
    if manager := _checkpoints():
        for folder in {manager.get_working_dir_for_path(path) for path in paths}:
            manager.ensure_checkpoint(folder, reason)


def note_for_rollback(paths: Iterable[str]) -> None:
    """Mark the content as the agent's. A newer ``/rollback`` spares what the user changed."""
    if record := getattr(_checkpoints(), "record_agent_write", None):
        for path in paths:
            record(path)


def _checkpoints() -> Any:
    agent = current_agent()
    manager = getattr(agent, required("file_checkpoints").name) if agent else None
    return manager if manager and manager.enabled else None
