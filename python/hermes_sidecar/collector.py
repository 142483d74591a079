"""Putting off Python's garbage collection while Hermes starts.

A start makes half a million objects, nearly all of which stay, and searching them for cycles takes
a tenth of its time. The collector's settings are left alone, and it gets every object afterwards.
"""

import atexit
import contextlib
import gc
import sys
import time

# The start counts as over at whichever comes first, so that garbage cannot pile up.
_MOST_OBJECTS = 500_000
_LONGEST_SECONDS = 10
# The generation of a call of `gc.collect()`, which is never put off.
_OLDEST = 2


def put_off() -> None:
    """Hide all objects from each automatic collection, until the start is over."""
    # Python 3.11 collects in the middle of C calls, and a Ctrl-C that came during one would be lost
    # in the callback. Without the global lock, hiding objects takes as long as searching them.
    if sys.version_info < (3, 12) or not getattr(sys, "_is_gil_enabled", lambda: True)():
        return
    deadline, objects = time.monotonic() + _LONGEST_SECONDS, 0

    def on_collection(phase: str, about: dict[str, int]) -> None:
        nonlocal objects
        if phase != "start":
            return
        objects += gc.get_count()[0]
        if about["generation"] == _OLDEST or objects > _MOST_OBJECTS or time.monotonic() > deadline:
            end()
        else:
            gc.freeze()

    def end() -> None:
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(on_collection)
            gc.unfreeze()

    gc.callbacks.append(on_collection)
    # Python's last collection, which closes the files that garbage holds, calls no callback.
    atexit.register(end)
