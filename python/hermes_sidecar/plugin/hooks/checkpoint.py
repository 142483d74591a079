"""``pre_db_checkpoint``: the checkpoint on close and the one before VACUUM."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ...hook_names import CHECKPOINT
from .. import sites
from ..log import failing_open
from .firing import fire


def attach(ctx: Any) -> None:
    found = [sites.find("hermes_state", f"SessionDB.{name}") for name in ("close", "vacuum")]
    for site in found:
        site.wrap(functools.partial(_before, site.name))


def _before(context: str, original: Callable[..., Any], db: Any, *args: Any, **kwargs: Any) -> Any:
    with failing_open(f"{CHECKPOINT} was not applied"):
        # A closed or read-only database runs no checkpoint, and only the proxy can change one.
        plan = getattr(db._conn, "plan_checkpoint", None)
        if plan is not None and not getattr(db, "read_only", False):
            results = fire(CHECKPOINT, context=context, default_mode=_default_mode(original))
            modes = [result.get("mode") for result in results]
            passive = any(isinstance(mode, str) and mode == "PASSIVE" for mode in modes)
            with db._lock:
                if db._conn is not None:
                    plan(context, "PASSIVE" if passive else None)
    return original(db, *args, **kwargs)


def _default_mode(method: Callable[..., Any]) -> str:
    """The mode that Hermes's own code asks for. Before 0.16 it closed with PASSIVE."""
    constants = getattr(getattr(inspect.unwrap(method), "__code__", None), "co_consts", ())
    return "PASSIVE" if "PRAGMA wal_checkpoint(PASSIVE)" in constants else "TRUNCATE"
