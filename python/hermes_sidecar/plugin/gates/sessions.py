"""Gates on what happens to a session: PreCompact, Notification and SessionEnd."""

from typing import Any

from ...hermes.turns import approvals
from ...hook_names import COMPRESSION
from .. import host
from ..host import Json
from . import binary, context


def register(ctx: Any) -> None:
    ctx.register_hook("on_session_finalize", _ending)
    if host.has_hook(COMPRESSION):
        ctx.register_hook(COMPRESSION, _compressing)
    if approvals.announces_waiting():
        ctx.register_hook(approvals.WAITING_HOOK, waiting)


def waiting(**event: Any) -> None:
    """Hermes is about to wait for the user. The ``kind`` is ``approval`` or another question."""
    binary.ask(approvals.WAITING_HOOK, context.payload(event, kind=event.get("kind")))


def _compressing(**event: Any) -> Json | None:
    extra = {key: event.get(key) for key in ("trigger", "focus_topic")}
    answer = binary.ask(COMPRESSION, context.payload(event, **extra))
    return {"skip": True, "reason": answer["reason"]} if answer.get("skip") else None


def _ending(**event: Any) -> None:
    # Hermes also says so of a session that never started.
    if event.get("session_id"):
        binary.ask("on_session_finalize", context.payload(event, reason=event.get("reason")))
