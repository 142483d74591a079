"""Delivers the gate runner's answers inside Hermes, by whichever means this Hermes has."""

import contextlib
import importlib
import json
from collections.abc import Callable
from typing import Any

from .. import host
from . import tools, turns


def register(ctx: Any) -> None:
    tools.register(ctx)
    # Before 0.15 the agent is out of reach. Those versions have no Stop event either.
    with contextlib.suppress(ImportError, AttributeError):
        host.track_agent()
    turns.register(ctx)
    with contextlib.suppress(ImportError, AttributeError):
        shell_hooks = importlib.import_module("agent.shell_hooks")
        host.wrap(shell_hooks, "_serialize_payload", "gates", _mark_as_gated)


def _mark_as_gated(original: Callable[..., str], *args: Any, **kwargs: Any) -> str:
    """Tell a `hermes-sidecar hook` among the shell hooks that the gates already run here."""
    text = original(*args, **kwargs)
    if not host.active():
        return text
    payload = json.loads(text)
    payload.setdefault("extra", {})["gated_by_sidecar_plugin"] = True
    return json.dumps(payload, ensure_ascii=False)
