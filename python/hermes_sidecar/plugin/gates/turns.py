"""Gates on the start and the end of a turn, in the main agent and in subagents."""

import json
import threading
from typing import Any

from ...hermes.turns import dispatch, environments, prompts, stop
from ...hermes.turns.session import current_turn
from ...switch import is_on
from .. import host
from ..host import Json
from ..log import failing_open, logger
from . import binary, context, resident

_MAX_SESSIONS = 4096

_lock = threading.Lock()
# The sessions that this process has served, and how often each had been compressed by then.
_compressions: dict[str, int] = {}


def register(ctx: Any) -> None:
    dispatch.have_last_word(ctx, "pre_llm_call", _prompt)
    with failing_open("a denied prompt cannot be withheld"):
        prompts.watch(_judge)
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


def may_be_refused(home: str | None, prompt: Any) -> bool:
    """Whether a gate may refuse the prompt, in this home or else the one being served."""
    with failing_open("cannot tell whether there are gates on prompts"):
        home = str(home or host.home())
        if not is_on(home):
            return False
        payload = {"hook_event_name": "listening", "extra": {"user_message": prompt}}
        answer = resident.ask(home, json.dumps(payload).encode(), (), after_death=False)
        return "UserPromptSubmit" in answer["listening"]
    return True


def _is_gated() -> bool:
    return not current_turn().is_background_review and host.active()


def _ask(hook: str, event: Json, source: str | None, can: tuple[str, ...] = ()) -> Json:
    extra = {key: event.get(key) for key in ("user_message", "model", "mid_turn")}
    payload = context.payload(event, source=source, **extra)
    answer = binary.ask(hook, payload, can)
    if file := answer.get("env_file"):
        environments.run_in_terminal(payload["session_id"], file)
    return answer


def _judge(event: Json) -> Json:
    """The gates' answer to a prompt that the agent has not taken yet."""
    if not _is_gated():
        return {}
    source = None if event.get("mid_turn") else _session_source(event)
    answer = _ask("pre_llm_call", event, source, ("withhold",))
    if source and "message" in answer:
        # Its context would be lost with the prompt, so the session starts with the next one.
        with _lock:
            _compressions.pop(event.get("session_id") or "", None)
    return answer


def _prompt(event: Json, others: list[Any] | None) -> list[Any]:
    results = others or []
    if not _is_gated():
        stop.want(False)
        return results
    answer, source = prompts.answer_for_this_turn(), _session_source(event)
    answers = [_ask("pre_llm_call", event, source) if answer is None else answer]
    # Hermes may have compressed the session since the prompt was judged.
    if answer is not None and source == "compact":
        answers.insert(0, _ask("on_session_start", event, source))
    # Without an answer it is not known who listens, so the Stop event is kept.
    stop_gates = not {"Stop", "SubagentStop"}.isdisjoint(answers[-1].get("listening", ["Stop"]))
    stop.want(stop_gates)
    if stop_gates and not stop.exists():
        logger.warning("hermes-sidecar: Stop gates need Hermes 0.18 or later")
    text = "\n".join(each["context"] for each in answers if "context" in each)
    return [*results, {"context": text}] if text else results


def _objection(event: Json) -> str | None:
    if current_turn().is_background_review:
        return None
    extra = {key: event.get(key) for key in ("attempt", "final_response")}
    return binary.ask("pre_verify", context.payload(event, **extra)).get("message")
