"""The rules that a dry run of Hermes's file tools does not reach: redaction and edit review.

Each raises ``Missing`` if it cannot be found and this Hermes may have it.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .lookup import optional, required

# A redactor with no other options than these cannot treat one file more strictly than another.
_FILE_BLIND_OPTIONS = {"text", "force", "code_file", "file_read", "redact_url_credentials"}
_SAMPLE_KEY = "-----BEGIN PRIVATE KEY-----\nx\n-----END PRIVATE KEY-----"

Reviewer = Callable[[str, Mapping[str, Any], str, str, str], bool]
"""Takes the tool, its arguments, a path and that file's text before and after."""


def redact(text: str, path: str = "", *, force: bool = False) -> str:
    """Text of the file at ``path``, with the secrets hidden that ``read_file`` hides there.

    With ``force``, they are hidden even if the user has turned redaction off.
    """
    redactor = required("redact").value
    known = inspect.signature(redactor).parameters.keys()
    if known <= _FILE_BLIND_OPTIONS:
        options = {"file_read" if "file_read" in known else "code_file": True}
    else:
        options = {"file_read": True, "secret_file": required("is_secret_file").value(path)}
    return str(redactor(text, **options, **({"force": True} if force else {})))


def has_secret(text: str, path: str) -> bool:
    return redact(text, path, force=True) != text


def hides_keys() -> bool:
    """Whether redaction is on."""
    return redact(_SAMPLE_KEY) != _SAMPLE_KEY


def reviewer() -> Reviewer | None:
    """The function through which an editor (ACP) approves edits, if one is attached."""
    attached = optional("edit_reviewer")
    ask = attached.value.get() if attached else None
    if ask is None:
        return None
    proposal = required("edit_proposal").value

    def review(tool: str, arguments: Mapping[str, Any], path: str, old: str, new: str) -> bool:
        edit = {"path": path, "old_text": old, "new_text": new}
        return bool(ask(proposal(tool_name=tool, arguments=dict(arguments), **edit)))

    return review
