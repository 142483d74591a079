"""Why this thread is about to run a checkpoint, or to merge a search index.

The SQL is the same for every reason, but the daemon treats the reasons differently.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

CLOSE, VACUUM, ROUTINE = "close", "vacuum", "routine"

_thread = threading.local()


@contextmanager
def of(reason: str) -> Iterator[None]:
    """Give the reason for the statements in the block."""
    outer, _thread.reason = current(), reason
    try:
        yield
    finally:
        _thread.reason = outer


def current() -> str | None:
    reason: str | None = getattr(_thread, "reason", None)
    return reason


def take() -> str | None:
    """The reason for one checkpoint. A second one, such as that after VACUUM, has none."""
    reason, _thread.reason = current(), None
    return reason
