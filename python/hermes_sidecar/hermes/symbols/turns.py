"""Rows for the moments of a turn at which gates run."""

from .agent import INVOKE_HOOK
from .features import STOP_GATES
from .row import Symbol

_HAS_STOP = "max_verify_nudges"
_HAS_ASK = "resolve_pre_tool_block"
_HAS_MODIFY = "_dispatch_pre_tool_call_hooks"

_DISPATCH = (
    # Without it, gates run as any plugin's handler does: in their turn, and for at most 30 s.
    Symbol("dispatch_hook", INVOKE_HOOK, ()),
    # Without one of the next three, an answer that needs it becomes a block.
    Symbol(
        "add_middleware",
        ".register_middleware beside .inject_message",
        (),
        arrived_with="run_tool_execution_middleware",
    ),
    Symbol("approve_directive", _HAS_ASK, (), arrived_with=_HAS_MODIFY),
    Symbol(
        "modify_directive", f"#modified_args beside {_HAS_MODIFY}", (), arrived_with=_HAS_MODIFY
    ),
    # Without it, gates run twice for someone who has both the plugin and the shell hooks.
    Symbol("shell_hook_payload", "_serialize_payload beside ShellHookSpec", ()),
)

# Without these, paths resolve against the folder that Hermes started in.
_FOLDERS = (
    Symbol("session_folder", "_SESSION_CWD", (), arrived_with="#set_session_cwd"),
    Symbol("profile_folder", "scope_terminal_cwd", (), arrived_with="set_terminal_scope"),
    Symbol("file_tools_folder", "_resolve_path_for_task", ()),
    Symbol("terminal_folder", "get_session_cwd", (), arrived_with="record_session_cwd"),
    Symbol("terminal_session", "get_current_session_key", ()),
)

_TOOLS = (
    # Without it, `~` is the process's own home unless `terminal.home_mode` is `profile`.
    Symbol("tools_home", "get_subprocess_home", ()),
    # Without it, doctor cannot name the tools that the tool map lacks.
    Symbol("tool_registry", "registry beside ToolRegistry", ()),
)

_STOP = (
    Symbol(
        "ask_before_stopping",
        "get_pre_verify_continue_message",
        (STOP_GATES,),
        arrived_with=_HAS_STOP,
        called=True,
    ),
    Symbol(
        "files_changed_in_turn", "#_turn_file_mutation_paths", (STOP_GATES,), arrived_with=_HAS_STOP
    ),
)

# Without these, Hermes puts its questions as on stock: PermissionRequest gates do not hear of
# them, and a command that both a gate and Hermes flag is asked about twice.
_QUESTIONS = (
    Symbol("ask_for_a_plugin", "request_tool_approval", (), arrived_with=_HAS_ASK),
    Symbol("ask_at_terminal", "prompt_dangerous_approval", ()),
    Symbol("ask_in_gateway", "_await_gateway_decision", (), arrived_with=_HAS_ASK),
    Symbol("flag_command", "detect_dangerous_command", ()),
)

# Without the first of these, a denied prompt reaches the model, which is told not to act on it and
# gets no tool. Without another, it is not withheld from that one place.
_PROMPTS = (
    Symbol("take_prompt", ".run_conversation beside ._execute_tool_calls", ()),
    Symbol("steer_turn", ".steer beside ._execute_tool_calls", ()),
    Symbol(
        "redirect_turn",
        ".redirect beside ._execute_tool_calls",
        (),
        arrived_with="#_supports_active_turn_redirect",
    ),
    Symbol("title_session", "maybe_auto_title", ()),
    Symbol(
        "staged_prompt", "#_pending_cli_user_message", (), arrived_with="#_session_persist_lock"
    ),
    Symbol("store_prompt_early", "_write_submit_user_row", (), arrived_with="#_submit_user_row"),
    Symbol("desktop_server", "_session_info beside _get_db", (), arrived_with="#_submit_user_row"),
)

_ENVIRONMENTS = (
    # Without these two, command gates get the environment of Hermes's process.
    Symbol("serves_many_profiles", "is_multiplex_active", (), arrived_with="#multiplex_profiles"),
    Symbol("hook_environment", "build_subprocess_env", (), arrived_with="#scrub_secrets"),
    # Without it, what a SessionStart gate puts in CLAUDE_ENV_FILE does not reach the terminal.
    Symbol("terminal_script", "BaseEnvironment._wrap_command", ()),
)

# What is read of the running agent. Without one of these, a turn counts as an ordinary one of the
# main agent's, and a notice goes to the log.
_AGENT = (
    Symbol("parent_session", "#_parent_session_id", ()),
    Symbol("current_task", "#_current_task_id", ()),
    Symbol("background_review", "#_memory_write_origin", ()),
    Symbol("show_status", ("._emit_status", "._emit_status beside ._execute_tool_calls"), ()),
    Symbol("failed_edits_in_turn", "#_turn_failed_file_mutations", ()),
)

ROWS: tuple[Symbol, ...] = (
    *_DISPATCH,
    *_FOLDERS,
    *_TOOLS,
    *_STOP,
    *_QUESTIONS,
    *_PROMPTS,
    *_ENVIRONMENTS,
    *_AGENT,
)
