"""Rows for the rules and bookkeeping of Hermes's file tools.

Hermes's guards have no rows of their own. They are reached through ``patch`` and ``read_file``.
"""

from .features import EDITOR_READ, EDITOR_WRITE
from .row import Symbol

# An edit's result quotes the file, so writing needs all that reading does.
_BOTH = (EDITOR_READ, EDITOR_WRITE)
_WRITE = (EDITOR_WRITE,)
# Edit approval came with the release in which the agent's constructor left the agent's module.
_BEFORE_EDIT_APPROVAL = "#CheckpointManager beside AIAgent"


def _of_the_backend(method: str) -> str:
    """A method of the class that runs file operations through a shell."""
    return f".{method} beside ._escape_shell_arg"


def _of_the_registry(function: str) -> str:
    return f"{function} beside FileStateRegistry"


_RULES = (
    Symbol("read_file_tool", "read_file_tool", _BOTH),
    Symbol("patch_tool", "patch_tool", _WRITE),
    Symbol("backend_read", _of_the_backend("read_file"), _BOTH, called=True),
    Symbol(
        "backend_read_document",
        _of_the_backend("read_file_bytes"),
        (),
        arrived_with="#read_file_bytes",
    ),
    Symbol("backend_patch", _of_the_backend("patch_replace"), _WRITE, called=True),
    Symbol("backend_write", _of_the_backend("write_file"), _WRITE),
    Symbol("redact", "redact_sensitive_text", _BOTH),
    # `file_rules.redact` has a stronger proof that a Hermes predates this: the redactor's options.
    Symbol("is_secret_file", "_is_secret_file_arg", _BOTH, arrived_with="#_is_secret_file_arg"),
    Symbol("edit_reviewer", "_EDIT_APPROVAL_REQUESTER", _WRITE, predated_by=_BEFORE_EDIT_APPROVAL),
    Symbol("edit_proposal", "EditProposal", _WRITE, predated_by=_BEFORE_EDIT_APPROVAL),
)

_BACKEND = (
    Symbol("resolve_path", "_resolve_path_for_task", _BOTH),
    Symbol("file_operations", "_get_file_ops", _BOTH),
    Symbol("local_backend", "LocalEnvironment", _BOTH),
    Symbol("backend_run", _of_the_backend("_exec"), _BOTH),
    Symbol("backend_expand", _of_the_backend("_expand_path"), _BOTH),
    Symbol("backend_read_whole", _of_the_backend("read_file_raw"), _BOTH),
    Symbol("backend_directory", "get_session_cwd", _BOTH, predated_by="_get_live_tracking_cwd"),
    Symbol("syntax_check", _of_the_backend("_check_lint_delta"), ()),
    Symbol("diagnostics_baseline", _of_the_backend("_snapshot_lsp_baseline"), ()),
    Symbol("new_diagnostics", _of_the_backend("_maybe_lsp_diagnostics"), ()),
)

_TRACKING = (
    Symbol("lock_path", _of_the_registry("lock_path"), _WRITE),
    Symbol("changed_by_sibling", _of_the_registry("check_stale"), ()),
    Symbol("changed_since_read", "_check_file_staleness", ()),
    Symbol("outside_workspace", "_path_resolution_warning", (), arrived_with="_resolve_base_dir"),
    Symbol("record_read", _of_the_registry("record_read"), ()),
    Symbol("record_write", _of_the_registry("note_write"), ()),
    Symbol("refresh_read_time", "_update_read_timestamp", ()),
    Symbol(
        "was_read_whole", "_has_full_write_baseline", (), arrived_with="#_mark_full_write_baseline"
    ),
    Symbol(
        "outdate_verification", "_mark_verification_stale", (), arrived_with="mark_workspace_edited"
    ),
    Symbol(
        "reset_patch_failures", "_reset_patch_failures", (), arrived_with="#_record_patch_failure"
    ),
    Symbol("file_checkpoints", "#_checkpoint_mgr", ()),
)

# Without these, the journal lacks the edits of Hermes's own tools.
_WATCHED = (
    Symbol("write_file_tool", "write_file_tool", (), called=True),
    Symbol("backend_delete", _of_the_backend("delete_file"), ()),
    Symbol("backend_move", _of_the_backend("move_file"), ()),
)

# Without these, the editor's tools are only in the `file` toolset, and behind tool search.
_TOOLSETS = (
    Symbol("toolsets", ("TOOLSETS", "TOOLSETS beside resolve_toolset"), ()),
    Symbol("core_tools", "_HERMES_CORE_TOOLS", ()),
)

ROWS: tuple[Symbol, ...] = (*_RULES, *_BACKEND, *_TRACKING, *_WATCHED, *_TOOLSETS)
