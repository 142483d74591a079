"""Making Hermes's own care for state.db work when the daemon has the file.

Each wrapper passes a call through unchanged unless it concerns a served state.db.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from ...usage import occasion
from .. import lookup
from ..symbols import TABLE, features
from . import holders, identity, journal


def _on(reason: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with occasion.of(reason):
        return original(*args, **kwargs)


WRAPPERS: dict[str, Callable[..., Any]] = {
    "file_replaced_check": identity.file_was_replaced,
    "wal_lost_check": identity.wal_was_lost,
    "raw_read": identity.raw_read,
    "deleted_wal_scan": holders.of_a_deleted_wal,
    "holder_scan": holders.others,
    "restore_holder_scan": holders.before_replacing,
    "holder_count": holders.count,
    "lock_owners": holders.lock_owners,
    "choose_journal_mode": journal.choose_mode,
    "wal_bug_check": journal.has_the_wal_bug,
    "closing_checkpoint": functools.partial(_on, occasion.CLOSE),
    "vacuum_checkpoint": functools.partial(_on, occasion.VACUUM),
    "routine_checkpoint": functools.partial(_on, occasion.ROUTINE),
    "routine_optimize": functools.partial(_on, occasion.ROUTINE),
    "routine_merge": functools.partial(_on, occasion.ROUTINE),
}

_wrapped: dict[str, str] = {}


def attach(module: Any) -> None:
    """Wrap what lives in a module that has just run, before another module can copy it."""
    for name, wrapper in WRAPPERS.items():
        for place in TABLE[name].places:
            # A newer layout may keep a stub in the older place. It imports the newer one first.
            if place.partition(":")[0] == module.__name__ and _wrapped.get(name, place) == place:
                with contextlib.suppress(lookup.NotLoaded):
                    if site := lookup.at(place):
                        site.wrap(wrapper, "state")
                        _wrapped[name] = place


def unsupported() -> str | None:
    """Why this Hermes must open state.db itself; None if it need not.

    A process that has not loaded Hermes's state code has nothing that the daemon could upset.
    """
    module = sys.modules.get("hermes_state")
    if module is None or getattr(module.__spec__, "_initializing", False):
        return None
    return _missing()


@functools.cache
def _missing() -> str | None:
    try:
        lookup.need(features.STATE)
    except lookup.Missing as missing:
        return f"{missing}; upgrade hermes-sidecar"
    return None
