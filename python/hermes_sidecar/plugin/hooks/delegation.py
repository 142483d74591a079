"""``pre_delegation_credentials``: which provider and key a subagent uses."""

import copy
from typing import Any

from ...hermes import loader, subagents
from ...hook_names import DELEGATION
from .. import host
from ..log import failing_open, logger
from .firing import fire


def attach(ctx: Any) -> None:
    # The text of a handler's exception may quote a key.
    loader.hide_exception_text(DELEGATION)
    subagents.watch(_supply)


def _supply(cfg: Any, provider: str | None, model: str | None) -> dict[str, Any] | None:
    with failing_open(f"{DELEGATION} was not applied"):
        if host.active():
            cfg = copy.deepcopy(cfg)
            results = fire(DELEGATION, cfg=cfg, parent_provider=provider, parent_model=model)
            return next(filter(_counts, results), None)
    return None


def _counts(result: dict[str, Any]) -> bool:
    if not result.get("provider"):
        return False
    wrong = [key for key in subagents.TEXT_KEYS if not isinstance(result.get(key), str | None)]
    if wrong:
        logger.warning("hermes-sidecar: ignored a %s result: %s is no string", DELEGATION, wrong[0])
    return not wrong
