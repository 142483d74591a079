"""The questions that Hermes puts to the user about a tool call.

Hermes's own hook, ``pre_approval_request``, names no call and cannot refuse. So the functions that
put a question are wrapped, but only once a call needs that.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ..agent import has_hook
from . import TAG, if_present, logger

WAITING_HOOK = "on_human_input_request"
_YES = ("once", "session", "always")


@dataclass
class Questions:
    """What to do when Hermes asks about one call."""

    objection: Callable[[], str | None]
    """Gives the reason to refuse in the user's place, if there is one."""
    announce: Callable[[], None]
    """Called when the user is about to be asked, if Hermes has no hook for that."""
    report: Callable[[str], None]
    """Takes what became of the question that a plugin raised."""
    call: str | None = None
    """The part of that question which shows the call, if the gates raised it."""
    foreseen: str | None = None
    """Hermes's own reason to ask, if the question that a plugin raises shows it too."""
    agreed: bool = False
    """Whether a person has said yes to that question. "Always", from an earlier call, is not it."""
    choice: str | None = None
    refusal: str | None = None


_current: ContextVar[Questions | None] = ContextVar("hermes_sidecar_questions", default=None)
_thread = threading.local()


def announces_waiting() -> bool:
    """Whether Hermes fires a hook when it waits for the user."""
    return has_hook(WAITING_HOOK)


def own_reason(command: str) -> str | None:
    """Why Hermes's own approvals flag this command, if they do."""
    flag = if_present("flag_command")
    is_flagged, _, reason = flag.value(command) if flag else (False, None, None)
    return reason if is_flagged else None


def expect(questions: Questions | None) -> None:
    """Say which call an ``approve`` directive on this thread is about, from ``pre_tool_call``."""
    if questions is not None:
        _attach()
    _thread.expected = questions


@contextmanager
def about(questions: Questions | None) -> Iterator[None]:
    """Say which call is running, for the questions that its tool raises."""
    token = _current.set(questions)
    try:
        yield
    finally:
        _current.reset(token)


@functools.cache
def _attach() -> None:
    for row, wrapper in (
        ("ask_for_a_plugin", _for_a_plugin),
        ("ask_at_terminal", _at_terminal),
        ("ask_in_gateway", _in_gateway),
    ):
        if site := if_present(row):
            site.wrap(wrapper, TAG)


def _for_a_plugin(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    questions = vars(_thread).pop("expected", None)
    if questions is None:
        return original(*args, **kwargs)
    # This is the question that foresees Hermes's own, so it is asked with nothing foreseen.
    own = Questions(questions.objection, questions.announce, questions.report, questions.call)
    with about(own):
        result = original(*args, **kwargs)
    questions.agreed = own.agreed
    # Without a choice, a mode such as --yolo or an earlier "always" has settled it.
    questions.report(own.choice or ("approved" if result.get("approved") else "refused"))
    return result | {"message": own.refusal} if own.refusal else result


def _at_terminal(
    original: Callable[..., str], command: str, description: str, *args: Any, **kwargs: Any
) -> str:
    choice = _in_users_place(description, bool(kwargs.get("smart_denied")))
    if choice is None:
        call = (questions := _current.get()) and questions.call
        if call and kwargs.get("approval_callback"):
            command, description = _for_the_box(call, description)
        choice = original(command, description, *args, **kwargs)
        _note(choice)
    return choice


def _for_the_box(call: str, question: str) -> tuple[str, str]:
    """The command and the description for Hermes's approval box.

    A line break or a tab breaks its border, and it cuts a long description short.
    """
    reasons = question.replace(f"\n{call}", "", 1)
    return call.replace("\n", " ↵ ").replace("\t", " "), " ".join(reasons.split())


def _in_gateway(
    original: Callable[..., Any], session: str, send: Any, data: Any, *args: Any, **kwargs: Any
) -> Any:
    if choice := _in_users_place(data.get("description"), bool(data.get("smart_denied"))):
        return {"resolved": True, "choice": choice, "reason": None}
    decision = original(session, send, data, *args, **kwargs)
    _note(decision.get("choice") if decision.get("resolved") else "timeout")
    return decision


def _in_users_place(reason: str | None, reviewer_objects: bool) -> str | None:
    """The choice, if the user need not be asked."""
    questions = _current.get()
    if questions is None:
        return None
    foreseen, questions.foreseen = questions.foreseen, None
    # Any other reason, or an objection from Hermes's reviewing model, is news to the user.
    if questions.agreed and foreseen and reason == foreseen and not reviewer_objects:
        logger.info("hermes-sidecar: the user has just approved this call (%s)", reason)
        return "once"
    questions.refusal = questions.objection()
    if questions.refusal:
        return "deny"
    if not announces_waiting():
        questions.announce()
    return None


def _note(choice: str | None) -> None:
    if questions := _current.get():
        questions.choice, questions.agreed = choice, choice in _YES
