"""Teaching Hermes the names of the extension hooks, before any plugin registers one."""

import functools
import importlib
from typing import Any

from .switch import is_on

CHECKPOINT = "pre_db_checkpoint"
REPAIR = "pre_fuzzy_repair"
DELEGATION = "pre_delegation_credentials"
COMPRESSION = "pre_compression"
ALL = (CHECKPOINT, REPAIR, DELEGATION, COMPRESSION)

_NATIVE = "_hermes_sidecar_native_hooks"


def declare(plugins: Any) -> frozenset[str]:
    """Add the names to ``hermes_cli.plugins``, and return those that Hermes already had."""
    if not hasattr(plugins, _NATIVE):
        setattr(plugins, _NATIVE, frozenset(ALL).intersection(plugins.VALID_HOOKS))
    plugins.VALID_HOOKS.update(ALL)
    native: frozenset[str] = getattr(plugins, _NATIVE)
    return native


def watch(plugins: Any) -> None:
    """Declare the names when Hermes starts to load plugins, by which time its home is known."""
    load = plugins.PluginManager.discover_and_load

    @functools.wraps(load)
    def discover_and_load(*args: Any, **kwargs: Any) -> Any:
        try:
            if is_on(str(importlib.import_module("hermes_constants").get_hermes_home())):
                declare(plugins)
        except Exception:
            plugins.logger.debug("hermes-sidecar: cannot declare its hooks", exc_info=True)
        return load(*args, **kwargs)

    plugins.PluginManager.discover_and_load = discover_and_load
