"""Rows for the home, the plugin loader, the running agent and the extension hooks."""

from .features import (
    CHECKPOINT_HOOK,
    COMPRESSION_HOOK,
    DELEGATION_HOOK,
    HOOKS,
    LEASES,
    OF_THE_PLUGIN,
    REPAIR_HOOK,
    STOP_GATES,
)
from .row import Symbol

_VETOES = (LEASES, COMPRESSION_HOOK)
# Where the loop over a turn's requests lives when it is not split into phases.
_WHOLE_LOOP = ("agent.conversation_loop", "run_agent")


def _in_the_loop(name: str, phase: str) -> tuple[str, ...]:
    return tuple(f"{module}#{name}" for module in (phase, *_WHOLE_LOOP))


ROWS: tuple[Symbol, ...] = (
    Symbol("home", ("hermes_constants:get_hermes_home",), OF_THE_PLUGIN),
    Symbol("hook_names", ("hermes_cli.plugins:VALID_HOOKS",), (*HOOKS, STOP_GATES)),
    Symbol("call_handlers", ("hermes_cli.plugins:invoke_hook",), HOOKS),
    # Without it, a plugin that loads before ours is warned of an unknown hook, which still fires.
    Symbol("load_plugins", ("hermes_cli.plugins:PluginManager.discover_and_load",), ()),
    # AIAgent is out of reach while plugins load, but its constructor always builds one of these.
    Symbol(
        "agent_being_built",
        ("agent.subdirectory_hints:SubdirectoryHintTracker.__init__",),
        (*_VETOES, REPAIR_HOOK, DELEGATION_HOOK),
        called_from=(
            "agent.agent_init#SubdirectoryHintTracker",
            "run_agent#SubdirectoryHintTracker",
        ),
    ),
    Symbol(
        "run_turn",
        ("agent.conversation_loop:run_conversation", "run_agent:AIAgent.run_conversation"),
        (*_VETOES, STOP_GATES),
        called_from=("agent.turn_facade#run_conversation", "run_agent#run_conversation"),
    ),
    Symbol("closing_database", ("hermes_state:SessionDB.close",), (CHECKPOINT_HOOK,)),
    Symbol("vacuuming_database", ("hermes_state:SessionDB.vacuum",), (CHECKPOINT_HOOK,)),
    Symbol(
        "repair_tool_name",
        ("run_agent:AIAgent._repair_tool_call",),
        (REPAIR_HOOK,),
        called_from=_in_the_loop("_repair_tool_call", "agent.turn_tool_validation"),
    ),
    Symbol(
        "resolve_subagent_credentials",
        ("tools.delegate_tool:_resolve_delegation_credentials",),
        (DELEGATION_HOOK,),
        called_from=("tools.delegate_tool#_resolve_delegation_credentials",),
    ),
    Symbol(
        "build_subagent",
        ("tools.delegate_tool:_build_child_agent",),
        (DELEGATION_HOOK,),
        called_from=(
            "tools.delegate_tool_results#_build_child_agent",
            "tools.delegate_tool#_build_child_agent",
        ),
    ),
    # Without it, a subagent may use a key from the pool in place of the one that a hook supplied.
    Symbol("subagent_key_pool", ("tools.delegate_tool#_credential_pool",), ()),
    Symbol(
        "compress",
        ("run_agent:AIAgent._compress_context",),
        _VETOES,
        called_from=_in_the_loop("_compress_context", "agent.turn_preflight"),
    ),
    Symbol(
        "compression_is_due",
        ("agent.context_engine:ContextEngine.should_compress",),
        _VETOES,
        called_from=_in_the_loop("should_compress", "agent.turn_preflight"),
    ),
    Symbol(
        "idle_compression_is_due",
        ("agent.turn_context:_should_idle_compact",),
        _VETOES,
        arrived_with=("agent.agent_init#compression_idle_compact_after_seconds",),
        called_from=(
            "agent.turn_context_compaction#_should_idle_compact",
            "agent.turn_context#_should_idle_compact",
        ),
    ),
    Symbol(
        "prune_tool_results",
        ("agent.context_engine:ContextEngine.prune_tool_results_only",),
        _VETOES,
        arrived_with=("agent.context_compressor#proactive_prune_tokens",),
    ),
    Symbol(
        "compact_one_exchange",
        ("agent.context_compressor:ContextCompressor._micro_compact",),
        _VETOES,
        arrived_with=("agent.context_compressor#_micro_compact_enabled",),
        called_from=("agent.turn_finalizer#_micro_compact",),
    ),
    # Without it, the message_count of pre_compression lags.
    Symbol(
        "run_tool_calls",
        ("run_agent:AIAgent._execute_tool_calls",),
        (),
        called_from=_in_the_loop("_execute_tool_calls", "agent.turn_tool_round"),
    ),
)
