"""How Hermes calls hooks, and which of their answers it obeys."""

import functools
import json
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import TAG, if_present, logger

Json = dict[str, Any]
# Takes a hook's arguments and what its other handlers returned, and gives the list that Hermes
# gets. The results are None if they are out of reach, and then only the first in the list counts.
Decide = Callable[[Json, list[Any] | None], list[Any]]


class _Deferred(NamedTuple):
    decide: Decide
    event: Json


_dispatching: ContextVar[str | None] = ContextVar("hermes_sidecar_dispatching", default=None)


def have_last_word(ctx: Any, hook: str, decide: Decide) -> None:
    """Handle a hook after all its other handlers, on the thread that fired it.

    Hermes abandons a handler after 30 s, and then skips it for a minute. A gate has a timeout of
    its own, which may be longer, so the handler only leaves word that ``decide`` is due.
    """

    def gates(**event: Any) -> Any:
        if _dispatching.get() == hook:
            return _Deferred(decide, event)
        return next(iter(decide(event, None)), None)

    if dispatcher := if_present("dispatch_hook"):
        dispatcher.wrap(_dispatch, TAG)
    ctx.register_hook(hook, gates)


def _dispatch(original: Callable[..., list[Any]], hook_name: str, **event: Any) -> list[Any]:
    token = _dispatching.set(hook_name)
    try:
        returned = original(hook_name, **event)
    finally:
        _dispatching.reset(token)
    results = [result for result in returned if not isinstance(result, _Deferred)]
    for deferred in (result for result in returned if isinstance(result, _Deferred)):
        try:
            results = deferred.decide(deferred.event, results)
        except Exception:
            # If this raised, Hermes would also drop what the other handlers said.
            logger.warning("hermes-sidecar: the gates failed at %s", hook_name, exc_info=True)
    return results


def has_middleware() -> bool:
    return if_present("add_middleware") is not None


def can_ask() -> bool:
    """Whether ``pre_tool_call`` may answer ``approve``."""
    return if_present("approve_directive") is not None


def can_modify() -> bool:
    """Whether ``pre_tool_call`` may answer ``modify``, which sets some of a call's arguments."""
    return if_present("modify_directive") is not None


def mark_shell_hook_payloads(mark: Callable[[], Json]) -> None:
    """Add the fields that ``mark`` gives to the ``extra`` of each payload for a shell hook."""
    if site := if_present("shell_hook_payload"):
        site.wrap(functools.partial(_marked, mark), TAG)


def _marked(mark: Callable[[], Json], original: Callable[..., str], *a: Any, **k: Any) -> str:
    text = original(*a, **k)
    if not (fields := mark()):
        return text
    payload = json.loads(text)
    payload.setdefault("extra", {}).update(fields)
    return json.dumps(payload, ensure_ascii=False)
