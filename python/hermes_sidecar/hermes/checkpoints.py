"""The moments at which Hermes checkpoints state.db: on close, and before VACUUM."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from .lookup import required

_ROWS = {"close": "closing_database", "vacuum": "vacuuming_database"}


class Checkpoint(NamedTuple):
    """A checkpoint that Hermes is about to ask the daemon for."""

    db: Any
    context: str
    default_mode: str

    def plan(self, mode: str | None) -> None:
        """Have it run in this mode, or with None as it would have."""
        with self.db._lock:
            if self.db._conn is not None:
                self.db._conn.plan_checkpoint(self.context, mode)


def watch(before: Callable[[Checkpoint], None]) -> None:
    """Call ``before`` ahead of each such checkpoint, while no lock is held."""

    def run(context: str, original: Callable[..., Any], db: Any, *args: Any, **kwargs: Any) -> Any:
        with _store_of(db, context) as store:
            if _will_checkpoint(store, context):
                before(Checkpoint(store, context, _default_mode(original)))
            return original(db, *args, **kwargs)

    for context, row in _ROWS.items():
        required(row).wrap(functools.partial(run, context), "hooks")


def _store_of(owner: Any, context: str) -> AbstractContextManager[Any]:
    """From 0.23 VACUUM belongs to an admin object, which borrows the store for each operation."""
    if not hasattr(owner, "_conn") and hasattr(owner, "_writer"):
        borrowed: AbstractContextManager[Any] = owner._writer(context)
        return borrowed
    return nullcontext(owner)


def _will_checkpoint(db: Any, context: str) -> bool:
    # Closing a shared handle only gives up one share. The last share closes it for real.
    if context == "close" and getattr(db, "_shared_registry_owned", False):
        return False
    # A closed or read-only database runs no checkpoint, and only the proxy can change one.
    is_proxied = hasattr(getattr(db, "_conn", None), "plan_checkpoint")
    return is_proxied and not getattr(db, "read_only", False)


def _default_mode(method: Callable[..., Any]) -> str:
    """The mode that Hermes's own code asks for. Where it names both, PASSIVE comes first."""
    constants = getattr(getattr(inspect.unwrap(method), "__code__", None), "co_consts", ())
    is_passive = "PASSIVE" in constants or "PRAGMA wal_checkpoint(PASSIVE)" in constants
    return "PASSIVE" if is_passive else "TRUNCATE"
