"""The moment before a turn ends.

Hermes fires ``pre_verify`` only in a turn that changed a file, so a turn that is wanted pretends to
have changed one. Other handlers of the hook never see the pretence.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..agent import current_agent, has_hook
from ..lookup import required
from ..on_demand import OnDemand
from . import TAG, dispatch

# The prose suffix keeps Hermes from asking for tests on its account.
_PRETENDED = "hermes-sidecar-stop-gate.txt"
_WANTED = "_hermes_sidecar_has_stop_gates"

# Takes the hook's arguments, and gives the message that sends the agent back to work, if any.
Objection = Callable[[dispatch.Json], str | None]


def exists() -> bool:
    return has_hook("pre_verify")


def watch(ctx: Any, objection: Objection) -> None:
    """Ask for an objection at the end of each wanted turn. Raises if Hermes lacks the means."""
    required("files_changed_in_turn")
    required("ask_before_stopping").wrap(functools.partial(_hide_pretence, objection), TAG)
    dispatch.have_last_word(ctx, "pre_verify", functools.partial(_decide, objection))
    _responses.offer(ctx)


def want(wanted: bool) -> None:
    """Say whether anything listens to the end of the running turn."""
    if wanted:
        _responses.start()
    if (agent := current_agent()) is not None:
        setattr(agent, _WANTED, wanted)


def _pretend(**_: Any) -> None:
    agent = current_agent()
    if getattr(agent, _WANTED, False):
        agent._turn_file_mutation_paths.add(_PRETENDED)


# `pre_llm_call` is too early: Hermes empties the set of changed files after it.
_responses = OnDemand("post_api_request", _pretend)


def _hide_pretence(
    objection: Objection, original: Callable[..., str | None], **event: Any
) -> str | None:
    paths = event.get("changed_paths") or []
    if paths == [_PRETENDED]:
        return objection(event)
    return original(**event | {"changed_paths": [path for path in paths if path != _PRETENDED]})


def _decide(objection: Objection, event: dispatch.Json, others: list[Any] | None) -> list[Any]:
    message = objection(event) if getattr(current_agent(), _WANTED, False) else None
    ours = [{"action": "continue", "message": message}] if message else []
    return ours + (others or [])
