"""The four extension hooks. Each is attached alone, so that one can be off without the rest."""

import functools
from collections.abc import Callable
from typing import Any

from ... import hook_names
from .. import host, sites
from ..log import logger
from . import checkpoint, compression, delegation, repair, report

_ATTACH: dict[str, Callable[[Any], None]] = {
    hook_names.CHECKPOINT: checkpoint.attach,
    hook_names.REPAIR: repair.attach,
    hook_names.DELEGATION: delegation.attach,
    hook_names.COMPRESSION: compression.attach,
}


def register(ctx: Any) -> None:
    """Attach every hook, and leave a report for ``status`` and ``doctor``."""
    states: dict[str, report.Entry] = {}

    def attach(name: str) -> None:
        try:
            native = hook_names.declare(host.plugins())
            _ATTACH[name](ctx)
            states[name] = {"name": name, "state": "native" if name in native else "live"}
        except sites.NotLoaded:
            raise
        except Exception as error:
            logger.warning("hermes-sidecar: the hook %s is off: %s", name, error)
            states[name] = {"name": name, "state": "off", "reason": str(error)}
        if len(states) == len(_ATTACH):
            report.write([states[each] for each in _ATTACH])

    for name in _ATTACH:
        sites.when_ready(functools.partial(attach, name))
