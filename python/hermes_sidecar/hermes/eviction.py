"""Keeping Hermes from dropping a plugin because another thread imported something.

Before it loads a plugin, Hermes goes through ``sys.modules`` for stale copies. A chat does that in
the background while it imports the rest, so now and then the dictionary changes size, the plugin is
left off, and with ours go the gates.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from .lookup import Missing, NotLoaded, required

_RETRIES = 100


def attach() -> None:
    with contextlib.suppress(Missing, NotLoaded):
        required("evict_modules").wrap(_repeated, "eviction")


def _repeated(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    for _ in range(_RETRIES):
        with contextlib.suppress(RuntimeError):
            return original(*args, **kwargs)
    return original(*args, **kwargs)
