"""``pre_fuzzy_repair``, and the names that config.toml excludes from fuzzy repair."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ...hook_names import REPAIR
from .. import host, sites
from ..log import failing_open, logger
from .firing import fire, first_skip, is_native

_TIMEOUT_SECONDS = 5


class _UnlistedNames(frozenset[str]):
    """Names that can be tested but not listed, which leaves a fuzzy match no candidates."""

    def __iter__(self) -> Iterator[str]:
        return iter(())


class _ExactOnly:
    """Stands in for an agent, so that Hermes's own code makes only its exact repairs."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.valid_tool_names = _UnlistedNames(agent.valid_tool_names)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)


def attach(ctx: Any) -> None:
    if is_native(REPAIR):
        ctx.register_hook(REPAIR, _skip_if_excluded)
        return
    site = sites.agent_function(
        "agent.agent_runtime_helpers", "repair_tool_call", "_repair_tool_call"
    )
    site.wrap(_repair)


def _repair(
    original: Callable[..., Any], agent: Any, tool_name: Any, *args: Any, **kwargs: Any
) -> Any:
    with failing_open(f"{REPAIR} was not applied"):
        if tool_name and host.active():
            exact = original(_ExactOnly(agent), tool_name, *args, **kwargs)
            if exact is not None:
                return exact
            names = set(agent.valid_tool_names)
            if first_skip(fire(REPAIR, tool_name=tool_name, valid_tool_names=names)):
                logger.info("hermes-sidecar: a plugin skipped the repair of %r", tool_name)
                return None
            guess = original(agent, tool_name, *args, **kwargs)
            return None if guess is None or _is_excluded(tool_name, guess) else guess
    return original(agent, tool_name, *args, **kwargs)


def _skip_if_excluded(tool_name: str, **_: Any) -> dict[str, bool] | None:
    return {"skip": True} if host.active() and _is_excluded(tool_name) else None


def _is_excluded(*names: str) -> bool:
    # A model can emit half a surrogate pair, which the binary would reject.
    question = json.dumps(names, ensure_ascii=False).encode(errors="replace")
    done = host.run(["plugin", "repair-exclusion"], question, _TIMEOUT_SECONDS)
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise RuntimeError(complaint or f"the binary exited with {done.returncode}")
    if complaint:
        logger.warning("hermes-sidecar: %s", complaint)
    pattern = json.loads(done.stdout)["pattern"]
    if pattern is not None:
        logger.info("hermes-sidecar: %r is not repaired, since %r is excluded", names[0], pattern)
    return pattern is not None
