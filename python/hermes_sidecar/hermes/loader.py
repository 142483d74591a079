"""Hermes's plugin loader: the names of hooks, calling their handlers, and how plugins run."""

import contextlib
import functools
import importlib
import inspect
import logging
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import agent, index
from .lookup import module_of, required, wrap_if_there
from .symbols import TABLE
from .symbols.features import HOOKS
from .symbols.row import each

_BOOTSTRAP = TABLE["bootstrap"]
_DISABLED_BY_THE_USER = "disabled via config"

_native: frozenset[str] | None = None
_is_examining = False


def declare_hooks() -> frozenset[str]:
    """Teach Hermes the names of the extension hooks, and return those that it already had."""
    global _native
    known = required("hook_names").value
    if _native is None:
        _native = frozenset(HOOKS).intersection(known)
    known.update(HOOKS)
    return _native


def before_plugins_load(prepare: Callable[[], None]) -> None:
    """Call ``prepare`` each time that Hermes starts to load a home's plugins."""

    def load(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        prepare()
        return original(*args, **kwargs)

    required("load_plugins").wrap(load, "before_plugins_load")


def when_left_out(tell: Callable[[str], None]) -> None:
    """Call ``tell`` with the cause if Hermes loads a home's plugins without ours, unasked."""
    under_way: list[object] = []
    checked: set[int] = set()

    def load(original: Callable[..., Any], manager: Any, *args: Any, **kwargs: Any) -> Any:
        under_way.append(manager)
        try:
            result = original(manager, *args, **kwargs)
        finally:
            under_way.pop()
        # A plugin that is loading may call this again, and gets an unfinished list.
        if not (under_way or id(manager) in checked or _is_examining or is_plugin_host()):
            with contextlib.suppress(Exception):
                # It is empty in safe mode.
                if listed := manager.list_plugins():
                    checked.add(id(manager))
                    if (cause := _why_ours_is_off(listed)) and cause != _DISABLED_BY_THE_USER:
                        tell(cause)
        return result

    wrap_if_there("load_plugins", load, "when_left_out")


def _why_ours_is_off(listed: list[dict[str, Any]]) -> str | None:
    for plugin in listed:
        if plugin["name"] == "hermes-sidecar":
            return None if plugin["enabled"] else plugin["error"] or "Hermes left it off"
    return "Hermes does not find it"


def call_handlers(hook: str, **arguments: Any) -> list[Any]:
    """What the handlers of a hook return, in the order in which they registered."""
    return list(required("call_handlers").value(hook, **arguments))


def hide_exception_text(hook: str) -> None:
    """Have Hermes log only the type of what a handler of this hook raises."""

    def hide(record: logging.LogRecord) -> bool:
        args = record.args if isinstance(record.args, tuple) else ()
        if any(isinstance(arg, str) and arg == hook for arg in args):
            record.args = tuple(
                type(arg).__name__ if isinstance(arg, BaseException) else arg for arg in args
            )
            record.exc_info = None
        return True

    caller = inspect.unwrap(required("dispatch_handlers").value)
    # Its module may log under the name of the one that it was split from.
    logger = caller.__globals__.get("logger") or logging.getLogger(caller.__module__)
    logger.addFilter(hide)


def is_plugin_host() -> bool:
    """Whether this is the process in which ``plugins.isolation: host`` keeps plugins apart."""
    return os.environ.get("HERMES_PLUGIN_HOST_PROCESS") == "1"


def version() -> str:
    """What this Hermes calls its version. It is for people to read, and decides nothing."""
    package = module_of("release_date")
    return str(getattr(package and importlib.import_module(package), "__version__", ""))


def is_examining() -> bool:
    """Whether this process only examines Hermes, and so must mend nothing."""
    return _is_examining


def import_agent() -> None:
    """Import the agent in a process that only examines Hermes, and will run no turn."""
    global _is_examining
    _is_examining = True
    if bootstrap := module_of(_BOOTSTRAP.name):
        # The real module completes a pending update, and may replace the process to do so.
        stand_in = ModuleType(bootstrap)
        vars(stand_in)["__getattr__"] = _idle_function
        vars(stand_in).update((name, _idle_function(name)) for name in each(_BOOTSTRAP.patterns))
        sys.modules.setdefault(bootstrap, stand_in)
        # The real one also keeps a project on PYTHONPATH from standing in for Hermes's `utils`.
        sys.path.insert(0, index.current().folder)
    if module := module_of("agent_class"):
        importlib.import_module(module)


def _idle_function(name: str) -> Callable[..., None]:
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: None


def _keep_from_creating_state() -> None:
    """Importing the agent of Hermes 0.19 opens state.db. A missing one must stay missing."""
    import sqlite3

    connect = sqlite3.connect

    @functools.wraps(connect)
    def existing_only(database: Any, *args: Any, **kwargs: Any) -> Any:
        is_missing = os.path.basename(database) == "state.db" and not os.path.exists(database)
        return connect(":memory:" if is_missing else database, *args, **kwargs)

    sqlite3.connect = existing_only


def load_plugins() -> str | None:
    """Load the plugins as a chat does. Returns why Hermes did not load ours, if it did not."""
    _keep_from_creating_state()
    import_agent()
    plugins = agent.plugins()
    plugins.discover_plugins()
    agent.attach_waiting()
    return _why_ours_is_off(plugins.get_plugin_manager().list_plugins())
