"""Rows for the home, the plugin loader, the running agent and the extension hooks."""

from . import features
from .row import Symbol

ROWS: tuple[Symbol, ...] = (
    Symbol("home", ("hermes_constants:get_hermes_home",), features.OF_THE_PLUGIN),
    Symbol("hook_names", ("hermes_cli.plugins:VALID_HOOKS",), features.HOOKS),
    Symbol(
        "run_turn",
        ("agent.conversation_loop:run_conversation", "run_agent:AIAgent.run_conversation"),
        (features.LEASES, features.COMPRESSION_HOOK),
    ),
    Symbol("agent_being_built", ("agent.subdirectory_hints:SubdirectoryHintTracker.__init__",), ()),
)
