"""Connecting to a daemon, without asking one that has just failed again at once."""

import time
from typing import Any

from .. import control, link
from ..switch import is_on

_RETRY_SECONDS = 1.0
# How long a daemon that has already failed to answer gets the next time.
_SECOND_CHANCE_SECONDS = 0.1

# By home: when to try its daemon again, and how the last try failed.
_outages: dict[str, tuple[float, link.Unavailable]] = {}


def is_waiting(home: str) -> bool:
    return time.monotonic() < _outages.get(home, (0, None))[0]


def note_unresponsive(home: str) -> None:
    _outages[home] = (0, link.Unavailable("the daemon does not answer", "unresponsive"))


def connect(home: str, options: dict[str, Any]) -> link.Link:
    """Raises :class:`link.Unavailable`."""
    began = time.monotonic()
    retry_at, earlier = _outages.get(home, (0, None))
    if earlier is not None and began < retry_at:
        raise link.Unavailable(str(earlier), earlier.kind)
    try:
        if not is_on(home):
            raise link.Unavailable("the sidecar was turned off in this home")
        if earlier is not None and earlier.kind == "unresponsive":
            connection = control.connect(home, options, _SECOND_CHANCE_SECONDS)
        else:
            connection = control.connect(home, options)
    except link.Unavailable as failure:
        # SQLite's own refusals concern one connection, not the daemon.
        if failure.kind != "sqlite":
            # Trying must never take up more than a small share of Hermes's time.
            wait = max(_RETRY_SECONDS, 10 * (time.monotonic() - began))
            kept = link.Unavailable(str(failure), failure.kind)  # without its traceback
            _outages[home] = (time.monotonic() + wait, kept)
        raise
    _outages.pop(home, None)
    return connection
