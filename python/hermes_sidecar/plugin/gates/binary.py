"""Asks the gate runner about an event, and answers for it if it dies."""

import json
from collections.abc import Sequence

from ...hermes.turns.session import tell_user
from .. import host
from ..host import Json
from ..log import logger
from . import fail_closed, resident


def ask(event: str, payload: Json, can: Sequence[str] = ()) -> Json:
    """The gates' answer. It never raises, and is empty where the sidecar is off."""
    if not host.active():
        resident.dismiss(host.home())
        return {}
    data = b""
    for after_death in (False, True):
        try:
            if not after_death:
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
            return answer
    if event == "pre_tool_call" and (refusal := fail_closed.refusal(host.home())):
        return {"action": "block", "message": refusal}
    return {}
