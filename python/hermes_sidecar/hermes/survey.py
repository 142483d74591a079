"""The whole table as found in this Hermes, and what that means for each feature.

It imports much of Hermes, so it is for a process of its own. src/health/survey.rs reads the answer.
"""

import importlib
import sys
from typing import Any

from . import index, loader, tool_fields
from .lookup import Missing, NotLoaded, Site, locate, module_of
from .symbols import TABLE, features
from .symbols.row import Symbol
from .turns import dispatch, stop

Json = dict[str, Any]


def take() -> Json:
    """Import Hermes, and look for every row."""
    loader.import_agent()
    symbols = [_examine(symbol) for symbol in TABLE.values()]
    return {
        "symbols": symbols,
        "features": [_judge(name, symbols) for name in features.ALL],
        "limits": _limits(),
        "tools": tool_fields.take(),
        "shim_started": "hermes_sidecar.boot" in sys.modules,
        "import_failed": any("import_failed" in row for row in symbols),
        "sources": _sources(),
    }


def _examine(symbol: Symbol) -> Json:
    row: Json = {"name": symbol.name, "features": features.lost_with(symbol.features)}
    try:
        found = _locate(symbol)
    except Missing as error:
        return row | {"state": "missing", "reason": str(error)}
    except Exception as error:
        reason = f"cannot load {module_of(symbol.name)}: {error!r}"
        return row | {"state": "missing", "reason": reason, "import_failed": True}
    return row | ({"state": "found", "place": found[0]} if found else {"state": "not_needed"})


def _locate(symbol: Symbol) -> tuple[str, Site] | None:
    try:
        return locate(symbol)
    except NotLoaded as module:
        importlib.import_module(str(module))
        return locate(symbol)


def _judge(feature: str, symbols: list[Json]) -> Json:
    lacking = [row for row in symbols if row["state"] == "missing" and feature in row["features"]]
    part = "shim" if feature in features.OF_THE_SHIM else "plugin"
    reason = lacking[0]["reason"] if lacking else None
    if lacking and features.STATE in lacking[0]["features"]:
        reason = f"{reason}, so it opens state.db itself; the daemon still keeps the history"
    support = {"name": feature, "part": part, "reason": reason}
    if feature == features.STOP_GATES and not lacking and not stop.exists():
        reason = "this Hermes has no hook before its final answer"
        return support | {"reason": reason, "remedy": "Upgrade Hermes."}
    return support


def _limits() -> list[str]:
    """What an older Hermes cannot do, whatever the sidecar wraps."""
    limits = []
    if module_of("compression_in_agent"):
        limits.append("compresses at the start of a turn without asking, so no veto holds there")
    # The release that added this hook also began to store each message as it comes.
    if module_of("hook_names") and not stop.exists():
        limits.append("stores messages only when a turn ends, so transcripts lack the running turn")
    if not dispatch.can_ask():
        limits.append("cannot put a gate's question to you, so the call is blocked")
    return limits


def _sources() -> list[str]:
    """The files that the answer rests on: Hermes's modules in the table, and the adapter's."""
    ours = (
        module for name, module in sys.modules.copy().items() if name.startswith(f"{__package__}.")
    )
    return [*index.current().sources, *filter(None, (module.__file__ for module in ours))]
