"""Times stock Hermes, and Hermes on the sidecar, in alternating rounds.

    python3 benches/state.py [--quick] [--messages 62000] [--rounds 5] [CASE ...]

Each run has a fresh copy of a database that stock Hermes filled. This prints the sidecar's ratio
to stock for each measure, and the medians over the rounds. Run scripts/test-env first.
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
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from harness import REPO, VERSION, Box, new_box, row
from support.drive_hermes import calling
from support.environments import once

Figures = dict[str, Any]

STOCK, SIDECAR = f"Stock {VERSION}", "Sidecar"
NO_HISTORY = "Sidecar, no history"
# Hermes starts more slowly once any plugin is enabled, even one that does nothing.
EMPTY_PLUGIN = "Stock, an empty plugin"
SIDES = (STOCK, SIDECAR, NO_HISTORY, EMPTY_PLUGIN)
TOOL_CALLS = 50
MESSAGES, CONVERSATIONS = 62_000, 124


def workload(box: Box, job: str, *options: object) -> Figures:
    script = REPO / "benches/state_workload.py"
    figures: Figures = json.loads(
        box.run(box.interpreter, script, job, box.home, *options, timeout=3600).stdout
    )
    return figures


def filled(messages: int, conversations: int) -> Path:
    def fill(root: Path) -> None:
        options = "--messages", messages, "--conversations", conversations
        workload(new_box(root, False), "fill", *options)

    return Path(once(f"bench-{VERSION}-{messages}-{conversations}", fill), ".hermes/state.db")


@contextmanager
def prepared(side: str, database: Path, catch_up: bool = True) -> Iterator[Box]:
    # Not under /tmp, which is often in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=REPO / ".test-env") as root,
        closing(new_box(Path(root), side in (SIDECAR, NO_HISTORY))) as box,
    ):
        shutil.copy(database, box.db)
        if side == NO_HISTORY:
            settings = "[history]\nenabled = false\n[backup]\nevery_hours = 0\n"
            (box.home / "sidecar/config.toml").write_text(settings)
        if side == SIDECAR and catch_up:
            box.sidecar("history", "--wait")
            box.sidecar("stop")
        os.sync()
        yield box


def daemon_file(box: Box, name: str) -> Path:
    return Path("/proc", str(box.status()["pid"]), name)


def peak_mb(box: Box) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", daemon_file(box, "status").read_text())[0]) / 1024


def job(name: str, box: Box, side: str, *options: object) -> Figures:
    figures = workload(box, name, *options)
    return figures | {"daemon_mb": peak_mb(box)} if side == SIDECAR else figures


def write(name: str, writers: int, each: int, box: Box, side: str) -> Figures:
    return job(name, box, side, "--writers", writers, "--messages", each)


def chat(box: Box, side: str) -> Figures:
    """A real chat. A call lasts from one request to the model until the next."""
    enabled = {SIDECAR: ["hermes-sidecar"], EMPTY_PLUGIN: ["empty"]}.get(side, [])
    if side == SIDECAR:
        box.sidecar("gates", "enable", "workflow")
    elif side == EMPTY_PLUGIN:
        folder = box.home / "plugins/empty"
        folder.mkdir(parents=True)
        (folder / "plugin.yaml").write_text("name: empty\n")
        (folder / "__init__.py").write_text("def register(ctx):\n    pass\n")
    script = [calling("terminal", command=f"echo {number}") for number in range(TOOL_CALLS)]
    config = {"plugins": {"enabled": enabled}}
    # A home's first chat also compiles modules and fills Hermes's caches.
    box.chat([{"text": "Done."}], config=config)

    def request_times(script: list[Any]) -> list[float]:
        run = box.chat([*script, {"text": "Done."}], config=config, timeout=600)
        if run.returncode or run.unused_turns or len(run.tool_results) != len(script):
            raise SystemExit(f"the chat failed on {side}:\n{run.stdout}\n{run.stderr}")
        arrived = zip(run.arrivals, run.requests, strict=True)
        return [at * 1e3 for at, request in arrived if "tools" in request]

    times = request_times(script)
    calls = [after - before for before, after in pairwise(times)]
    box.sidecar("stop")
    return {
        "start_ms": times[0],
        "start_with_no_daemon_ms": request_times([])[0],
        "call_ms": statistics.median(calls),
    }


def idle(box: Box, _side: str, seconds: int = 30) -> Figures:
    """Context switches of the daemon per minute, with a client attached that does nothing."""
    code = "from hermes_state import SessionDB; db = SessionDB(); print(flush=True); input()"
    box.spawn(
        box.interpreter, "-c", code, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ).stdout.readline()
    threads = daemon_file(box, "task")

    def switches() -> int:
        statuses = "".join((thread / "status").read_text() for thread in threads.iterdir())
        return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", statuses)))

    time.sleep(12)
    before = switches()
    time.sleep(seconds)
    return {"wakeups_per_minute": (switches() - before) * 60 / seconds}


class Case(NamedTuple):
    measure: Callable[[Box, str], Figures]
    sides: tuple[str, ...] = (STOCK, SIDECAR)
    varies: bool = True
    """Whether it takes more than one round to know."""
    conversations: int = CONVERSATIONS
    has_base: bool = True
    """If not, the daemon makes the history's first base during the run."""


CASES = {
    "1x900": Case(partial(write, "write", 1, 900), (STOCK, SIDECAR, NO_HISTORY)),
    "8x300": Case(partial(write, "write", 8, 300), (STOCK, SIDECAR, NO_HISTORY)),
    "32x100": Case(partial(write, "write", 32, 100)),
    "8x300-new-home": Case(partial(write, "write", 8, 300), has_base=False),
    # Long enough for the index upkeep that Hermes does on every 1,000th write.
    "4x1100": Case(partial(write, "write", 4, 1100)),
    "turn-1": Case(partial(write, "turn", 1, 600)),
    "turn-8": Case(partial(write, "turn", 8, 200)),
    "read": Case(partial(job, "read")),
    "read-20000": Case(partial(job, "read"), conversations=20_000),
    "first": Case(partial(job, "first")),
    "chat": Case(chat, (STOCK, EMPTY_PLUGIN, SIDECAR)),
    "large-result": Case(partial(job, "large-result"), (SIDECAR,), varies=False),
    "large-value": Case(partial(job, "large-value"), (SIDECAR,), varies=False),
    "large-write": Case(partial(job, "large-write"), varies=False),
    "large-insert": Case(partial(job, "large-insert"), (SIDECAR,), varies=False),
    "idle": Case(idle, (SIDECAR,), varies=False),
}
QUICK = [name for name in CASES if name not in ("4x1100", "idle")]


def report(name: str, case: Case, rounds: int, messages: int) -> None:
    seen: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    database = filled(messages, case.conversations)
    for number in range(rounds if case.varies else 1):
        first = number % len(case.sides)
        for side in case.sides[first:] + case.sides[:first]:
            with prepared(side, database, case.has_base) as box:
                figures = case.measure(box, side)
            print(name, side, figures, file=sys.stderr)
            for measure, value in figures.items():
                seen[measure][side].append(value)
    for measure, sides in seen.items():
        pick = max if measure in ("failed", "lost") else statistics.median
        found = {side: pick(values) for side, values in sides.items()}
        ours, stock = found.get(SIDECAR), found.get(STOCK)
        cells = [f"{found[side]:.5g}" if side in found else "" for side in SIDES]
        row(name, measure, f"{ours / stock:.2f}" if ours and stock else "", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=" ".join(CASES))
    parser.add_argument("--messages", type=int, default=MESSAGES, help="in the database")
    parser.add_argument("--rounds", type=int, help="5 by default")
    parser.add_argument("--quick", action="store_true", help="3 rounds, without 4x1100 and idle")
    parser.add_argument("--two-sides", action="store_true", help="only stock and the sidecar")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    megabytes = filled(args.messages, CONVERSATIONS).stat().st_size / 1e6
    print(f"Hermes {VERSION}: {args.messages} messages, {megabytes:.0f} MB\n")
    row("Case", "Measure", "Ratio", *SIDES)
    row(*["---"] * (len(SIDES) + 3))
    for name in args.cases or (QUICK if args.quick else CASES):
        sides = tuple(side for side in CASES[name].sides if side in SIDES[:2] or not args.two_sides)
        rounds = args.rounds or (3 if args.quick else 5)
        report(name, CASES[name]._replace(sides=sides), rounds, args.messages)


if __name__ == "__main__":
    main()
