"""Making Hermes's own care for state.db work when the daemon has the file.

Each wrapper passes a call through unchanged unless it concerns a served state.db.
"""

import functools
from collections.abc import Callable
from typing import Any

from ...usage import occasion
from .. import index, lookup
from ..symbols import features
from . import holders, identity, journal


def _on(reason: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with occasion.of(reason):
        return original(*args, **kwargs)


# A daemon runs, and may have the file open, whether or not it serves this Hermes.
_BESIDE_THE_DAEMON: dict[str, Callable[..., Any]] = {
    "deleted_wal_scan": holders.of_a_deleted_wal,
    "holder_scan": holders.others,
    "restore_holder_scan": holders.before_replacing,
    "holder_count": holders.count,
}
_BEHIND_THE_DAEMON: dict[str, Callable[..., Any]] = {
    "file_replaced_check": identity.file_was_replaced,
    "wal_lost_check": identity.wal_was_lost,
    "raw_read": identity.raw_read,
    "lock_owners": holders.lock_owners,
    "choose_journal_mode": journal.choose_mode,
    "wal_bug_check": journal.has_the_wal_bug,
    "closing_database": functools.partial(_on, occasion.CLOSE),
    "vacuuming_database": functools.partial(_on, occasion.VACUUM),
    "routine_checkpoint": functools.partial(_on, occasion.ROUTINE),
    "routine_optimize": functools.partial(_on, occasion.ROUTINE),
    "routine_merge": functools.partial(_on, occasion.ROUTINE),
}


def attach(module: str | None = None) -> None:
    """Wrap what lives in a module that has just run, and in each that ran before."""
    wrappers = _BESIDE_THE_DAEMON | ({} if _lacking(module) else _BEHIND_THE_DAEMON)
    for name, wrapper in wrappers.items():
        if _has_run(lookup.module_of(name), module):
            lookup.wrap_if_there(name, wrapper, "state")


def unsupported() -> str | None:
    """Why this process must open state.db itself; None if it need not.

    It is served if its Hermes has a store that the adapter knows, or if it has no Hermes at all.
    """
    return _unsupported(index.current().folder)


@functools.cache
def _unsupported(hermes: str) -> str | None:
    if not hermes:
        return "cannot find this Hermes's source" if index.imported_folders() else None
    attach()
    lacking = _lacking(None)
    return lacking and f"{lacking}; upgrade hermes-sidecar"


def _lacking(just_run: str | None) -> str | None:
    """What the store lacks, if anything. No module is imported to find out."""
    try:
        for row in lookup.rows_for(features.STATE):
            if lookup.place_of(row) and _has_run(lookup.module_of(row.name), just_run):
                lookup.locate(row)
    except lookup.Missing as missing:
        return str(missing)
    return None


def _has_run(module: str | None, just_run: str | None) -> bool:
    return module is not None and (module == just_run or lookup.is_imported(module))
