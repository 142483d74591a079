"""Staying awake a moment for the daemon's reply. src/daemon/spin.rs says when that pays."""

import os
import time
from collections.abc import Callable

_LONGEST_SECONDS = 100e-6
# A spin that takes this long has lost its core.
_LATE_SECONDS = 1e-3
# How many waits go without a spin after a late one.
_LEAST_BACKOFF, _MOST_BACKOFF = 4, 1024


class Spinner:
    def __init__(self) -> None:
        self._backoff = self._waits_to_skip = 0

    def wait(self, poll: Callable[[int], object]) -> None:
        if self._waits_to_skip > 0:
            self._waits_to_skip -= 1
            return
        now = began = time.monotonic()
        while not poll(0) and now - began < _LONGEST_SECONDS:
            os.sched_yield()
            now = time.monotonic()
        if now - began < _LATE_SECONDS:
            self._backoff = self._backoff * 15 // 16
        else:
            self._backoff = min(max(self._backoff * 4, _LEAST_BACKOFF), _MOST_BACKOFF)
            self._waits_to_skip = self._backoff
