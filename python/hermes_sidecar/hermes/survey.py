"""The whole table as found in this Hermes, and what that means for each feature.

It imports much of Hermes, so it is for a process of its own. src/health/survey.rs reads the answer.
"""

import importlib
import os
import sys
from typing import Any

from . import loader
from .code import spec_of
from .lookup import Missing, NotLoaded, Site, at, locate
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
        reason = f"cannot load {symbol.places[0]}: {error!r}"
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
    support = {"name": feature, "part": part, "reason": lacking[0]["reason"] if lacking else None}
    if feature == features.STOP_GATES and not lacking and not stop.exists():
        reason = "this Hermes has no hook before its final answer"
        return support | {"reason": reason, "remedy": "Upgrade Hermes."}
    return support


def _limits() -> list[str]:
    """What an older Hermes cannot do, whatever the sidecar wraps."""
    limits = []
    if at("run_agent#should_compress"):
        limits.append("compresses at the start of a turn without asking, so no veto holds there")
    # The release that added this hook also began to store each message as it comes.
    hooks = at("hermes_cli.plugins:VALID_HOOKS")
    if hooks and "pre_verify" not in hooks.value:
        limits.append("stores messages only when a turn ends, so transcripts lack the running turn")
    if not dispatch.can_ask():
        limits.append("cannot put a gate's question to you, so the call is blocked")
    return limits


def _sources() -> list[str]:
    """The files that the answer rests on: Hermes's modules in the table, and the adapter's."""
    modules = {"hermes_cli", *(name for name in sys.modules if name.startswith(f"{__package__}."))}
    for symbol in TABLE.values():
        places = (*symbol.places, *symbol.predated_by, *symbol.arrived_with, *symbol.called_from)
        modules.update(place.replace("#", ":").partition(":")[0] for place in places)
    specs = map(spec_of, modules)
    return sorted(os.path.abspath(spec.origin) for spec in specs if spec and spec.origin)
