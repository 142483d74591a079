"""Keeping a daemon running beside a Hermes that opens state.db itself, so that it has a history.

The keeper is connected but runs no SQL. So the daemon does not keep the file open for it, which
Hermes's own repairs would take for a reason to hold back.
"""

import atexit
import contextlib
import os
import threading
import time

from .. import control
from ..link import Link, Unavailable
from ..switch import is_on
from . import bypass

_LOOK_SECONDS = 1.0
_RETRY_SECONDS = 30.0

# By process as well as home: a forked child has no keeper's thread.
_keepers: dict[tuple[int, str], "_Keeper"] = {}


def keep_daemon(home: str) -> None:
    """Start the home's daemon if need be, and keep one running while this process lives."""
    keeper = _Keeper(home)
    if _keepers.setdefault((os.getpid(), home), keeper) is keeper:
        keeper.start()


class _Keeper:
    def __init__(self, home: str) -> None:
        self._home = home
        # How the database looked when the daemon went away. None while one runs.
        self._left_at: list[object] | None = None

    def start(self) -> None:
        link = self._connect()
        # There are no new threads while Python exits, and then the daemon stays long enough.
        with contextlib.suppress(RuntimeError):
            name = "hermes-sidecar-keeper"
            threading.Thread(target=self._keep, args=(link,), name=name, daemon=True).start()
        atexit.register(self._leave)

    def _keep(self, link: Link | None) -> None:
        while True:
            if link is None:
                time.sleep(_RETRY_SECONDS)
            else:
                link.wait_for_end()
                link.close()
                self._left_at = self._stamps()
            # As for a Hermes that is served, `stop` holds until the next write.
            while not self._has_missed_a_write():
                time.sleep(_LOOK_SECONDS)
            link = self._connect()

    def _leave(self) -> None:
        if self._has_missed_a_write() and (link := self._connect()):
            link.close()

    def _has_missed_a_write(self) -> bool:
        return self._left_at not in (None, self._stamps()) and is_on(self._home)

    def _connect(self) -> Link | None:
        try:
            link = control.connect(self._home)
        except Unavailable as failure:
            self._left_at = self._stamps()
            if is_on(self._home):
                bypass.warn_once(self._home, f"the history waits for a daemon: {failure}")
            return None
        self._left_at = None
        return link

    def _stamps(self) -> list[object]:
        database = os.path.realpath(os.path.join(self._home, "state.db"))
        stamps: list[object] = []
        for path in (database, f"{database}-wal"):
            with contextlib.suppress(OSError):
                about = os.stat(path)
                stamps.append((about.st_size, about.st_mtime_ns))
        return stamps
