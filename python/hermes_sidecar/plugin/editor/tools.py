"""The tools' handlers: Hermes's rules first, then the binary, then redaction."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from ..host import Json
from ..log import logger
from . import guards
from .guards import Refusal
from .local import Local
from .remote import Remote, is_remote

# The keys of a result under which text of the file appears.
_QUOTING = frozenset({"diff", "text", "regions"})


class Call(NamedTuple):
    arguments: Json
    task: str
    session: str | None
    files: Local


def answer(tool: Callable[[Call], Json], arguments: Any, **context: Any) -> str:
    """Run a tool for Hermes, which expects a JSON string whatever happens."""
    task = context.get("task_id") or "default"
    try:
        files = Remote(task) if is_remote(task) else Local(task)
        arguments = arguments if isinstance(arguments, dict) else {}
        result = _redacted(tool(Call(arguments, task, context.get("session_id"), files)))
    except Refusal as refusal:
        result = {"success": False, "error": str(refusal)}
    except Exception as error:
        logger.warning("hermes-sidecar: %s failed", tool.__name__, exc_info=True)
        result = {"success": False, "error": f"{tool.__name__} failed: {error}"}
    return json.dumps(result, ensure_ascii=False)


def read_relevant(call: Call) -> Json:
    request = _fields(call.arguments, "query", "context_lines", "max_matches")
    if given := _path(call.arguments):
        request["path"] = _admit(call, given, write=False)
    result = call.files.run("read", request)
    if result["success"]:
        guards.note_read(request["path"], call.task)
    return result


def smart_patch(call: Call) -> Json:
    request, paths = _fields(call.arguments, "find", "replace"), {}
    if given := _path(call.arguments):
        request["path"] = paths[given] = _admit(call, given, write=True)
    return _edit(call, "smart_patch", "patch", request, paths)


def smart_patch_batch(call: Call) -> Json:
    edits: list[Json | None] = []
    paths: dict[str, str] = {}
    failed = []
    for index, item in enumerate(_items(call.arguments.get("edits"))):
        edit = _fields(item, "find", "replace") if isinstance(item, dict) else None
        edits.append(edit)
        if edit is not None and (given := _path(item)):
            try:
                edit["path"] = paths[given] = paths.get(given) or _admit(call, given, write=True)
            except Refusal as refusal:
                failed.append({"index": index, "path": given, "error": str(refusal)})
    if failed:
        error = f"no file was written. Edit {failed[0]['index']}: {failed[0]['error']}"
        counts = {"validated_ok": 0, "total": len(edits)}
        return {"success": False, "error": error, **counts, "failed": failed}
    return _edit(call, "smart_patch_batch", "batch", {"edits": edits}, paths)


def _edit(call: Call, tool: str, action: str, request: Json, paths: dict[str, str]) -> Json:
    approved = None
    if guards.reviewer():
        approved = call.files.run(action, request, ["--preview"])
        if not approved["success"]:
            return approved
        guards.seek_approval(tool, call.arguments, approved["files"])
    with guards.locked(paths.values()):
        if approved:
            now = call.files.run(action, request, ["--preview"])
            if now.get("files") != approved["files"]:
                raise Refusal("a file changed while the edit awaited approval; none was modified.")
        warnings = guards.warnings(paths, call.task)
        guards.checkpoint(tool, paths.values())
        result = call.files.run(action, request)
        if result["success"]:
            result["files_modified"] = [file["path"] for file in result.get("files", [result])]
            guards.note_writes(paths, call.task, call.session)
    if warnings:
        result["_warning"] = " | ".join(warnings)
    return result


def _admit(call: Call, given: str, *, write: bool) -> str:
    """The absolute path of a file that Hermes's rules allow."""
    try:
        path = call.files.resolve(given, write=write)
    except (OSError, ValueError, RuntimeError) as error:
        raise Refusal(f"cannot resolve {given!r}: {error}") from None
    if write:
        guards.check_write(given, path, call.task)
    else:
        guards.check_read(given, path)
    return path


def _fields(arguments: Json, *names: str) -> Json:
    """Requests are built afresh, so no path reaches the binary without having been admitted."""
    return {name: arguments.get(name) for name in names}


def _path(arguments: Json) -> str | None:
    path = arguments.get("path")
    return path if isinstance(path, str) and path.strip() else None


def _items(edits: Any) -> list[Any]:
    """The list of edits. Models send it, or its items, as JSON strings too."""
    edits = _decoded(edits)
    return [
        _decoded(item) for item in (edits if isinstance(edits, list) else [edits] * bool(edits))
    ]


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) and value.strip() else value
    except ValueError as error:
        raise Refusal(f"edits holds a string that is not valid JSON: {error}.") from None


def _redacted(value: Any, quoting: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, key in _QUOTING) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, quoting) for item in value]
    return guards.redact(value) if quoting and isinstance(value, str) else value
