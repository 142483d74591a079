"""The home, the plugin loader and the running agent."""

import importlib
import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .lookup import Missing, NotLoaded, required

_logger = logging.getLogger("hermes_sidecar")
_agent: ContextVar[Any] = ContextVar("hermes_sidecar_agent", default=None)
_waiting: list[Callable[[], None]] = []
_lock = threading.RLock()


def home() -> str:
    """The home being served now. One process can serve several profiles."""
    return str(required("home").value())


def plugins() -> Any:
    """Hermes's plugin module."""
    return importlib.import_module("hermes_cli.plugins")


def has_hook(name: str) -> bool:
    """Whether Hermes knows a hook of this name."""
    return name in required("hook_names").value


def track_agent() -> None:
    """Make :func:`current_agent` work. No hook or tool handler is given the agent."""
    when_ready(lambda: required("run_turn").wrap(_remember, "agent"))


def _remember(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    token = _agent.set(agent)
    try:
        return original(agent, *args, **kwargs)
    finally:
        _agent.reset(token)


def current_agent() -> Any:
    """The agent whose turn is running, or None."""
    return _agent.get()


def when_ready(attach: Callable[[], None]) -> None:
    """Call ``attach`` now or, if it raises :class:`NotLoaded`, when an agent is next built."""
    try:
        attach()
    except NotLoaded:
        with _lock:
            _waiting.append(attach)
        try:
            # AIAgent itself is out of reach, but its constructor always builds this helper.
            required("agent_being_built").wrap(_before_agent, "waiting")
        except (Missing, NotLoaded) as error:
            _logger.warning("hermes-sidecar: cannot wait for Hermes to finish loading: %s", error)


def attach_waiting() -> None:
    """Try again what :func:`when_ready` put off."""
    with _lock:
        due, _waiting[:] = list(_waiting), []
        for attach in due:
            try:
                when_ready(attach)
            except Exception as error:
                _logger.warning("hermes-sidecar: cannot attach to Hermes: %s", error)


def _before_agent(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    attach_waiting()
    return original(*args, **kwargs)
