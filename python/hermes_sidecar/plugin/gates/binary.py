"""Asks the gate runner about an event, and answers for it if it dies."""

import functools
import json
from collections.abc import Sequence

from ...hermes.turns import environments
from ...hermes.turns.session import current_turn, tell_user, warn_user
from .. import host
from ..alerts import reach_user
from ..host import Json
from ..log import logger
from . import fail_closed, resident

_MAX_SESSIONS = 4096

# For each session, the files that do not load and that its user has been told of.
_told: dict[str, list[str]] = {}


def ask(event: str, payload: Json, can: Sequence[str] = ()) -> Json:
    """The gates' answer. It never raises, and is empty where the sidecar is off."""
    if not host.active():
        resident.dismiss(host.home())
        return {}
    data = b""
    for after_death in (False, True):
        try:
            if not after_death:
                if changes := environments.changes_for_hooks():
                    payload = payload | {"extra": payload["extra"] | {"environment": changes}}
                text = json.dumps(
                    {"hook_event_name": event, **payload}, ensure_ascii=False, default=str
                )
                data = text.encode("utf-8", "backslashreplace")
            answer = resident.ask(host.home(), data, can, after_death)
        except Exception as error:
            logger.warning("hermes-sidecar: the gates gave no answer to %s: %s", event, error)
        else:
            for note in answer.get("notes", []):
                tell_user(note)
            if "slips" in answer:
                _tell_of_slips(answer["slips"])
            return answer
    refusal = None
    if event == "pre_tool_call":
        refusal = fail_closed.refusal(host.home())
    elif "withhold" in can:
        refusal = fail_closed.refusal_of_prompt(host.home())
    if event == "pre_tool_call" and not refusal:
        _tell_of_silence()
    return {"action": "block", "message": refusal} if refusal else {}


@functools.cache
def _tell_of_silence() -> None:
    warn_user("hermes-sidecar: a call ran without its gates. Run `hermes-sidecar doctor`.")


def _tell_of_slips(slips: list[str]) -> None:
    turn = current_turn()
    if not turn.session or turn.platform == "subagent" or turn.is_background_review:
        return
    if slips and reach_user():
        return
    told = _told.pop(turn.session, [])
    if slips:
        _told[turn.session] = slips
    if len(_told) > _MAX_SESSIONS:
        _told.pop(next(iter(_told)), None)
    for slip in slips:
        if slip not in told:
            warn_user(f"hermes-sidecar: {slip}")
