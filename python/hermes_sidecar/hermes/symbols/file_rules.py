"""Rows for the rules and bookkeeping of Hermes's file tools.

Hermes's guards have no rows of their own. They are reached through ``patch`` and ``read_file``.
"""

from .features import EDITOR_READ, EDITOR_WRITE
from .row import Symbol

# An edit's result quotes the file, so writing needs all that reading does.
_BOTH = (EDITOR_READ, EDITOR_WRITE)
_WRITE = (EDITOR_WRITE,)
_OPERATIONS = "tools.file_operations:ShellFileOperations"
# Edit approval came with the release in which the agent's constructor left run_agent.
_BEFORE_EDIT_APPROVAL = ("run_agent#CheckpointManager",)


def _paths(name: str) -> tuple[str, ...]:
    return (f"tools.file_tools_paths:{name}", f"tools.file_tools:{name}")


def _tracking(name: str) -> tuple[str, ...]:
    return (f"tools.file_tools_read_tracking:{name}", f"tools.file_tools:{name}")


_RULES = (
    Symbol("read_file_tool", ("tools.file_tools:read_file_tool",), _BOTH),
    Symbol("patch_tool", ("tools.file_tools:patch_tool",), _WRITE),
    Symbol(
        "backend_read",
        (f"{_OPERATIONS}.read_file",),
        _BOTH,
        called_from=("tools.file_tools#read_file",),
    ),
    Symbol(
        "backend_read_document",
        (f"{_OPERATIONS}.read_file_bytes",),
        (),
        arrived_with=("tools.file_tools#read_file_bytes",),
    ),
    Symbol(
        "backend_patch",
        (f"{_OPERATIONS}.patch_replace",),
        _WRITE,
        called_from=("tools.file_tools#patch_replace",),
    ),
    Symbol("backend_write", (f"{_OPERATIONS}.write_file",), _WRITE),
    Symbol("redact", ("agent.redact:redact_sensitive_text",), _BOTH),
    # `file_rules.redact` has a stronger proof that a Hermes predates this: the redactor's options.
    Symbol(
        "is_secret_file",
        ("agent.redact:_is_secret_file_arg",),
        _BOTH,
        arrived_with=("tools.file_tools#_is_secret_file_arg",),
    ),
    Symbol(
        "edit_reviewer",
        ("acp_adapter.edit_approval:_EDIT_APPROVAL_REQUESTER",),
        _WRITE,
        predated_by=_BEFORE_EDIT_APPROVAL,
    ),
    Symbol(
        "edit_proposal",
        ("acp_adapter.edit_approval:EditProposal",),
        _WRITE,
        predated_by=_BEFORE_EDIT_APPROVAL,
    ),
)

_BACKEND = (
    Symbol("resolve_path", _paths("_resolve_path_for_task"), _BOTH),
    Symbol("file_operations", ("tools.file_tools:_get_file_ops",), _BOTH),
    Symbol("local_backend", ("tools.environments.local:LocalEnvironment",), _BOTH),
    Symbol("backend_run", (f"{_OPERATIONS}._exec",), _BOTH),
    Symbol("backend_expand", (f"{_OPERATIONS}._expand_path",), _BOTH),
    Symbol("backend_read_whole", (f"{_OPERATIONS}.read_file_raw",), _BOTH),
    Symbol(
        "backend_directory",
        ("tools.terminal_tool:get_session_cwd",),
        _BOTH,
        predated_by=("tools.file_tools:_get_live_tracking_cwd",),
    ),
    Symbol("syntax_check", (f"{_OPERATIONS}._check_lint_delta",), ()),
    Symbol("diagnostics_baseline", (f"{_OPERATIONS}._snapshot_lsp_baseline",), ()),
    Symbol("new_diagnostics", (f"{_OPERATIONS}._maybe_lsp_diagnostics",), ()),
)

_TRACKING = (
    Symbol("lock_path", ("tools.file_state:lock_path",), _WRITE),
    Symbol("changed_by_sibling", ("tools.file_state:check_stale",), ()),
    Symbol("changed_since_read", _tracking("_check_file_staleness"), ()),
    Symbol(
        "outside_workspace",
        _paths("_path_resolution_warning"),
        (),
        arrived_with=_paths("_resolve_base_dir"),
    ),
    Symbol("record_read", ("tools.file_state:record_read",), ()),
    Symbol("record_write", ("tools.file_state:note_write",), ()),
    Symbol("refresh_read_time", _tracking("_update_read_timestamp"), ()),
    Symbol(
        "was_read_whole",
        ("tools.file_tools_read_tracking:_has_full_write_baseline",),
        (),
        arrived_with=("tools.file_tools#_mark_full_write_baseline",),
    ),
    Symbol(
        "outdate_verification",
        _tracking("_mark_verification_stale"),
        (),
        arrived_with=("agent.verification_evidence:mark_workspace_edited",),
    ),
    Symbol(
        "reset_patch_failures",
        _tracking("_reset_patch_failures"),
        (),
        arrived_with=("tools.file_tools#_record_patch_failure",),
    ),
    Symbol(
        "file_checkpoints", ("agent.agent_init#_checkpoint_mgr", "run_agent#_checkpoint_mgr"), ()
    ),
)

# Without these, the editor's tools are only in the `file` toolset, and behind tool search.
_TOOLSETS = (
    Symbol("toolsets", ("toolsets:TOOLSETS",), ()),
    Symbol("core_tools", ("toolsets:_HERMES_CORE_TOOLS",), ()),
)

ROWS: tuple[Symbol, ...] = (*_RULES, *_BACKEND, *_TRACKING, *_TOOLSETS)
