"""What the model is told about the tools.

Every request carries this, so a rule that a refusal teaches in time is left to that refusal.
"""

from ..host import Json

_TEXT = {"type": "string"}


def _object(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _edit(encoding: Json) -> Json:
    fields = {"path": _TEXT, "find": _TEXT, "replace": _TEXT}
    return _object(list(fields), **fields, encoding=encoding)


SMART_PATCH: Json = {
    "name": "smart_patch",
    "description": "Replace one passage of an existing file; prefer it to patch, sed or "
    "write_file. find: whole lines as in the file, with indentation, occurring once. replace: "
    'indented alike, repeating lines that stay; "" deletes. Returns a diff, so no need to '
    "re-read. If refused, copy find from a candidate.",
    "parameters": _edit(_TEXT | {"description": "If not UTF-8 or UTF-16, e.g. latin1"}),
}

SMART_PATCH_BATCH: Json = {
    "name": "smart_patch_batch",
    "description": "Several smart_patch edits in any files, all or none. Each find is matched in "
    "the original file; no overlaps.",
    "parameters": _object(["edits"], edits={"type": "array", "items": _edit(_TEXT)}),
}

READ_RELEVANT: Json = {
    "name": "read_relevant",
    "description": "Read the lines of one file around matches of query (case-sensitive text, else "
    "regex). Prefer it to read_file if you know a phrase. Lines can be pasted as find.",
    "parameters": _object(
        ["path", "query"],
        path=_TEXT,
        query=_TEXT,
        context_lines={"type": "integer", "default": 8},
        max_matches={"type": "integer", "default": 20},
        encoding=_TEXT,
    ),
}
