"""Finding a gate that fails closed, for when the binary, which reads manifests, cannot run."""

import json
import tomllib
from pathlib import Path


def first_gate(home: str) -> str | None:
    """A fail-closed gate on tool calls that is on."""
    folder = Path(home, "sidecar")
    try:
        settings = tomllib.loads((folder / "config.toml").read_text("utf-8-sig"))["gates"]
        chosen = dict.fromkeys(settings.get("enable", []), True)
        chosen |= dict.fromkeys(settings.get("disable", []), False)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        chosen = {}
    for path in sorted(folder.glob("gates/[!.]*.json")):
        try:
            pack = json.loads(path.read_bytes())
            for gate in pack["gates"]:
                default = gate.get("enabled", pack.get("enabled", True))
                if (
                    gate.get("on_error") == "deny"
                    and gate.get("event", "PreToolUse") == "PreToolUse"
                    and all("hermes" in level.get("hosts", ["hermes"]) for level in (pack, gate))
                    and chosen.get(gate["name"], chosen.get(path.stem, default))
                ):
                    return str(gate["name"])
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue
    return None
