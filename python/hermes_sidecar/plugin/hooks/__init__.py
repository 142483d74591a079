"""The four extension hooks, and leases. Each is attached alone, so one can be off by itself."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from ...hermes import agent, loader
from ...hermes.compression import listen
from ...hermes.lookup import Missing, NotLoaded, need
from ...hermes.symbols.features import HOOKS, LEASES
from ...hook_names import CHECKPOINT, COMPRESSION, DELEGATION, REPAIR
from ..log import logger
from . import checkpoint, compression, delegation, firing, repair, report

_ATTACH: dict[str, Callable[[Any], None]] = {
    CHECKPOINT: checkpoint.attach,
    REPAIR: repair.attach,
    DELEGATION: delegation.attach,
    COMPRESSION: compression.attach,
    LEASES: compression.attach,
}

_ISOLATED = "`plugins.isolation: host` in config.yaml keeps the plugin out of the agent's process"
_END_ISOLATION = "Remove that setting, then restart Hermes."


def register(ctx: Any) -> None:
    """Attach every hook, and leave a report for ``status`` and ``doctor``."""
    if loader.is_plugin_host():
        logger.warning("hermes-sidecar: leases and the extension hooks are off: %s", _ISOLATED)
        off = {"state": "off", "reason": _ISOLATED, "remedy": _END_ISOLATION}
        report.write([{"name": name} | off for name in HOOKS], leases=False)
        return
    entries: dict[str, report.Entry] = {}

    def attach(name: str) -> None:
        entries[name] = {"name": name} | _attach(name, ctx)
        if len(entries) == len(_ATTACH):
            report.write([entries[each] for each in HOOKS], entries[LEASES]["state"] == "live")

    # Hermes warns of an unknown hook when the gates register one of these.
    with contextlib.suppress(Missing):
        loader.declare_hooks()
    listen(ctx)
    for name in _ATTACH:
        # Only the database is of use in a process that builds no agent.
        when = agent.when_ready if name == CHECKPOINT else agent.with_first_agent
        when(functools.partial(attach, name))


def _attach(name: str, ctx: Any) -> report.Entry:
    try:
        need(name)
        is_native = name in HOOKS and firing.is_native(name)
        _ATTACH[name](ctx)
    except NotLoaded:
        raise
    except Exception as error:
        logger.warning("hermes-sidecar: turned %s off: %s", name, error)
        return {"state": "off", "reason": str(error)}
    if is_native:
        return {"state": "native"}
    firing.make_live(name)
    return {"state": "live"}
