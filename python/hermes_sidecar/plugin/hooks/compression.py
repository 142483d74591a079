"""``pre_compression``, and the veto of a lease.

A veto works only in the engine's ``should_compress``, which Hermes asks before automatic
compression and at no other time. Inside ``compress_context`` it would also stop recovery from
an overflow, after which the gateway resets the session. There the hook only gives notice.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ... import control
from ...hook_names import COMPRESSION
from .. import host, sites
from ..log import failing_open, logger
from .firing import fire, first_skip


@dataclass
class _Turn:
    agent: Any
    # The hook has fired for the compression that is about to start.
    announced: bool = False
    # The engine is running, so a `should_compress` now is its own and not Hermes's question.
    in_engine: bool = False


_turn: ContextVar[_Turn | None] = ContextVar("hermes_sidecar_turn", default=None)


def attach(ctx: Any) -> None:
    sites.find("agent.context_engine", "ContextEngine.should_compress")
    turn = sites.agent_function("agent.conversation_loop", "run_conversation", "run_conversation")
    compress = sites.agent_function(
        "agent.conversation_compression", "compress_context", "_compress_context"
    )
    turn.wrap(_run_turn)
    compress.wrap(_compress)


def _run_turn(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    with failing_open(f"{COMPRESSION} may miss an overflow"):
        sites.Site(type(agent), "_build_api_kwargs").wrap(_before_request)
    _guard_engine(agent)
    token = _turn.set(_Turn(agent))
    try:
        return original(agent, *args, **kwargs)
    finally:
        _turn.reset(token)


def _before_request(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    turn = _turn_of(agent)
    if turn is not None:
        # The last check at the start of a turn can say yes and then not compress.
        turn.announced = False
        _guard_engine(agent)
    return original(agent, *args, **kwargs)


def _guard_engine(agent: Any) -> None:
    """Wrap the engine's class: an engine may be any plugin's, and a handler may swap it."""
    with failing_open("this context engine cannot be vetoed"):
        engine = getattr(agent, "context_compressor", None)
        if engine is not None:
            sites.Site(type(engine), "should_compress").wrap(_should_compress)


def _should_compress(original: Callable[..., Any], engine: Any, *args: Any, **kwargs: Any) -> Any:
    turn = _turn.get()
    if turn is None or turn.in_engine or engine is not turn.agent.context_compressor:
        return original(engine, *args, **kwargs)
    with _in_engine(turn):
        due = original(engine, *args, **kwargs)
        with failing_open(f"{COMPRESSION} was not applied"):
            if due and host.active() and _is_vetoed(turn):
                return False
    return due


def _is_vetoed(turn: _Turn) -> bool:
    session = turn.agent.session_id
    # Leases come first, so that handlers do not prepare for a compression that will not run.
    why = _lease_on(session)
    if why is None and (skip := first_skip(_announce(turn.agent, _message_count(turn.agent)))):
        why = f"a plugin vetoed it: {skip.get('reason') or 'no reason given'}"
    if why is not None:
        logger.info("hermes-sidecar: skipped compression of session %s, as %s", session, why)
    turn.announced = why is None
    return why is not None


def _lease_on(session: str | None) -> str | None:
    with failing_open("cannot read the leases"):
        if session:
            leases = control.request(host.home(), {"op": "leases", "session": session})
            held = [f"{each['holder']} holds a lease ({each['reason']})" for each in leases]
            return " and ".join(held) or None
    return None


def _compress(
    original: Callable[..., Any], agent: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    turn = _turn_of(agent) or _Turn(agent)
    with _in_engine(turn):
        with failing_open(f"{COMPRESSION} was not fired"):
            if not turn.announced and host.active() and first_skip(_announce(agent, len(messages))):
                logger.info(
                    "hermes-sidecar: compressing session %s despite a plugin's veto, "
                    "which holds only at the threshold",
                    agent.session_id,
                )
        turn.announced = False
        return original(agent, messages, *args, **kwargs)


def _announce(agent: Any, count: int) -> list[dict[Any, Any]]:
    results = fire(COMPRESSION, agent=agent, session_id=agent.session_id, message_count=count)
    if _turn_of(agent) is not None:
        _guard_engine(agent)
    return results


def _message_count(agent: Any) -> int:
    """The agent's own list lags by a round; the one in the loop that asked us does not."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if "messages" in frame.f_code.co_varnames + frame.f_code.co_cellvars:
            messages = frame.f_locals.get("messages")
            if isinstance(messages, list):
                return len(messages)
        frame = frame.f_back
    return len(getattr(agent, "_session_messages", ()))


def _turn_of(agent: Any) -> _Turn | None:
    turn = _turn.get()
    return turn if turn is not None and turn.agent is agent else None


@contextmanager
def _in_engine(turn: _Turn) -> Iterator[None]:
    before, turn.in_engine = turn.in_engine, True
    try:
        yield
    finally:
        turn.in_engine = before
