"""A hook handler that Hermes is told of only once it has work to do.

If a hook about a request to the model has any handler, Hermes copies and redacts the whole
request for it and starts a thread, which takes milliseconds each time.
"""

import threading
from collections.abc import Callable
from typing import Any


class OnDemand:
    def __init__(self, hook: str, handler: Callable[..., None]) -> None:
        self._hook, self._handler = hook, handler
        self._lock = threading.Lock()
        self._is_needed = False
        # One process can serve several profiles, and loads the plugin for each.
        self._contexts: list[Any] = []

    def offer(self, ctx: Any) -> None:
        """Call this each time that the plugin loads."""
        with self._lock:
            self._contexts.append(ctx)
            self._register()
        if hasattr(ctx, "on_unload"):
            ctx.on_unload(lambda: self._withdraw(ctx))

    def _withdraw(self, ctx: Any) -> None:
        with self._lock:
            self._contexts = [other for other in self._contexts if other is not ctx]

    def start(self) -> None:
        """Have the handler called from now on."""
        with self._lock:
            self._is_needed = True
            self._register()

    def _register(self) -> None:
        while self._is_needed and self._contexts:
            self._contexts.pop().register_hook(self._hook, self._handler)
