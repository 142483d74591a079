"""``pre_fuzzy_repair``, and the names that config.toml excludes from fuzzy repair."""

import json
from typing import Any

from ...hermes import tool_names
from ...hook_names import REPAIR
from .. import host
from ..log import failing_open, logger
from .firing import fire, first_skip, is_native

_TIMEOUT_SECONDS = 5


def attach(ctx: Any) -> None:
    if is_native(REPAIR):
        ctx.register_hook(REPAIR, _skip_if_excluded)
    else:
        tool_names.watch(_decide)


def _decide(repair: tool_names.Repair) -> str | None:
    with failing_open(f"{REPAIR} was not applied"):
        if repair.name and host.active():
            exact = repair.exact()
            if exact is not None:
                return exact
            results = fire(REPAIR, tool_name=repair.name, valid_tool_names=repair.valid_names())
            if first_skip(results):
                logger.info("hermes-sidecar: a plugin skipped the repair of %r", repair.name)
                return None
            guess = repair.stock()
            return None if guess is None or _is_excluded(repair.name, guess) else guess
    return repair.stock()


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
