"""Has the daemon keep the home's files as they are before and after each turn.

The daemon looks while the model thinks, so a turn's first tool seldom has to wait for it.
"""

import threading
from typing import Any

from ..hermes.turns import dispatch
from ..link import CALL, Link, Lost, Unavailable, Unresponsive
from . import host
from .log import logger

_LONGEST_WAIT_SECONDS = 3

# For each home, the request that its tools wait for.
_requests: dict[str, threading.Thread] = {}


def register(ctx: Any) -> None:
    ctx.register_hook("pre_llm_call", _before_turn)
    # A Hermes with middleware may refuse a call while a `pre_tool_call` handler waits in another.
    if dispatch.has_middleware():
        ctx.register_middleware("tool_request", _before_tool)
    else:
        ctx.register_hook("pre_tool_call", _before_tool)
    ctx.register_hook("post_llm_call", _after_turn)


def _before_turn(**_: Any) -> None:
    if host.active():
        _requests[host.home()] = _start(host.home())


def _before_tool(**_: Any) -> None:
    if _requests and (request := _requests.get(home := host.home())):
        request.join(_LONGEST_WAIT_SECONDS)
        if request.is_alive():
            logger.warning("hermes-sidecar: going on before the home's files are all kept")
        if _requests.get(home) is request:
            _requests.pop(home, None)


def _after_turn(**_: Any) -> None:
    if host.active():
        _start(host.home())


def _start(home: str) -> threading.Thread:
    thread = threading.Thread(target=_ask, args=(home,), name="sidecar-files", daemon=True)
    thread.start()
    return thread


def _ask(home: str) -> None:
    try:
        link = Link(home)
        try:
            link.hello(None)
            link.ask(CALL, {"op": "keep_files"})
        finally:
            link.close()
    except (OSError, Lost, Unavailable, Unresponsive) as error:
        # A daemon that starts looks by itself, and `status` tells of one that cannot.
        logger.info("hermes-sidecar: the home's files were not kept for this turn: %r", error)
