"""Asks `hermes-sidecar hook` about an event, and answers for it if it dies."""

import json
import subprocess
import time
from collections.abc import Sequence

from ...hermes.turns.session import tell_user
from ...locate import binary, environment
from .. import host
from ..host import Json
from ..log import logger
from . import fail_closed

# Seconds that `hook` may take on top of the waits for command gates that it announces.
_PATIENCE = 20.0


def ask(event: str, payload: Json, can: Sequence[str] = ()) -> Json:
    """The gates' answer. It never raises, and is empty where the sidecar is off."""
    if not host.active():
        return {}
    args = ["hook", "--plugin", *(f"--can={ability}" for ability in can)]
    data = b""
    for retry in ([], ["--after-death"]):
        try:
            if not retry:
                text = json.dumps(
                    {"hook_event_name": event, **payload}, ensure_ascii=False, default=str
                )
                data = text.encode("utf-8", "backslashreplace")
            answer = _run(args + retry, data)
        except Exception as error:
            logger.warning("hermes-sidecar: the gates gave no answer to %s: %s", event, error)
        else:
            for note in answer.get("notes", []):
                tell_user(note)
            return answer
    if event == "pre_tool_call" and (refusal := fail_closed.refusal(host.home())):
        return {"action": "block", "message": refusal}
    return {}


def _run(args: Sequence[str], data: bytes) -> Json:
    started, allowed = time.monotonic(), _PATIENCE
    env = environment(host.home())
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [binary(), *args], stdin=pipe, stdout=pipe, stderr=pipe, env=env
    ) as child:
        try:
            unsent: bytes | None = data
            while True:
                try:
                    out, err = child.communicate(unsent, started + allowed - time.monotonic())
                    break
                except subprocess.TimeoutExpired as expired:
                    lines = (expired.output or b"").split(b"\n")[:-1]
                    announced = _PATIENCE + sum(json.loads(line).get("wait", 0) for line in lines)
                    if announced <= allowed:
                        raise
                    unsent, allowed = None, announced
        finally:
            child.kill()
    complaint = err.decode(errors="replace").strip()
    if child.returncode != 0:
        raise RuntimeError(f"exit status {child.returncode} {complaint}")
    if complaint:
        logger.warning("%s", complaint)
    answer: Json = json.loads(out.rstrip().rpartition(b"\n")[2])
    if not isinstance(answer, dict) or "wait" in answer:
        raise RuntimeError("it printed no answer")
    return answer
