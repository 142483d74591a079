"""Whether a tool call may run when the binary cannot.

Only the binary reads manifests. It leaves a record of what it found (src/gate/fail_closed.rs).
"""

import contextlib
import json
import os
from pathlib import Path

_REMEDY = "Tell the user to run `hermes-sidecar doctor`."


def refusal(home: str) -> str | None:
    """Why the call must not run: a gate fails closed, or nothing shows that none does."""
    folder = Path(home, "sidecar")
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if not (stamps := _stamps(folder)):
            return None
        record = json.loads((folder / ".cache/fail-closed.json").read_bytes())
        if record["files"] == stamps:
            cause = "This gate fails closed, and hermes-sidecar cannot run."
            return None if record["gate"] is None else f"[{record['gate']}] {cause} {_REMEDY}"
    return (
        "hermes-sidecar cannot run, and has not read the gates as they are now. One of them may "
        f"fail closed, so the call was blocked. {_REMEDY}"
    )


def _stamps(folder: Path) -> dict[str, list[int]]:
    """The size and time of each file that gates come from. Empty if the user has no gates."""
    try:
        names = [f"gates/{name}" for name in os.listdir(folder / "gates") if name[0] != "."]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    stamps = {}
    for name in (*names, "config.toml"):
        with contextlib.suppress(OSError):
            about = (folder / name).stat()
            stamps[name] = [about.st_size, about.st_mtime_ns]
    return {} if stamps.keys() == {"config.toml"} else stamps
