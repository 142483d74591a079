"""The tools' handlers: Hermes's rules first, then the binary, then redaction."""

import json
from collections.abc import Callable
from typing import Any

from ...hermes import file_tracking
from ...hermes.file_dry_run import Denied
from ...hermes.lookup import Missing, need
from ...hermes.symbols.features import EDITOR_READ, EDITOR_WRITE
from ..host import Json
from ..log import failing_open, logger
from . import editing, guards
from .call import Call
from .local import Refusal

_EDIT_FIELDS = ("find", "replace", "encoding")


def answer(tool: Callable[[Call], Json], arguments: Any, **context: Any) -> str:
    """Run a tool for Hermes, which expects a JSON string whatever happens."""
    name, only_reads = tool.__name__, tool is read_relevant
    try:
        need(EDITOR_READ if only_reads else EDITOR_WRITE)
        result = tool(Call(name, arguments if isinstance(arguments, dict) else {}, context))
    except (Refusal, Denied) as refusal:
        result = {"success": False, "error": str(refusal)}
    except Missing as missing:
        error = f"{name} is off, because it cannot apply Hermes's file rules: {missing}."
        logger.warning("hermes-sidecar: %s", error)
        result = {
            "success": False,
            "error": f"{error} Use {'read_file' if only_reads else 'patch'}.",
        }
    except Exception as error:
        logger.warning("hermes-sidecar: %s failed", name, exc_info=True)
        result = {"success": False, "error": f"{name} failed: {error}"}
    return json.dumps(result, ensure_ascii=False)


def read_relevant(call: Call) -> Json:
    request = _fields(call.arguments, "query", "context_lines", "max_matches", "encoding")
    if given := _path(call.arguments):
        request["path"] = guards.admit_read(call, given, write=False)
    result = call.files.run("read", request)
    if result["success"]:
        with failing_open("cannot record a read"):
            file_tracking.note_read(request["path"], call.task)
    return guards.redacted(result, request.get("path", ""))


def smart_patch(call: Call) -> Json:
    request, paths = _fields(call.arguments, *_EDIT_FIELDS), {}
    if given := _path(call.arguments):
        request["path"] = paths[given] = guards.admit_read(call, given, write=True)
        guards.admit_edit(call, given, paths[given], [request])
    return guards.redacted(editing.edit(call, "patch", request, paths), request.get("path", ""))


def smart_patch_batch(call: Call) -> Json:
    items = _items(call.arguments.get("edits"))
    edits = [_fields(item, *_EDIT_FIELDS) if isinstance(item, dict) else None for item in items]
    by_path: dict[str, dict[int, Json]] = {}
    for index, (item, edit) in enumerate(zip(items, edits, strict=True)):
        if edit is not None and (given := _path(item)):
            by_path.setdefault(given, {})[index] = edit

    paths: dict[str, str] = {}
    failed: list[Json] = []
    for given, group in by_path.items():
        try:
            paths[given] = guards.admit_read(call, given, write=True)
            # This may ask the user, which is pointless once the batch is lost.
            if not failed:
                guards.admit_edit(call, given, paths[given], group.values())
        except (Refusal, Denied) as refusal:
            failed += ({"index": index, "path": given, "error": str(refusal)} for index in group)
            continue
        for edit in group.values():
            edit["path"] = paths[given]
    if failed:
        error = f"no file was written. Edit {failed[0]['index']}: {failed[0]['error']}"
        counts = {"validated_ok": 0, "total": len(edits)}
        return {"success": False, "error": error, **counts, "failed": failed}
    request = {"edits": edits, **_fields(call.arguments, "encoding")}
    return guards.redacted(editing.edit(call, "batch", request, paths))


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
