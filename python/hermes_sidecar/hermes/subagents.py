"""Where Hermes decides which provider and key a subagent uses."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .lookup import required

# Hermes indexes each of these, and takes the parent's value in place of None.
TEXT_KEYS = ("provider", "model", "base_url", "api_key", "api_mode")

Supply = Callable[[Any, str | None, str | None], dict[str, Any] | None]

# Hermes may resolve the credentials of several routes before it builds the first subagent.
_supplied_keys: ContextVar[frozenset[str]] = ContextVar(
    "hermes_sidecar_supplied_keys", default=frozenset()
)


def watch(supply: Supply) -> None:
    """Ask ``supply(settings, parent_provider, parent_model)`` first. None leaves it to Hermes."""

    def resolve(
        original: Callable[..., Any], cfg: Any, parent_agent: Any, *args: Any, **kwargs: Any
    ) -> Any:
        provider, model = (getattr(parent_agent, name, None) for name in ("provider", "model"))
        supplied = supply(cfg, provider, model)
        if supplied is None:
            return original(cfg, parent_agent, *args, **kwargs)
        if key := supplied.get("api_key"):
            _supplied_keys.set(_supplied_keys.get() | {key})
        return dict.fromkeys(TEXT_KEYS) | supplied

    required("build_subagent").wrap(_keep_supplied_key, "hooks")
    required("resolve_subagent_credentials").wrap(resolve, "hooks")


def _keep_supplied_key(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Keep Hermes from swapping the supplied key for one from the provider's credential pool."""
    child = original(*args, **kwargs)
    if kwargs.get("override_api_key") in _supplied_keys.get():
        child._credential_pool = None
    return child
