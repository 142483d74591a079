"""The thread that looks at each home that this process serves."""

import contextlib
import contextvars
import os
import threading
import time
from collections.abc import Iterator

from ...hermes import gateway
from ..log import logger
from .channels import Channels
from .watched import Watched


class Watcher:
    def __init__(self) -> None:
        self._homes: dict[str, Watched] = {}
        self._channels = Channels()
        self._lock = threading.Lock()
        self._woken = threading.Event()
        self._thread: threading.Thread | None = None
        self._failures: dict[str, str] = {}

    def find(self, home: str) -> Watched | None:
        return self._homes.get(os.path.realpath(home))

    def watch(self, home: str) -> Watched:
        """Call it while Hermes serves this home."""
        home = os.path.realpath(home)
        with self._lock:
            if home not in self._homes:
                self._homes[home] = Watched(home)
            watched = self._homes[home]
            watched.context = contextvars.copy_context()
            # After a fork, the thread is gone.
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name=__name__, daemon=True)
                self._thread.start()
        self._woken.set()
        return watched

    def hurry(self, home: str) -> None:
        """Have the thread look now, so that the turn's end can tell what it finds."""
        (self.find(home) or self.watch(home)).next_look = 0
        self._woken.set()

    def _run(self) -> None:
        while True:
            self._woken.clear()
            with self._logging_once("cannot tell which profiles the gateway serves"):
                # An older Hermes loads plugins for its own home only.
                for home in set(gateway.homes()) - self._homes.keys():
                    self._homes.setdefault(home, Watched(home))
            homes = list(self._homes.values())
            for watched in homes:
                if time.monotonic() >= watched.next_look:
                    watched.context.run(self._serve, watched, homes)
            self._woken.wait(min(each.next_look for each in homes) - time.monotonic())

    def _serve(self, watched: Watched, homes: list[Watched]) -> None:
        with self._logging_once(f"cannot look for alerts in {watched.home}"):
            watched.look()
            watched.tell("log", _log)
        with self._logging_once(f"cannot send alerts of {watched.home} to the home channel"):
            self._channels.tell(watched, [each for each in homes if each is not watched])

    @contextlib.contextmanager
    def _logging_once(self, what: str) -> Iterator[None]:
        """Log a failure in the block, unless it failed the same way last time."""
        try:
            yield
        except Exception as error:
            if self._failures.get(what) != repr(error):
                logger.warning("hermes-sidecar: %s: %r", what, error)
            self._failures[what] = repr(error)
        else:
            self._failures.pop(what, None)


def _log(text: str) -> bool:
    """A program that only imports Hermes has no log, and leaves the alert to one that has."""
    if has_log := logger.hasHandlers():
        logger.warning("%s", text.replace("\n", " "))
    return has_log
