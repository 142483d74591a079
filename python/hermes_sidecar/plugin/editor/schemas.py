"""What the model is told about the tools."""

from ..host import Json

_PATH = {"type": "string", "description": "An existing text file (absolute, relative or ~/path)."}
_ENCODING = {
    "type": "string",
    "description": "Only for a file that is neither UTF-8 nor UTF-16: its encoding, such as "
    "windows-1250 or shift_jis. Without it, such a file is read as windows-1252.",
}

_EDIT: Json = {
    "type": "object",
    "properties": {
        "path": _PATH,
        "find": {
            "type": "string",
            "description": "The text to replace, copied from the file. Use whole lines with their "
            "indentation, and enough of them to occur only once.",
        },
        "replace": {
            "type": "string",
            "description": "What takes its place, indented as find is. Repeat the lines of find "
            "that should stay. An empty string deletes.",
        },
        "encoding": _ENCODING,
    },
    "required": ["path", "find", "replace"],
}

SMART_PATCH: Json = {
    "name": "smart_patch",
    "description": "Replace one passage of an existing file. Prefer this to patch, sed or "
    "rewriting the file: it changes exactly one place or nothing. Slips in indentation, line ends, "
    "escaping or pasted line numbers are repaired; words and numbers must match. Success returns a "
    "diff, so there is no need to read the file again. A refusal lists candidates: copy find from "
    "one of them instead of repeating the call. For several edits use smart_patch_batch.",
    "parameters": _EDIT,
}

SMART_PATCH_BATCH: Json = {
    "name": "smart_patch_batch",
    "description": "Make several smart_patch edits, in one file or many, in one call. Either all "
    "are written or none. Each find is looked up in the file as it is before the batch, so edits "
    "cannot build on each other and must not overlap. After a refusal, fix the edits listed in "
    "`failed` and send the whole batch again.",
    "parameters": {
        "type": "object",
        "properties": {
            "edits": {"type": "array", "description": "The edits, in any order.", "items": _EDIT}
        },
        "required": ["edits"],
    },
}

READ_RELEVANT: Json = {
    "name": "read_relevant",
    "description": "Read only the parts of one file around the lines that match a query, with line "
    "numbers. Prefer this to read_file when you know a name or phrase in the part you need. Lines "
    "of the result can be pasted as smart_patch's find. To search many files use search_files.",
    "parameters": {
        "type": "object",
        "properties": {
            "path": _PATH,
            "query": {
                "type": "string",
                "description": "Text to look for, case-sensitive. If no line has it, it is tried "
                "as a regular expression (no lookaround or backreferences; (?i) ignores case).",
            },
            "context_lines": {
                "type": "integer",
                "description": "Lines to show before and after each match.",
                "default": 8,
            },
            "max_matches": {
                "type": "integer",
                "description": "The most matching lines to show.",
                "default": 20,
            },
            "encoding": _ENCODING,
        },
        "required": ["path", "query"],
    },
}
