"""Keeping Hermes from dropping a plugin because another thread imported something.

Before it loads a plugin, Hermes goes through ``sys.modules`` for stale copies. A chat does that in
the background while it imports the rest, so now and then the dictionary changes size, the plugin is
left off, and with ours go the gates.
"""

import contextlib
from collections.abc import Callable
from typing import Any

from .lookup import wrap_if_there

_RETRIES = 100


def attach() -> None:
    wrap_if_there("evict_modules", _repeated, "eviction")


def _repeated(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    for _ in range(_RETRIES):
        with contextlib.suppress(RuntimeError):
            return original(*args, **kwargs)
    return original(*args, **kwargs)
