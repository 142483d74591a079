"""The Hermes plugin: extension hooks, gates, the editor's tools, alerts and `/sidecar`."""

import importlib
from typing import Any

from ..switch import switched_off
from .log import logger

_PARTS = ("shim_watch", "hooks", "files", "gates", "editor", "alerts", "commands")


def register(ctx: Any) -> None:
    """Hermes's entry point. A part that fails is left off, and the others still load."""
    if switched_off():
        return
    for part in _PARTS:
        try:
            importlib.import_module(f"{__name__}.{part}").register(ctx)
        except Exception:
            logger.warning("hermes-sidecar: %s are off", part, exc_info=True)
