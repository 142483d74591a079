"""Keeping a prompt from the model and from state.db.

``pre_llm_call`` cannot refuse a prompt, and by then Hermes has logged it and may have sent it to be
summarised. So the agent's ways in are wrapped: a new turn, and text typed into a running one.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any

from ..agent import serving, with_first_agent
from ..lookup import optional, required
from . import TAG, if_present, logger
from .dispatch import Json
from .session import tell_user

_WITHHELD = "A gate withheld this message from the model."
_PARAMETERS = (
    "user_message",
    "system_message",
    "conversation_history",
    "task_id",
    "stream_callback",
    "persist_user_message",
)
_TURN_CONTEXT = "_hermes_sidecar_turn_context"

# Takes the arguments that `pre_llm_call` would get, with `mid_turn`. Its answer has a `message` if
# the prompt is refused.
Judge = Callable[[Json], Json]

_answer: ContextVar[Json | None] = ContextVar("hermes_sidecar_prompt_answer", default=None)
_is_judged: ContextVar[bool] = ContextVar("hermes_sidecar_prompt_is_judged", default=False)


def watch(judge: Judge) -> None:
    """Show each prompt to ``judge`` before the agent takes it."""

    def attach() -> None:
        required("take_prompt").wrap(functools.partial(_new_turn, judge), TAG)
        for row in ("steer_turn", "redirect_turn"):
            if site := if_present(row):
                site.wrap(functools.partial(_mid_turn, judge), TAG)

    with_first_agent(attach)


def answer_for_this_turn() -> Json | None:
    """What the judge said of the running turn's prompt, if it was asked."""
    return _answer.get()


def _event(agent: Any, prompt: Any, **more: Any) -> Json:
    known = {key: getattr(agent, key, None) for key in ("session_id", "model", "platform")}
    return known | {"user_message": prompt} | more


def _ask(judge: Judge, agent: Any, event: Json) -> Json | None:
    try:
        with serving(agent):
            return judge(event)
    except Exception:
        logger.warning("hermes-sidecar: the gates failed on a prompt", exc_info=True)
        return None


def _new_turn(
    judge: Judge, original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any
) -> Any:
    given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
    history = given.get("conversation_history") or []
    # The second is what the user typed, where Hermes has added notes of its own to the first.
    prompt = given.get("persist_user_message") or given.get("user_message")
    event = _event(agent, prompt, task_id=given.get("task_id"), is_first_turn=not history)
    answer = _ask(judge, agent, event)
    if answer and (reason := answer.get("message")):
        return _refused_turn(agent, history, reason)
    token = _answer.set(answer)
    # Text that is typed into the turn comes on another thread, which may serve another profile.
    setattr(agent, _TURN_CONTEXT, copy_context())
    try:
        return original(agent, *args, **kwargs)
    finally:
        setattr(agent, _TURN_CONTEXT, None)
        _answer.reset(token)


def _refused_turn(agent: Any, history: list[Any], reason: str) -> Json:
    # The CLI would store this as it closes.
    agent._pending_cli_user_message = None
    # Up to 0.19, Hermes's front ends ask a model for a title after the turn.
    if site := if_present("title_session"):
        site.wrap(_no_title, TAG)
    # Not `failed`, for which the gateway would guess a cause and suggest a retry.
    return {
        "final_response": f"{_WITHHELD}\n{reason}",
        "messages": list(history),
        "api_calls": 0,
        "completed": False,
    }


def _no_title(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    texts = (each for each in (*args, *kwargs.values()) if isinstance(each, str))
    return None if any(_WITHHELD in text for text in texts) else original(*args, **kwargs)


def _mid_turn(judge: Judge, original: Callable[..., bool], agent: Any, text: str) -> bool:
    # A redirect may turn into a steer.
    if text and not _is_judged.get():
        running = getattr(agent, _TURN_CONTEXT, None)
        context = copy_context() if running is None else running.copy()
        answer = context.run(_ask, judge, agent, _event(agent, text, mid_turn=True))
        if answer and (reason := answer.get("message")):
            with serving(agent):
                tell_user(f"{_WITHHELD}\n{reason}")
            # Told that the text was not taken, Hermes stops the turn and makes it the next prompt.
            # That is right only if the turn has just ended.
            return running is not None
    token = _is_judged.set(True)
    try:
        return original(agent, text)
    finally:
        _is_judged.reset(token)


def defer_storing(may_be_refused: Callable[[str | None, Any], bool]) -> None:
    """Keep the terminal UI and the desktop app from storing a prompt that gates have yet to see.

    They store it on arrival, before plugins load. If that is skipped, its turn stores it.
    ``may_be_refused`` takes the session's home, or None for the process's own, and the prompt.
    """

    def store(original: Callable[..., Any], session: Json, text: Any, *a: Any, **k: Any) -> Any:
        if may_be_refused(session.get("profile_home"), text):
            return None
        return original(session, text, *a, **k)

    server, early = optional("desktop_server"), optional("store_prompt_early")
    if server and early:
        # The server runs a copy of the function that is bound to its own globals.
        server._replace(name=early.name).wrap(store, TAG)
