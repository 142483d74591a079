"""Calling the handlers of a hook, so that nothing they or we do can fail Hermes."""

from contextvars import ContextVar
from typing import Any

from ...hermes import loader
from ..log import logger

_firing: ContextVar[frozenset[str]] = ContextVar("hermes_sidecar_firing", default=frozenset())
_live: set[str] = set()


def make_live(name: str) -> None:
    """Let :func:`fire` call this hook's handlers."""
    _live.add(name)


def is_native(name: str) -> bool:
    """Whether this Hermes fires the hook itself."""
    return name in loader.declare_hooks()


def fire(name: str, **arguments: Any) -> list[dict[Any, Any]]:
    """The dicts that the hook's handlers return, in the order in which they registered.

    A handler that sets off its own hook, by closing a database say, is not called again.
    """
    if name not in _live or name in _firing.get():
        return []
    token = _firing.set(_firing.get() | {name})
    try:
        results = loader.call_handlers(name, **arguments)
        return [result for result in results if isinstance(result, dict)]
    except (Exception, SystemExit) as error:
        logger.warning("hermes-sidecar: a handler of %s raised %s", name, type(error).__name__)
        return []
    finally:
        _firing.reset(token)


def first_skip(results: list[dict[Any, Any]]) -> dict[Any, Any] | None:
    """The first result that asks to skip. Only ``True`` does, not ``"false"`` or ``1``."""
    return next((result for result in results if result.get("skip") is True), None)
