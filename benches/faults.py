"""Puts stock Hermes and Hermes on the sidecar through the same faults, and prints a table.

    python3 benches/faults.py [--scale 10] [SCENARIO ...]

Run scripts/test-env first.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from harness import new_box, row
from support.lab import Lab
from support.scenarios import NEED_DAEMON, SCENARIOS, play


def outcome(name: str, sidecar: bool, scale: int) -> str:
    if not sidecar and SCENARIOS[name] in NEED_DAEMON:
        return ""
    with tempfile.TemporaryDirectory() as root, closing(new_box(Path(root), sidecar)) as box:
        found = play(name, Lab(box, scale))
    notes = [
        f"{found['lost']} of {found['acknowledged']} lost",
        *([] if found["intact"] else ["corrupt"]),
    ]
    notes += [
        f"{key} {found[key]}"
        for key in ("duplicated", "errors", "wal_mb", "signals")
        if found.get(key)
    ]
    return f"{'holds' if found['holds'] else 'fails'}: {', '.join(notes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help=" ".join(SCENARIOS))
    parser.add_argument("--scale", type=int, default=1, help="multiplies sizes and signal counts")
    args = parser.parse_args()
    row("Scenario", "Stock", "Sidecar")
    row(*["---"] * 3)
    for name in args.scenarios:
        row(name, *(outcome(name, sidecar, args.scale) for sidecar in (False, True)))


if __name__ == "__main__":
    main()
