"""The moments at which Hermes shortens a conversation, and which of them can be put off.

A veto works only where Hermes asks whether compression is due, which it does before automatic
compression. Inside the compression itself it would also stop recovery from an overflow, after
which the gateway resets the session. There the policy only gets notice.
"""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from .lookup import Missing, Site, optional, required
from .on_demand import OnDemand

_TAG = "hooks"
_logger = logging.getLogger("hermes_sidecar")


class Compression(NamedTuple):
    """A compression that is about to start."""

    agent: Any
    session_id: str
    message_count: int
    trigger: str = "auto"
    """``manual`` if the user asked for it."""
    focus_topic: str | None = None
    """What the user asked the summary to keep."""


class Policy(Protocol):
    """Decides for the sidecar. No method may raise, and one that objects returns the reason."""

    def veto(self, compression: Compression) -> str | None:
        """A compression is due, and can be put off."""

    def notice(self, compression: Compression) -> None:
        """A compression is about to run, whatever the policy says."""

    def hold(self, session: str) -> str | None:
        """Hermes may trim old messages, short of a compression."""


@dataclass
class _Turn:
    agent: Any
    policy: Policy
    # The turn's own list, once Hermes has passed it to a call that is wrapped here.
    messages: list[Any]
    # The policy has agreed to the compression that is about to start.
    agreed: bool = False
    # Why the policy put off the last compression, until the next request.
    vetoed: str | None = None
    # An overflow has forced a compression, and no request has followed. If Hermes finds that the
    # result still does not fit, it asks whether another is due, and a "no" would end the turn.
    recovering: bool = False
    # The engine is running, so a question now is its own and not Hermes's.
    in_engine: bool = False


_turn: ContextVar[_Turn | None] = ContextVar("hermes_sidecar_turn", default=None)


def listen(ctx: Any) -> None:
    """Be ready to follow each turn's requests. Call it while the plugin loads."""
    _requests.offer(ctx)


def watch(policy: Policy) -> None:
    """Put every compression before the policy."""
    required("run_turn").wrap(functools.partial(_run_turn, policy), _TAG)
    required("compress").wrap(functools.partial(_compress, policy), _TAG)
    if idle := optional("idle_compression_is_due"):
        idle.wrap(_is_due_when_idle, _TAG)
    if compact := optional("compact_one_exchange"):
        compact.wrap(_compact_one_exchange, _TAG)
    try:
        tool_calls = required("run_tool_calls")
    except Missing:
        return
    tool_calls.wrap(_note_messages, _TAG)


def _run_turn(
    policy: Policy, original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any
) -> Any:
    # The arguments are the user's message, the system message and the history.
    history = kwargs.get("conversation_history", args[2] if len(args) > 2 else None)
    _watch_engine(agent)
    token = _turn.set(_Turn(agent, policy, [*(history or ()), {"role": "user"}]))
    try:
        return original(agent, *args, **kwargs)
    finally:
        _turn.reset(token)


def _note_messages(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    # The arguments are the assistant's message and the turn's list, which Hermes appends to.
    messages = kwargs.get("messages", args[1] if len(args) > 1 else None)
    if (turn := _turn_of(agent)) and isinstance(messages, list):
        turn.messages = messages
    _watch_engine(agent)
    return original(agent, *args, **kwargs)


def _before_request(**_: Any) -> None:
    if turn := _turn.get():
        # The last check at the start of a turn can say yes and then not compress.
        turn.agreed, turn.vetoed, turn.recovering = False, None, False
        _watch_engine(turn.agent)


# Until a compression is due, a request has nothing to reset.
_requests = OnDemand("pre_api_request", _before_request)


def _watch_engine(agent: Any) -> None:
    """Wrap the engine's class: an engine may be any plugin's, and a handler may swap it."""
    engine = type(_engine_of(agent))
    for method, wrapper in (
        ("should_compress", _is_due),
        ("should_compress_preflight", _is_due),
        ("should_compress_info", _explain),
        ("prune_tool_results_only", _prune),
    ):
        try:
            if hasattr(engine, method):
                Site(engine, method).wrap(wrapper, _TAG)
        except (AttributeError, TypeError) as error:
            _logger.warning("hermes-sidecar: this context engine cannot be vetoed: %s", error)


def _is_due(original: Callable[..., Any], engine: Any, *args: Any, **kwargs: Any) -> Any:
    turn = _turn_asking(engine)
    if turn is None:
        return original(engine, *args, **kwargs)
    with _in_engine(turn):
        return original(engine, *args, **kwargs) and _may_compress(turn)


def _is_due_when_idle(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    turn = _turn.get()
    return original(*args, **kwargs) and (turn is None or _may_compress(turn))


def _may_compress(turn: _Turn) -> bool:
    if turn.recovering:
        return True
    _requests.start()
    due = Compression(turn.agent, _session_of(turn.agent), len(turn.messages))
    turn.vetoed = turn.policy.veto(due)
    turn.agreed = turn.vetoed is None
    _watch_engine(turn.agent)
    return turn.agreed


def _explain(original: Callable[..., Any], engine: Any, *args: Any, **kwargs: Any) -> Any:
    """Hermes tells the user why it does not compress, and would blame its limit on attempts."""
    turn = _turn_asking(engine)
    if turn is None:
        return original(engine, *args, **kwargs)
    if turn.vetoed:
        return False, turn.vetoed
    with _in_engine(turn):
        return original(engine, *args, **kwargs)


def _prune(
    original: Callable[..., Any], engine: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    turn = _turn_asking(engine)
    # Hermes calls this after every round of tools, even where pruning is off.
    if turn and getattr(engine, "proactive_prune_tokens", True) and _is_held(turn):
        return messages, 0
    return original(engine, messages, *args, **kwargs)


def _compact_one_exchange(
    original: Callable[..., Any], engine: Any, messages: Any, *args: Any, **kwargs: Any
) -> Any:
    turn = _turn_asking(engine)
    return messages if turn and _is_held(turn) else original(engine, messages, *args, **kwargs)


def _is_held(turn: _Turn) -> bool:
    return bool(turn.vetoed or turn.policy.hold(_session_of(turn.agent)))


def _compress(
    policy: Policy, original: Callable[..., Any], agent: Any, messages: Any, *a: Any, **k: Any
) -> Any:
    turn = _turn_of(agent) or _Turn(agent, policy, messages)
    _requests.start()
    with _in_engine(turn):
        if not turn.agreed:
            turn.recovering = True
            # Some of the manual commands do not force it, but those pass a topic, if only None.
            trigger = "manual" if k.get("force") or "focus_topic" in k else "auto"
            topic = k.get("focus_topic")
            policy.notice(Compression(agent, _session_of(agent), len(messages), trigger, topic))
            _watch_engine(agent)
        turn.agreed = False
        result = original(agent, messages, *a, **k)
    if isinstance(result, tuple):
        turn.messages = result[0]
    return result


def _session_of(agent: Any) -> str:
    return getattr(agent, "session_id", None) or ""


def _engine_of(agent: Any) -> Any:
    return getattr(agent, "context_compressor", None)


def _turn_of(agent: Any) -> _Turn | None:
    turn = _turn.get()
    return turn if turn is not None and turn.agent is agent else None


def _turn_asking(engine: Any) -> _Turn | None:
    """The running turn, if a call to this engine now is Hermes's."""
    turn = _turn.get()
    return turn if turn and not turn.in_engine and engine is _engine_of(turn.agent) else None


@contextmanager
def _in_engine(turn: _Turn) -> Iterator[None]:
    before, turn.in_engine = turn.in_engine, True
    try:
        yield
    finally:
        turn.in_engine = before
