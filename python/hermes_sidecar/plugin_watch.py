"""Saying so when Hermes has loaded its plugins without ours, which cannot then speak for itself."""

import functools

from .hermes import agent, loader
from .switch import is_on
from .upkeep import warn

_warn_once = functools.cache(warn)


def attach() -> None:
    loader.when_left_out(_tell)


def _tell(cause: str) -> None:
    if is_on(agent.home()):
        _warn_once(
            f"its gates, editor and alerts are off, since Hermes did not load its plugin: {cause}."
            " Run `hermes-sidecar setup`, or `hermes plugins disable hermes-sidecar` to do without."
        )
