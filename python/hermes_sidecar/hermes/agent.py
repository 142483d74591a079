"""The home, the running agent, and waiting until Hermes has loaded what is to be wrapped."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .layout import process_home
from .lookup import Missing, NotLoaded, is_imported, module_of, required

_logger = logging.getLogger("hermes_sidecar")
_agent: ContextVar[Any] = ContextVar("hermes_sidecar_agent", default=None)
_waiting: list[Callable[[], None]] = []
_lock = threading.RLock()


def home() -> str:
    """The home being served now. One process can serve several profiles."""
    try:
        return str(required("home").value())
    except Missing:
        return process_home()


def plugins() -> Any:
    """Hermes's plugin module."""
    return required("plugins").owner


def has_hook(name: str) -> bool:
    """Whether Hermes knows a hook of this name. Without its list of names, none counts."""
    try:
        return name in required("hook_names").value
    except Missing:
        return False


def track_agent() -> None:
    """Make :func:`current_agent` work. No hook or tool handler is given the agent."""
    with_first_agent(lambda: required("run_turn").wrap(_remember, "agent"))


def _remember(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    with serving(agent):
        return original(agent, *args, **kwargs)


@contextmanager
def serving(agent: Any) -> Iterator[None]:
    """In this block, :func:`current_agent` gives the agent."""
    token = _agent.set(agent)
    try:
        yield
    finally:
        _agent.reset(token)


def current_agent() -> Any:
    """The agent whose turn is running, or None."""
    return _agent.get()


def with_first_agent(attach: Callable[[], None]) -> None:
    """Call ``attach`` before any agent runs, but no sooner than need be.

    Hermes drops a plugin that is slow to load, and the agent's modules take seconds to import.
    """
    if is_imported(module_of("agent_class")) or not _wait_for_agent(attach):
        when_ready(attach)


def when_ready(attach: Callable[[], None]) -> None:
    """Call ``attach`` now or, if it raises :class:`NotLoaded`, when an agent is next built."""
    try:
        attach()
    except NotLoaded as error:
        if not _wait_for_agent(attach):
            _logger.warning("hermes-sidecar: cannot wait for Hermes to import %s", error)


def _wait_for_agent(attach: Callable[[], None]) -> bool:
    try:
        required("agent_being_built").wrap(_before_agent, "waiting")
    except (Missing, NotLoaded):
        return False
    with _lock:
        _waiting.append(attach)
    return True


def attach_waiting() -> None:
    """Attach what has been put off."""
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
