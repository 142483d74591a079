"""What every part of the plugin needs from Hermes: the home, its plugins and the running agent."""

import importlib
import subprocess
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from ..locate import binary, environment
from ..switch import is_on
from . import sites
from .sites import wrap as wrap

Json = dict[str, Any]

_agent: ContextVar[Any] = ContextVar("hermes_sidecar_agent", default=None)


def home() -> str:
    """The home being served now. One process can serve several profiles."""
    return str(importlib.import_module("hermes_constants").get_hermes_home())


def active() -> bool:
    """Whether the sidecar is on in the home being served now."""
    return is_on(home())


def plugins() -> Any:
    """Hermes's plugin module."""
    return importlib.import_module("hermes_cli.plugins")


def has_hook(name: str) -> bool:
    return name in plugins().VALID_HOOKS


def run(args: Sequence[str], stdin: bytes, timeout: float) -> "subprocess.CompletedProcess[bytes]":
    """Run the binary for the home being served now."""
    env = environment(home())
    return subprocess.run(
        [binary(), *args], input=stdin, capture_output=True, env=env, timeout=timeout, check=False
    )


def track_agent() -> None:
    """Make :func:`current_agent` work. No hook or tool handler is given the agent."""

    def remember(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
        token = _agent.set(agent)
        try:
            return original(agent, *args, **kwargs)
        finally:
            _agent.reset(token)

    def attach() -> None:
        name = "run_conversation"
        sites.agent_function("agent.conversation_loop", name, name).wrap(remember, "agent")

    sites.when_ready(attach)


def current_agent() -> Any:
    """The agent whose turn is running, or None."""
    return _agent.get()
