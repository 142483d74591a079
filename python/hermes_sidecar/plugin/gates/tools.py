"""Gates on tool calls.

The gates run once, in `tool_request`, which can rewrite the call. `pre_tool_call` then blocks or
asks, and `tool_execution` adds advice to the result. A Hermes without middleware runs them in
`pre_tool_call` and adds the advice in `transform_tool_result`.
"""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import host
from ..host import Json
from . import binary, context
from .advice import with_advice

# Calls that a person refuses never reach their last step, so the oldest entries are dropped.
_MAX_PENDING = 256


class _Gated(NamedTuple):
    """The answer for a call, and the arguments that it holds for."""

    args: int
    answer: Json


class _Directive(dict[str, Any]):
    """A `pre_tool_call` result of ours."""


_lock = threading.Lock()
_pending: dict[Hashable, _Gated] = {}
# For each task that is in `execute_code`, the advice on the calls that its script has made.
_carried: dict[str, list[str]] = {}


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", _before)
    if _has_middleware():
        ctx.register_middleware("tool_request", _request)
        ctx.register_middleware("tool_execution", _execute)
    else:
        ctx.register_hook("transform_tool_result", _transform)
    host.wrap(host.plugins(), "invoke_hook", "gates", _blocks_first)


def _has_middleware() -> bool:
    return hasattr(host.plugins().PluginContext, "register_middleware")


def _key(event: Json) -> Hashable:
    if not _has_middleware():
        # These versions give `pre_tool_call` no call id.
        return event.get("task_id"), event["tool_name"]
    # A call from inside `execute_code` has no id, and takes all its steps on one thread.
    return event.get("task_id"), event.get("tool_call_id") or threading.get_ident()


def _digest(event: Json, args: Any) -> int:
    return hash((event["tool_name"], repr(args)))


def _gate(event: Json, can_modify: bool) -> Json:
    can = ["modify"] if can_modify else []
    if hasattr(host.plugins(), "resolve_pre_tool_block"):
        can.append("ask")
    payload = context.payload(event, event["tool_name"], event["args"])
    answer = binary.ask("pre_tool_call", payload, can)
    if answer.get("decision") == "block":
        answer = {"action": "block", "message": answer["reason"]}
    with _lock:
        _pending[_key(event)] = _Gated(_digest(event, answer.get("args", event["args"])), answer)
        while len(_pending) > _MAX_PENDING:
            del _pending[next(iter(_pending))]
    return answer


def _request(**event: Any) -> Json | None:
    answer = _gate(event, can_modify=True)
    return {"args": answer["args"], "source": "hermes-sidecar"} if "args" in answer else None


def _before(**event: Any) -> Json | None:
    with _lock:
        gated = _pending.get(_key(event)) if _has_middleware() else None
    # Another plugin's rewrite may have won, and then the gates have not seen this call.
    if gated and gated.args == _digest(event, event["args"]):
        answer = gated.answer
    else:
        answer = _gate(event, can_modify=False)
    if answer.get("action") not in ("block", "approve"):
        return None
    return _Directive(
        {key: answer[key] for key in ("action", "message", "rule_key") if key in answer}
    )


def _blocks_first(original: Callable[..., list[Any]], *args: Any, **kwargs: Any) -> list[Any]:
    """Hermes obeys the first directive. Where we gave one, no ask may hide a block or an ask."""
    results = original(*args, **kwargs)
    ours = next((result for result in results if isinstance(result, _Directive)), None)
    if ours is None:
        return results
    directives = [result for result in results if isinstance(result, dict)]
    blocks = [result for result in directives if result.get("action") == "block"]
    for other in directives:
        if other is not ours and other.get("action") == ours["action"] == "approve":
            ours["message"] += f"\n{other.get('message') or ''}"
            ours["rule_key"] += f"+{other.get('rule_key') or kwargs.get('tool_name')}"
    return [*blocks, ours, *results]


def _execute(*, next_call: Callable[[Any], Any], **event: Any) -> Any:
    # In a parallel batch this runs twice, nested. Only the outer run finds the answer.
    with _lock:
        gated = _pending.pop(_key(event), None)
    if gated is None:
        return next_call(event["args"])
    task, started = event.get("task_id") or "", time.monotonic()
    runs_script = event["tool_name"] == "execute_code"
    inner: list[str] = []
    if runs_script:
        _carried[task] = inner
    try:
        result = next_call(event["args"])
    finally:
        if runs_script:
            _carried.pop(task, None)
    duration_ms = int((time.monotonic() - started) * 1000)
    result, advice = _after(event | {"result": result, "duration_ms": duration_ms}, gated.answer)
    # The model never sees what a script's calls return, so its result carries their advice.
    if not event.get("tool_call_id") and (outer := _carried.get(task)) is not None:
        outer.extend(advice)
        return result
    return with_advice(result, advice + inner)


def _transform(**event: Any) -> Any:
    with _lock:
        gated = _pending.pop(_key(event), None)
    result = with_advice(*_after(event, gated.answer)) if gated else event["result"]
    return None if result is event["result"] else result


def _after(event: Json, before: Json) -> tuple[Any, list[str]]:
    """The result as PostToolUse gates leave it, and all the advice on the call."""
    after: Json = {}
    if "PostToolUse" in before.get("listening", ()):
        extra = {key: event.get(key) for key in ("result", "duration_ms")}
        payload = context.payload(event, event["tool_name"], event["args"], **extra)
        after = binary.ask("post_tool_call", payload)
    advice = [answer["context"] for answer in (before, after) if "context" in answer]
    return after.get("result", event["result"]), advice
