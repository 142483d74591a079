"""Delivers the gate runner's answers inside Hermes, by whichever means this Hermes has."""

from typing import Any

from ...hermes.turns import dispatch
from .. import host
from ..host import Json
from ..log import failing_open
from . import sessions, tools, turns


def register(ctx: Any) -> None:
    tools.register(ctx)
    dispatch.mark_shell_hook_payloads(_already_gated)
    with failing_open("gates cannot follow the running agent"):
        host.track_agent()
    sessions.register(ctx)
    turns.register(ctx)


def _already_gated() -> Json:
    """Tell a `hermes-sidecar hook` among the shell hooks that the gates already run here."""
    return {"gated_by_sidecar_plugin": True} if host.active() else {}
