"""Files on this machine, which the binary reads and writes itself."""

import importlib
import json
import subprocess
from collections.abc import Sequence

from .. import host
from ..host import Json
from . import guards
from .guards import FILE_TOOLS, Refusal

TIMEOUT_SECONDS = 120


class Local:
    def __init__(self, task: str) -> None:
        self.task = task

    def resolve(self, path: str, *, write: bool) -> str:
        """The absolute path that Hermes's own tools would use."""
        return str(importlib.import_module(FILE_TOOLS)._resolve_path_for_task(path, self.task))

    def run(self, action: str, arguments: Json, flags: Sequence[str] = ()) -> Json:
        """The result of ``hermes-sidecar edit ACTION``."""
        command = ["edit", action, *flags, *(["--hide-keys"] if guards.hides_keys() else [])]
        try:
            done = host.run(command, json.dumps(arguments).encode(), TIMEOUT_SECONDS)
            result: Json = json.loads(done.stdout)
        except OSError as error:
            raise Refusal(f"cannot run hermes-sidecar ({error}). Use patch or read_file.") from None
        except subprocess.TimeoutExpired:
            raise _cut_short(f"it took more than {TIMEOUT_SECONDS} s") from None
        except ValueError:
            cause = done.stderr.decode(errors="replace").strip()[:300]
            raise _cut_short(guards.redact(cause) or f"exit status {done.returncode}") from None
        return result


def _cut_short(cause: str) -> Refusal:
    return Refusal(
        f"hermes-sidecar gave no result ({cause}). Check with read_relevant whether an edit was "
        "made; that also rolls back a batch that stopped half-way."
    )
