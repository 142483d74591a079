"""The rules and bookkeeping of Hermes's own file tools, which it applies to no plugin's tool.

Most of these functions are private, and older versions lack some. A rule that a Hermes does not
have is skipped, as it is for that Hermes's own tools. A rule that raises stops the tool.
"""

import contextlib
import importlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import host
from ..log import failing_open

FILE_TOOLS, _SAFETY, _STATE = "tools.file_tools", "agent.file_safety", "tools.file_state"
_SAMPLE_KEY = "-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----"


class Refusal(Exception):
    """The tool does nothing, for a reason that the model is told."""


def ask(module: str, function: str, *args: Any, **kwargs: Any) -> Any:
    """What a function of Hermes's returns, or None if this version lacks it."""
    found = getattr(importlib.import_module(module), function, None)
    return found(*args, **kwargs) if found else None


def check_read(given: str, path: str) -> None:
    if any(ask(FILE_TOOLS, "_is_blocked_device", name) for name in (given, path)):
        raise Refusal(f"{given} is a device file that would block or never end.")
    if reason := ask(_SAFETY, "get_read_block_error", path):
        raise Refusal(reason)


def check_write(given: str, path: str, task: str) -> None:
    for name in (given, path):
        if reason := ask(FILE_TOOLS, "_check_sensitive_path", name, task):
            raise Refusal(reason)
    if reason := ask(_SAFETY, "get_write_denied_error", path):
        raise Refusal(reason)
    if ask(_SAFETY, "is_write_denied", path):
        raise Refusal(f"Write denied: '{path}' is a protected system or credential file.")
    if reason := ask(FILE_TOOLS, "_check_cross_profile_path", path, task):
        raise Refusal(f"{reason} (Only patch and write_file take cross_profile.)")
    # A diff or a candidate quotes the file.
    check_read(given, path)


def redact(text: str) -> str:
    function = importlib.import_module("agent.redact").redact_sensitive_text
    mode = "file_read" if "file_read" in inspect.signature(function).parameters else "code_file"
    return str(function(text, **{mode: True}))


def hides_keys() -> bool:
    """Whether redaction is on."""
    return redact(_SAMPLE_KEY) != _SAMPLE_KEY


def reviewer() -> Any:
    """The function through which an editor (ACP) approves edits, if one is attached."""
    module = sys.modules.get("acp_adapter.edit_approval")
    return module.get_edit_approval_requester() if module else None


def seek_approval(tool: str, arguments: Mapping[str, Any], files: Iterable[Any]) -> None:
    """Show the editor each file before and after. One "no" refuses them all."""
    propose = importlib.import_module("acp_adapter.edit_approval").EditProposal
    for file in files:
        proposal = propose(tool, file["path"], file["old_text"], file["new_text"], dict(arguments))
        if not reviewer()(proposal):
            raise Refusal("Edit approval denied by ACP client; no file was modified.")


@contextlib.contextmanager
def locked(paths: Iterable[str]) -> Iterator[None]:
    """Keep this process's other agents off the files."""
    with contextlib.ExitStack() as locks:
        for path in sorted(set(paths)):
            locks.enter_context(ask(_STATE, "lock_path", path) or contextlib.nullcontext())
        yield


def warnings(paths: Mapping[str, str], task: str) -> list[str]:
    """What the model should know before it trusts its picture of the files."""
    found = []
    for given, path in paths.items():
        stale = ask(_STATE, "check_stale", task, path)
        # Having read only a part matters to a tool that overwrites the whole.
        if stale and "(partial view)" in stale:
            stale = None
        found.append(
            stale
            or ask(FILE_TOOLS, "_check_file_staleness", path, task)
            or ask(FILE_TOOLS, "_path_resolution_warning", given, Path(path), task)
        )
    return list(dict.fromkeys(filter(None, found)))


def checkpoint(tool: str, paths: Iterable[str]) -> None:
    with failing_open("cannot take a checkpoint"):
        manager = getattr(host.current_agent(), "_checkpoint_mgr", None)
        if manager is not None and manager.enabled:
            for folder in {manager.get_working_dir_for_path(path) for path in paths}:
                manager.ensure_checkpoint(folder, f"before {tool}")


def note_read(path: str, task: str) -> None:
    with failing_open("cannot record a read"):
        ask(_STATE, "record_read", task, path, partial=True)
        ask(FILE_TOOLS, "_update_read_timestamp", path, task)


def note_writes(paths: Mapping[str, str], task: str, session: str | None) -> None:
    """Keep Hermes from taking the edit for an outside change or trusting older test results."""
    written = sorted(set(paths.values()))
    with failing_open("cannot record a write"):
        for path in written:
            ask(FILE_TOOLS, "_update_read_timestamp", path, task)
            ask(_STATE, "note_write", task, path)
        ask(FILE_TOOLS, "_mark_verification_stale", task, written, session_id=session)
        ask(FILE_TOOLS, "_reset_patch_failures", task, written)
        agent = host.current_agent()
        getattr(agent, "_turn_file_mutation_paths", set[str]()).update(written)
        # Or the turn would end by reporting an earlier, failed `patch` as the last word.
        for path in (*paths, *written):
            (getattr(agent, "_turn_failed_file_mutations", None) or {}).pop(path, None)
