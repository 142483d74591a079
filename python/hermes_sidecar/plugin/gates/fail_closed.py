"""Whether a tool call or a prompt may pass when the binary cannot run.

Only the binary reads manifests. It leaves a record of what it found
(src/gate/catalog/fail_closed.rs).
"""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

_CAUSE = "This gate fails closed, and hermes-sidecar cannot run."
_REMEDY = "Tell the user to run `hermes-sidecar doctor`."
_UNREADABLE = (OSError, ValueError, LookupError, TypeError)


def refusal(home: str) -> str | None:
    """Why the call must not run: a gate fails closed, or nothing shows that none does."""
    with contextlib.suppress(*_UNREADABLE):
        if not (stamps := _stamps(home)):
            return None
        record = _record(home)
        if record["files"] == stamps:
            return None if record["gate"] is None else f"[{record['gate']}] {_CAUSE} {_REMEDY}"
    return (
        "hermes-sidecar cannot run, and has not read the gates as they are now. One of them may "
        f"fail closed, so the call was blocked. {_REMEDY}"
    )


def refusal_of_prompt(home: str) -> str | None:
    """Why the prompt must be withheld: a gate on prompts failed closed when they were last read."""
    with contextlib.suppress(*_UNREADABLE):
        if _stamps(home) and (gate := _record(home)["prompt_gate"]):
            return f"[{gate}] {_CAUSE} Run `hermes-sidecar doctor`."
    return None


def _record(home: str) -> Any:
    return json.loads(Path(home, "sidecar/.cache/fail-closed.json").read_bytes())


def _stamps(home: str) -> dict[str, list[int]]:
    """The size and time of each file that gates come from. Empty if the user has no gates."""
    homes = {"": Path(home)}
    for path in (Path(home).absolute(), Path(home).resolve()):
        if path.parent.name == "profiles":
            homes["root/"] = path.parent.parent
    stamps = {}
    for prefix, folder in homes.items():
        names = ["config.toml"]
        with contextlib.suppress(FileNotFoundError):
            listed = os.listdir(folder / "sidecar/gates")
            names += [f"gates/{name}" for name in listed if name[0] != "."]
        for name in names:
            with contextlib.suppress(OSError):
                about = (folder / "sidecar" / name).stat()
                stamps[prefix + name] = [about.st_size, about.st_mtime_ns]
    return stamps if any("gates/" in name for name in stamps) else {}
