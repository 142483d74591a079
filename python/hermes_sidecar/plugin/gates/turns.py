"""Gates on the start and the end of a turn: SessionStart, UserPromptSubmit and Stop."""

import threading
from collections.abc import Callable
from typing import Any

from .. import host
from ..host import Json
from ..log import logger
from . import binary, context

# Hermes fires `pre_verify` only in a turn that changed a file, so every turn pretends to have
# changed this one. The prose suffix keeps Hermes from asking for tests on its account.
_SENTINEL = "hermes-sidecar-stop-gate.txt"
_MAX_SESSIONS = 4096

_lock = threading.Lock()
# The sessions that this process has served, and how often each had been compressed by then.
_compressions: dict[str, int] = {}


def register(ctx: Any) -> None:
    ctx.register_hook("pre_llm_call", _prompt)
    if host.has_hook("pre_verify"):
        ctx.register_hook("pre_verify", _stop)
        host.wrap(host.plugins(), "get_pre_verify_continue_message", "gates", _hide_sentinel)
        ctx.register_hook("post_api_request", _arm_stop)


def _is_background_review() -> bool:
    """Whether this is the extra agent that tends memory, under its parent's session id."""
    return getattr(host.current_agent(), "_memory_write_origin", None) == "background_review"


def _session_source(event: Json) -> str | None:
    """Why a session starts with this prompt, in Claude Code's words, if one does."""
    engine = getattr(host.current_agent(), "context_compressor", None)
    count, session = getattr(engine, "compression_count", 0), event.get("session_id") or ""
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


def _prompt(**event: Any) -> Json | None:
    if _is_background_review():
        return None
    extra = {key: event.get(key) for key in ("user_message", "model")}
    answer = binary.ask(
        "pre_llm_call", context.payload(event, source=_session_source(event), **extra)
    )
    # Without an answer it is not known who listens, so the Stop event is kept.
    stop_gates = "Stop" in answer.get("listening", ["Stop"] if host.active() else [])
    if (agent := host.current_agent()) is not None:
        agent._hermes_sidecar_has_stop_gates = stop_gates
    if stop_gates and not host.has_hook("pre_verify"):
        logger.warning("hermes-sidecar: Stop gates need Hermes 0.18 or later")
    return {"context": answer["context"]} if "context" in answer else None


def _arm_stop(**_: Any) -> None:
    # `pre_llm_call` is too early: Hermes empties the set after it.
    agent = host.current_agent()
    if getattr(agent, "_hermes_sidecar_has_stop_gates", False):
        agent._turn_file_mutation_paths.add(_SENTINEL)


def _hide_sentinel(original: Callable[..., str | None], **event: Any) -> str | None:
    """Let other `pre_verify` hooks fire only when, and with what, they would without us."""
    paths = event.get("changed_paths") or []
    if paths == [_SENTINEL]:
        return (_stop(**event) or {}).get("message")
    return original(**event | {"changed_paths": [path for path in paths if path != _SENTINEL]})


def _stop(**event: Any) -> dict[str, str] | None:
    wanted = getattr(host.current_agent(), "_hermes_sidecar_has_stop_gates", True)
    if not wanted or _is_background_review():
        return None
    extra = {key: event.get(key) for key in ("attempt", "final_response")}
    answer = binary.ask("pre_verify", context.payload(event, **extra))
    return {"action": "continue", "message": answer["message"]} if "message" in answer else None
