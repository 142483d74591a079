"""Teaching Hermes the names of the extension hooks, before any plugin registers one."""

import logging
from typing import Any

from .hermes import agent, loader
from .hermes.lookup import Missing, NotLoaded
from .hermes.symbols import features
from .upkeep import is_covered

CHECKPOINT = features.CHECKPOINT_HOOK
REPAIR = features.REPAIR_HOOK
DELEGATION = features.DELEGATION_HOOK
COMPRESSION = features.COMPRESSION_HOOK

_logger = logging.getLogger("hermes_sidecar")


def watch(plugins: Any) -> None:
    """Declare the names when Hermes starts to load plugins, by which time its home is known."""
    try:
        loader.before_plugins_load(_declare)
    except (Missing, NotLoaded):
        _logger.debug("hermes-sidecar: cannot declare its hooks early", exc_info=True)


def _declare() -> None:
    try:
        if is_covered(agent.home()):
            loader.declare_hooks()
    except Exception:
        # The plugin tries again, and reports the hooks as off.
        _logger.debug("hermes-sidecar: cannot declare its hooks early", exc_info=True)
