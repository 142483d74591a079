"""Gates on the start and the end of a turn, in the main agent and in subagents."""

import threading
from typing import Any

from ...hermes.turns import dispatch, stop
from ...hermes.turns.session import current_turn
from .. import host
from ..host import Json
from ..log import failing_open, logger
from . import binary, context

_MAX_SESSIONS = 4096

_lock = threading.Lock()
# The sessions that this process has served, and how often each had been compressed by then.
_compressions: dict[str, int] = {}


def register(ctx: Any) -> None:
    dispatch.have_last_word(ctx, "pre_llm_call", _prompt)
    if stop.exists():
        with failing_open("Stop gates are off"):
            stop.watch(ctx, _objection)


def _session_source(event: Json) -> str | None:
    """Why a session starts with this prompt, in Claude Code's words, if one does."""
    count, session = current_turn().compressions, event.get("session_id") or ""
    with _lock:
        before = _compressions.pop(session, None)
        _compressions[session] = count
        if len(_compressions) > _MAX_SESSIONS:
            del _compressions[next(iter(_compressions))]
    if event.get("is_first_turn") and before is None:
        return "startup"
    if count > (before or 0):
        return "compact"
    return "resume" if before is None else None


def _prompt(event: Json, others: list[Any] | None) -> list[Any]:
    results = others or []
    if current_turn().is_background_review or not host.active():
        stop.want(False)
        return results
    extra = {key: event.get(key) for key in ("user_message", "model")}
    answer = binary.ask(
        "pre_llm_call", context.payload(event, source=_session_source(event), **extra)
    )
    # Without an answer it is not known who listens, so the Stop event is kept.
    stop_gates = not {"Stop", "SubagentStop"}.isdisjoint(answer.get("listening", ["Stop"]))
    stop.want(stop_gates)
    if stop_gates and not stop.exists():
        logger.warning("hermes-sidecar: Stop gates need Hermes 0.18 or later")
    return [*results, {"context": answer["context"]}] if "context" in answer else results


def _objection(event: Json) -> str | None:
    if current_turn().is_background_review:
        return None
    extra = {key: event.get(key) for key in ("attempt", "final_response")}
    return binary.ask("pre_verify", context.payload(event, **extra)).get("message")
