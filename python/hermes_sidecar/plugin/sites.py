"""Finding and wrapping functions, in a Hermes that may be old or still importing."""

import functools
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .log import failing_open

_waiting: list[Callable[[], None]] = []
_lock = threading.RLock()


def wrap(owner: Any, name: str, tag: str, wrapper: Callable[..., Any]) -> None:
    """Route ``owner.name(...)`` through ``wrapper(original, ...)``, once per ``tag``.

    Raises AttributeError if this Hermes has no such attribute.
    """
    original = getattr(owner, name)
    tags: frozenset[str] = getattr(original, "_hermes_sidecar_tags", frozenset())
    if tag in tags:
        return

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    wrapped._hermes_sidecar_tags = tags | {tag}  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)


class NotLoaded(Exception):
    """The function may exist, but its module has not finished importing."""


class Site(NamedTuple):
    """An attribute that holds a function of Hermes's."""

    owner: Any
    name: str

    def wrap(self, wrapper: Callable[..., Any], tag: str = "hooks") -> None:
        wrap(self.owner, self.name, tag, wrapper)


def find(module_name: str, path: str) -> Site:
    """The site of ``function`` or ``Class.method`` in a module."""
    module: Any = importlib.import_module(module_name)
    *outer, name = path.split(".")
    owner = getattr(module, outer[0], None) if outer else module
    if callable(getattr(owner, name, None)):
        return Site(owner, name)
    if getattr(module.__spec__, "_initializing", False):
        raise NotLoaded(module_name)
    raise LookupError(f"this Hermes has no {module_name}.{path}")


def agent_function(module_name: str, function: str, method: str) -> Site:
    """The site of a function that takes the agent first. Before 0.15 each was a method."""
    if module_name in sys.modules or importlib.util.find_spec(module_name):
        return find(module_name, function)
    # Importing run_agent here would build the tool list before the other plugins have loaded.
    if "run_agent" not in sys.modules:
        raise NotLoaded("run_agent")
    return find("run_agent", f"AIAgent.{method}")


def when_ready(attach: Callable[[], None]) -> None:
    """Call ``attach`` now or, if it raises :class:`NotLoaded`, when an agent is next built."""
    try:
        attach()
    except NotLoaded:
        with _lock:
            _waiting.append(attach)
        # AIAgent itself is out of reach, but its constructor always builds one of these.
        with failing_open("cannot wait for Hermes to finish loading"):
            find("agent.subdirectory_hints", "SubdirectoryHintTracker.__init__").wrap(_retry)


def _retry(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _lock:
        due, _waiting[:] = list(_waiting), []
        for attach in due:
            with failing_open("cannot attach to Hermes"):
                when_ready(attach)
    return original(*args, **kwargs)
