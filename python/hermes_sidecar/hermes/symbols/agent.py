"""Rows for the home, the plugin loader, the running agent and the extension hooks."""

from .features import (
    COMPRESSION_HOOK,
    DELEGATION_HOOK,
    HOOKS,
    LEASES,
    REPAIR_HOOK,
    STOP_GATES,
)
from .row import Symbol

_VETOES = (LEASES, COMPRESSION_HOOK)
INVOKE_HOOK = ("invoke_hook beside discover_plugins", "invoke_hook beside VALID_HOOKS")

_START = (
    # Without it, the home is the one that the process was started in.
    Symbol("home", ("get_hermes_home", "get_hermes_home beside get_default_hermes_root"), ()),
    # These four are what a process that examines Hermes imports, or keeps from running.
    Symbol("agent_class", ("AIAgent", "._execute_tool_calls"), ()),
    Symbol(
        "tool_list",
        ("get_tool_definitions", "get_tool_definitions beside handle_function_call"),
        (),
    ),
    Symbol("bootstrap", "apply_windows_utf8_bootstrap", ()),
    Symbol("release_date", "__release_date__", ()),
)

_PLUGINS = (
    Symbol("plugins", ("discover_plugins", "discover_plugins beside VALID_HOOKS"), ()),
    Symbol("hook_names", "VALID_HOOKS", (*HOOKS, STOP_GATES)),
    Symbol("call_handlers", INVOKE_HOOK, HOOKS),
    # It logs what a handler raises, which for this hook may quote a key.
    Symbol("dispatch_handlers", ".invoke_hook beside .discover_and_load", (DELEGATION_HOOK,)),
    # Without one of the next two, Hermes parses every plugin's manifest at each start, as on stock.
    Symbol("parse_manifest", "parse_manifest_file", (), arrived_with="#parse_manifest_file"),
    Symbol("parse_yaml", "fast_safe_load", (), arrived_with="#fast_safe_load"),
    # Without it, a plugin may fail to load while another thread imports, as on stock.
    Symbol("evict_modules", "_evict_modules", (), arrived_with="#_evict_modules"),
    # Without it, a plugin that loads before ours is warned of an unknown hook, which still fires.
    Symbol("load_plugins", ".discover_and_load beside .list_plugins", ()),
)

_TURN = (
    # The agent is out of reach while plugins load, but its constructor always builds one of these.
    Symbol(
        "agent_being_built",
        "SubdirectoryHintTracker.__init__",
        (*_VETOES, REPAIR_HOOK, DELEGATION_HOOK),
        called=True,
    ),
    Symbol(
        "run_turn",
        ("run_conversation", ".run_conversation beside ._execute_tool_calls"),
        (*_VETOES, STOP_GATES),
        called=True,
    ),
    Symbol(
        "repair_tool_name",
        "._repair_tool_call beside ._execute_tool_calls",
        (REPAIR_HOOK,),
        called=True,
    ),
)

_SUBAGENTS = (
    Symbol(
        "resolve_subagent_credentials",
        "_resolve_delegation_credentials",
        (DELEGATION_HOOK,),
        called=True,
    ),
    Symbol("build_subagent", "_build_child_agent", (DELEGATION_HOOK,), called=True),
    # Without it, a subagent may use a key from the pool in place of the one that a hook supplied.
    Symbol("subagent_key_pool", "#_credential_pool", ()),
)

_ASKS_AT_TURN_START = "#should_compress beside AIAgent"

_COMPRESSION = (
    Symbol(
        "compress",
        ("._compress_context", "._compress_context beside ._execute_tool_calls"),
        _VETOES,
        called=True,
    ),
    Symbol(
        "compression_is_due", ".should_compress beside .update_from_response", _VETOES, called=True
    ),
    # Only in an older Hermes, which then compresses at the start of a turn without asking.
    Symbol("compression_in_agent", _ASKS_AT_TURN_START, (), arrived_with=_ASKS_AT_TURN_START),
    Symbol(
        "idle_compression_is_due",
        "_should_idle_compact",
        _VETOES,
        arrived_with="#compression_idle_compact_after_seconds",
        called=True,
    ),
    Symbol(
        "prune_tool_results",
        ".prune_tool_results_only beside .update_from_response",
        _VETOES,
        arrived_with="#proactive_prune_tokens",
    ),
    Symbol(
        "compact_one_exchange",
        "._micro_compact",
        _VETOES,
        arrived_with="#_micro_compact_enabled",
        called=True,
    ),
    # Without it, the message_count of pre_compression lags.
    Symbol("run_tool_calls", "._execute_tool_calls", (), called=True),
)

ROWS: tuple[Symbol, ...] = (*_START, *_PLUGINS, *_TURN, *_SUBAGENTS, *_COMPRESSION)
