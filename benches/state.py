"""Times stock Hermes and Hermes on the sidecar in turn, each on a fresh copy of one database.

    python3 benches/state.py [--messages 20000] [--rounds 3] [CASE ...]

Prints each measure's median over the rounds. Run scripts/test-env first.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import REPO, Box, new_box, once, row

CASES = {
    "1x900": "write --writers 1 --messages 900",
    "8x300": "write --writers 8 --messages 300",
    "32x100": "write --writers 32 --messages 100",
    "4x1100": "write --writers 4 --messages 1100",
    "read": "read",
    "first": "first",
    "large": "large",
}


def workload(box: Box, job: str, *options: object) -> dict[str, Any]:
    script = REPO / "benches/state_workload.py"
    figures: dict[str, Any] = json.loads(
        box.run(box.interpreter, script, job, box.home, *options, timeout=3600).stdout
    )
    return figures


def filled(messages: int) -> Path:
    def fill(root: Path) -> None:
        workload(new_box(root, sidecar=False), "fill", "--messages", messages)

    return Path(once(f"bench-{messages}", fill), ".hermes/state.db")


def peak_memory_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def idle_wakeups(box: Box, seconds: int = 30) -> float:
    """Context switches of the daemon per minute, with a client attached that does nothing."""
    code = "from hermes_state import SessionDB; db = SessionDB(); print(flush=True); input()"
    box.spawn(
        box.interpreter, "-c", code, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ).stdout.readline()
    threads = Path(f"/proc/{box.status()['pid']}/task")

    def switches() -> int:
        statuses = "".join((thread / "status").read_text() for thread in threads.iterdir())
        return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", statuses)))

    time.sleep(12)
    before = switches()
    time.sleep(seconds)
    return (switches() - before) * 60 / seconds


def measure(database: Path, case: str, sidecar: bool) -> dict[str, Any]:
    # Not under /tmp, which is often in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=REPO / ".test-env") as root,
        closing(new_box(Path(root), sidecar)) as box,
    ):
        shutil.copy(database, box.db)
        os.sync()
        if case == "idle":
            return {"wakeups_per_minute": idle_wakeups(box)} if sidecar else {}
        figures = workload(box, *CASES[case].split())
        figures.pop("writers", None)
        if sidecar:
            figures["daemon_mb"] = peak_memory_mb(box.status()["pid"])
        print(case, "sidecar" if sidecar else "stock", figures, file=sys.stderr)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=[*CASES, "idle"], help=" ".join([*CASES, "idle"])
    )
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    database = filled(args.messages)
    print(f"{args.messages} messages, {database.stat().st_size / 1e6:.0f} MB\n")
    row("Case", "Measure", "Stock", "Sidecar", "Ratio")
    row(*["---"] * 5)
    for case in args.cases:
        seen: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
        for number in range(1 if case in ("idle", "large") else args.rounds):
            for sidecar in (False, True) if number % 2 else (True, False):
                for name, value in measure(database, case, sidecar).items():
                    seen[name][sidecar].append(value)
        for name, sides in seen.items():
            pick = max if name in ("failed", "lost") else statistics.median
            stock, ours = (pick(values) if values else None for values in sides)
            ratio = f"{ours / stock:.2f}" if stock and ours else ""
            row(
                case,
                name,
                *("" if value is None else f"{value:.5g}" for value in (stock, ours)),
                ratio,
            )


if __name__ == "__main__":
    main()
