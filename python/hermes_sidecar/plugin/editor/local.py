"""Files on this machine, which the binary reads and writes itself."""

import json
import subprocess
from collections.abc import Sequence

from ...hermes import file_rules
from ...hermes.file_backend import Backend
from .. import host
from ..host import Json

TIMEOUT_SECONDS = 120


class Refusal(Exception):
    """The tool does nothing, for a reason that the model is told."""


class Local:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def resolve(self, path: str, *, write: bool) -> str:
        """The absolute path that Hermes's own tools would use."""
        return self.backend.resolve(path)

    def run(self, action: str, arguments: Json, flags: Sequence[str] = ()) -> Json:
        """The result of ``hermes-sidecar edit ACTION``."""
        command = ["edit", action, *flags, *(["--hide-keys"] if file_rules.hides_keys() else [])]
        try:
            done = host.run(command, json.dumps(arguments).encode(), TIMEOUT_SECONDS)
            result: Json = json.loads(done.stdout)
        except OSError as error:
            raise Refusal(f"cannot run hermes-sidecar ({error}). Use patch or read_file.") from None
        except subprocess.TimeoutExpired:
            raise _cut_short(f"it took more than {TIMEOUT_SECONDS} s") from None
        except ValueError:
            cause = done.stderr.decode(errors="replace").strip()[:300]
            raise _cut_short(file_rules.redact(cause) or f"exit status {done.returncode}") from None
        return result


def _cut_short(cause: str) -> Refusal:
    return Refusal(
        f"hermes-sidecar gave no result ({cause}). Check with read_relevant whether an edit was "
        "made; that also rolls back a batch that stopped half-way."
    )
