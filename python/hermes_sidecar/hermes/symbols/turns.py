"""Rows for the moments of a turn at which gates run."""

from .features import GATES, STOP_GATES
from .row import Symbol

_PLUGINS = "hermes_cli.plugins"
_HAS_STOP = ("agent.verify_hooks",)
_HAS_ASK = (f"{_PLUGINS}:resolve_pre_tool_block",)
_HAS_MODIFY = (f"{_PLUGINS}:_dispatch_pre_tool_call_hooks",)
# Where approvals are split over several modules, `tools.approval` calls copies of their functions.
_APPROVALS_ARE_SPLIT = ("tools.approval_context",)

_DISPATCH = (
    Symbol("dispatch_hook", (f"{_PLUGINS}:invoke_hook",), (GATES,)),
    # Without one of the next three, an answer that needs it becomes a block.
    Symbol(
        "add_middleware",
        (f"{_PLUGINS}:PluginContext.register_middleware",),
        (),
        arrived_with=("hermes_cli.middleware",),
    ),
    Symbol("approve_directive", _HAS_ASK, (), arrived_with=_HAS_MODIFY),
    Symbol("modify_directive", (f"{_PLUGINS}#modified_args",), (), arrived_with=_HAS_MODIFY),
    # Without it, gates run twice for someone who has both the plugin and the shell hooks.
    Symbol("shell_hook_payload", ("agent.shell_hooks:_serialize_payload",), ()),
)

# Without these, paths resolve against the folder that Hermes started in.
_FOLDERS = (
    Symbol(
        "file_tools_folder",
        (
            "tools.file_tools_paths:_resolve_path_for_task",
            "tools.file_tools:_resolve_path_for_task",
        ),
        (),
    ),
    Symbol(
        "terminal_folder",
        ("tools.terminal_tool:get_session_cwd",),
        (),
        arrived_with=("tools.terminal_tool:record_session_cwd",),
    ),
    Symbol(
        "terminal_session",
        (
            "tools.approval_context:get_current_session_key",
            "tools.approval:get_current_session_key",
        ),
        (),
    ),
)

_STOP = (
    Symbol(
        "ask_before_stopping",
        (f"{_PLUGINS}:get_pre_verify_continue_message",),
        (STOP_GATES,),
        arrived_with=_HAS_STOP,
        called_from=(
            "agent.turn_stop_gates#get_pre_verify_continue_message",
            "agent.conversation_loop#get_pre_verify_continue_message",
        ),
    ),
    Symbol(
        "files_changed_in_turn",
        ("agent.turn_context#_turn_file_mutation_paths",),
        (STOP_GATES,),
        arrived_with=_HAS_STOP,
    ),
)

# Without these, Hermes puts its questions as on stock: PermissionRequest gates do not hear of
# them, and a command that both a gate and Hermes flag is asked about twice.
_QUESTIONS = (
    Symbol(
        "ask_for_a_plugin", ("tools.approval:request_tool_approval",), (), arrived_with=_HAS_ASK
    ),
    Symbol("ask_at_terminal", ("tools.approval:prompt_dangerous_approval",), ()),
    Symbol(
        "ask_in_gateway",
        ("tools.approval:_await_gateway_decision",),
        (),
        arrived_with=_HAS_ASK,
    ),
    Symbol(
        "others_ask_at_terminal",
        ("tools.approval_prompt:prompt_dangerous_approval",),
        (),
        arrived_with=_APPROVALS_ARE_SPLIT,
    ),
    Symbol(
        "others_ask_in_gateway",
        ("tools.approval_gateway_wait:_await_gateway_decision",),
        (),
        arrived_with=_APPROVALS_ARE_SPLIT,
    ),
    Symbol("flag_command", ("tools.approval:detect_dangerous_command",), ()),
)

_TURN_START = ("agent.turn_context", "agent.conversation_loop", "run_agent")

# What is read of the running agent. Without one of these, a turn counts as an ordinary one of the
# main agent's, and a notice goes to the log.
_AGENT = (
    Symbol(
        "parent_session",
        ("agent.agent_init#_parent_session_id", "run_agent#_parent_session_id"),
        (),
    ),
    Symbol("current_task", tuple(f"{module}#_current_task_id" for module in _TURN_START), ()),
    Symbol(
        "background_review",
        ("agent.background_review#_memory_write_origin", "run_agent#_memory_write_origin"),
        (),
    ),
    Symbol("show_status", ("run_agent:AIAgent._emit_status",), ()),
    Symbol(
        "failed_edits_in_turn",
        tuple(f"{module}#_turn_failed_file_mutations" for module in _TURN_START),
        (),
    ),
)

ROWS: tuple[Symbol, ...] = (*_DISPATCH, *_FOLDERS, *_STOP, *_QUESTIONS, *_AGENT)
