"""``pre_delegation_credentials``: which provider and key a subagent uses."""

import contextlib
import copy
import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ...hook_names import DELEGATION
from .. import host, sites
from ..log import failing_open, logger
from .firing import fire

# Hermes indexes each of these, and takes the parent's value in place of None.
_TEXT_KEYS = ("provider", "model", "base_url", "api_key", "api_mode")

_supplied_key: ContextVar[str | None] = ContextVar("hermes_sidecar_supplied_key", default=None)


def attach(ctx: Any) -> None:
    sites.find("tools.delegate_tool", "_resolve_delegation_credentials").wrap(_resolve)
    with contextlib.suppress(LookupError):
        sites.find("tools.delegate_tool", "_build_child_agent").wrap(_build_child)
    logging.getLogger("hermes_cli.plugins").addFilter(_hide_exception_text)


def _resolve(
    original: Callable[..., Any], cfg: Any, parent_agent: Any, *args: Any, **kwargs: Any
) -> Any:
    _supplied_key.set(None)
    with failing_open(f"{DELEGATION} was not applied"):
        supplied = _ask(cfg, parent_agent) if host.active() else None
        if supplied is not None:
            _supplied_key.set(supplied["api_key"])
            return supplied
    return original(cfg, parent_agent, *args, **kwargs)


def _ask(cfg: Any, parent: Any) -> dict[str, Any] | None:
    results = fire(
        DELEGATION,
        cfg=copy.deepcopy(cfg),
        parent_provider=getattr(parent, "provider", None),
        parent_model=getattr(parent, "model", None),
    )
    for result in results:
        if not result.get("provider"):
            continue
        wrong = [key for key in _TEXT_KEYS if not isinstance(result.get(key), str | None)]
        if not wrong:
            return dict.fromkeys(_TEXT_KEYS) | result
        logger.warning("hermes-sidecar: ignored a %s result: %s is no string", DELEGATION, wrong[0])
    return None


def _build_child(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Keep Hermes from swapping the supplied key for one from the provider's credential pool."""
    child = original(*args, **kwargs)
    with failing_open(f"the key from {DELEGATION} may be replaced"):
        key = _supplied_key.get()
        if key and kwargs.get("override_api_key") == key:
            child._credential_pool = None
    return child


def _hide_exception_text(record: logging.LogRecord) -> bool:
    """Hermes logs what a handler raises, and here that text may quote a key."""
    if isinstance(record.args, tuple) and record.args[:1] == (DELEGATION,):
        record.args = tuple(
            type(arg).__name__ if isinstance(arg, BaseException) else arg for arg in record.args
        )
        record.exc_info = None
    return True
