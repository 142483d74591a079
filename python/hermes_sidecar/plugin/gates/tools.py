"""Gates on tool calls.

The gates run once, in `tool_request`, which can rewrite the call. `pre_tool_call` then blocks or
asks, and `tool_execution` adds advice to the result. Up to 0.19 those come in that order; later,
`pre_tool_call` fires inside `tool_execution`. A Hermes without middleware runs the gates in
`pre_tool_call` and adds the advice in `transform_tool_result`.
"""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

from ...hermes.turns import approvals, dispatch, session
from ..host import Json
from .advice import with_advice
from .call import Call

# A call that is refused may never reach its last step, so the oldest entries are dropped.
_MAX_PENDING = 256

_lock = threading.Lock()
_pending: dict[Hashable, Call] = {}
# For each task that is in `execute_code`, the advice on the calls that its script has made.
_carried: dict[str, list[str]] = {}


def register(ctx: Any) -> None:
    dispatch.have_last_word(ctx, "pre_tool_call", _before)
    if dispatch.has_middleware():
        ctx.register_middleware("tool_request", _request)
        ctx.register_middleware("tool_execution", _execute)
        ctx.register_hook("post_tool_call", _note_refusal)
    else:
        ctx.register_hook("transform_tool_result", _transform)


def _key(event: Json) -> Hashable:
    # Without middleware, `pre_tool_call` gets no call id. A call from inside `execute_code` has
    # none either, and takes all its steps on one thread.
    call = dispatch.has_middleware() and (event.get("tool_call_id") or threading.get_ident())
    return event.get("task_id"), event["tool_name"], call


def _begin(event: Json) -> Call:
    with _lock:
        call = _pending[_key(event)] = Call(event)
        while len(_pending) > _MAX_PENDING:
            del _pending[next(iter(_pending))]
    return call


def _abilities(can_modify: bool) -> list[str]:
    return [name for name, can in (("modify", can_modify), ("ask", dispatch.can_ask())) if can]


def _request(**event: Any) -> Json | None:
    call = _begin(event)
    with call.lock:
        rewritten = call.gate(event["args"], _abilities(can_modify=True))
    return None if rewritten is None else {"args": rewritten, "source": "hermes-sidecar"}


def _before(event: Json, others: list[Any] | None) -> list[Any]:
    call = (dispatch.has_middleware() and _pending.get(_key(event))) or _begin(event)
    results, args = _as_modified(others or [], event["args"])
    with call.lock:
        # Another plugin may have rewritten the call, and then the gates have not seen it.
        if not call.is_gated_for(args):
            can_modify = others is not None and dispatch.can_modify()
            if (rewritten := call.gate(args, _abilities(can_modify))) is not None:
                # `modify` cannot take an argument away, but Hermes's tools read null as absent.
                results.append({"action": "modify", "args": dict.fromkeys(args) | rewritten})
        ours = call.directive()
    is_watched = ours is not None or call.is_heard("PermissionRequest", "Notification")
    approvals.expect(call.questions if is_watched else None)
    if ours is None:
        return results
    # Hermes puts only the first question, and up to 0.20 obeys that even if a block follows.
    if ours["action"] == "approve":
        for other in _directives(results, "approve"):
            ours["message"] += f"\n{other.get('message') or ''}"
            ours["rule_key"] += f"+{other.get('rule_key') or call.tool}"
    return [*_directives(results, "block"), *_directives(results, "modify"), ours]


def _directives(results: list[Any], action: str) -> list[Json]:
    return [each for each in results if isinstance(each, dict) and each.get("action") == action]


def _as_modified(results: list[Any], args: Json) -> tuple[list[Any], Json]:
    """The results that Hermes is to get, and the arguments that the call then has."""
    changes = _directives(results, "modify")
    if changes and not dispatch.can_modify():
        return [result for result in results if result not in changes], args
    for change in changes:
        if isinstance(change.get("args"), dict):
            args = args | change["args"]
    return list(results), args


def _note_refusal(**event: Any) -> None:
    if event.get("status") == "blocked" and (call := _pending.get(_key(event))):
        call.was_refused = True


def _execute(*, next_call: Callable[[Any], Any], **event: Any) -> Any:
    call = _pending.get(_key(event)) or _begin(event)
    # In a parallel batch this can run twice, nested.
    if call.is_running:
        return next_call(event["args"])
    call.is_running = True
    task, started = event.get("task_id") or "", time.monotonic()
    inner: list[str] = []
    if call.tool == session.SCRIPT:
        _carried[task] = inner
    elif call.tool == session.QUESTION and not approvals.announces_waiting():
        call.announce("clarify")
    try:
        with approvals.about(call.questions):
            result = next_call(event["args"])
    finally:
        with _lock:
            _pending.pop(_key(event), None)
        if call.tool == session.SCRIPT:
            _carried.pop(task, None)
    result, advice = call.finish(result, int((time.monotonic() - started) * 1000))
    # The model never sees what a script's calls return, so its result carries their advice.
    if not event.get("tool_call_id") and (outer := _carried.get(task)) is not None:
        outer.extend(advice)
        return result
    return with_advice(result, advice + inner)


def _transform(**event: Any) -> Any:
    with _lock:
        call = _pending.pop(_key(event), None)
    if call is None:
        return None
    result = with_advice(*call.finish(event["result"], event.get("duration_ms")))
    return None if result is event["result"] else result
