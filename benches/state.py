"""Times stock Hermes, new and old, and the new one on the sidecar, in alternating rounds.

    python3 benches/state.py [--quick] [--messages 20000] [--rounds 5] [CASE ...]

Each run has a fresh copy of a database that its own Hermes filled. This prints each measure's
median over the rounds, and the sidecar's ratio to the newer stock. The limit is the newer
Hermes's statements, run straight from Rust on one connection. Run scripts/test-env first.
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

from harness import BINARY, REPO, VERSION, Box, new_box, row
from support.drive_hermes import calling
from support.environments import LAST_ON_PYPI, once

Figures = dict[str, Any]

STOCK, OLDER, SIDECAR, LIMIT = f"Stock {VERSION}", f"Stock {LAST_ON_PYPI}", "Sidecar", "Limit"
NO_HISTORY = "Sidecar, no history"
# Hermes starts more slowly once any plugin is enabled, even one that does nothing.
EMPTY_PLUGIN = "Stock, an empty plugin"
SIDES = (OLDER, STOCK, SIDECAR, NO_HISTORY, LIMIT, EMPTY_PLUGIN)
TOOL_CALLS = 50


def workload(box: Box, job: str, *options: object) -> Figures:
    script = REPO / "benches/state_workload.py"
    figures: Figures = json.loads(
        box.run(box.interpreter, script, job, box.home, *options, timeout=3600).stdout
    )
    return figures


def filled(messages: int, version: str = VERSION) -> Path:
    def fill(root: Path) -> None:
        workload(new_box(root, False, version), "fill", "--messages", messages)

    return Path(once(f"bench-{version}-{messages}", fill), ".hermes/state.db")


@contextmanager
def prepared(side: str, messages: int, catch_up: bool = True) -> Iterator[Box]:
    version = LAST_ON_PYPI if side == OLDER else VERSION
    # Not under /tmp, which is often in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=REPO / ".test-env") as root,
        closing(new_box(Path(root), side in (SIDECAR, NO_HISTORY), version)) as box,
    ):
        shutil.copy(filled(messages, version), box.db)
        if side == NO_HISTORY:
            with open(box.home / "sidecar/config.toml", "a") as settings:
                settings.write("[history]\nenabled = false\n")
        if side == SIDECAR and catch_up:
            # The first snapshot is taken once in a home's life; benches/history.py times it.
            box.sidecar("history", "--wait")
            # This brings the check of that snapshot, which is made once a day.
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


def write(writers: int, each: int, box: Box, side: str) -> Figures:
    if side != LIMIT:
        return job("write", box, side, "--writers", writers, "--messages", each)
    fresh, statements = box.root / "fresh.db", box.root / "statements.json"
    shutil.copy(box.db, fresh)
    statements.write_text(json.dumps(workload(box, "record", "--messages", each)))
    os.sync()
    figures: Figures = json.loads(
        box.run(BINARY.parent / "examples/limit", fresh, statements).stdout
    )
    return figures


def steps(writers: int, each: int, box: Box, _side: str) -> Figures:
    return workload(box, "steps", "--writers", writers, "--messages", each)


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
    run = box.chat([*script, {"text": "Done."}], config=config, timeout=600)
    if run.returncode or run.unused_turns or len(run.tool_results) != TOOL_CALLS:
        raise SystemExit(f"the chat failed on {side}:\n{run.stdout}\n{run.stderr}")
    times = [
        at for at, request in zip(run.arrivals, run.requests, strict=True) if "tools" in request
    ]
    calls = [after - before for before, after in pairwise(times)]
    return {"start_ms": times[0] * 1e3, "call_ms": statistics.median(calls) * 1e3}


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
    sides: tuple[str, ...] = (OLDER, STOCK, SIDECAR)
    varies: bool = True
    """Whether it takes more than one round to know."""


CASES = {
    "1x900": Case(partial(write, 1, 900), (OLDER, STOCK, SIDECAR, NO_HISTORY, LIMIT)),
    "8x300": Case(partial(write, 8, 300), (OLDER, STOCK, SIDECAR, NO_HISTORY)),
    "32x100": Case(partial(write, 32, 100)),
    # Long enough for the index upkeep that Hermes does on every 1,000th write.
    "4x1100": Case(partial(write, 4, 1100)),
    # The median time of each statement in a write.
    "steps-1": Case(partial(steps, 1, 900), (STOCK, SIDECAR)),
    "steps-8": Case(partial(steps, 8, 300), (STOCK, SIDECAR)),
    "read": Case(partial(job, "read")),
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
    for number in range(rounds if case.varies else 1):
        first = number % len(case.sides)
        for side in case.sides[first:] + case.sides[:first]:
            with prepared(side, messages) as box:
                figures = case.measure(box, side)
            print(name, side, figures, file=sys.stderr)
            for measure, value in figures.items():
                seen[measure][side].append(value)
    for measure, sides in seen.items():
        pick = max if measure in ("failed", "lost") else statistics.median
        found = {side: pick(values) for side, values in sides.items()}
        ours, stock = found.get(SIDECAR), found.get(STOCK)
        cells = [f"{found[side]:.5g}" if side in found else "" for side in SIDES]
        row(name, measure, *cells, f"{ours / stock:.2f}" if ours and stock else "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=" ".join(CASES))
    parser.add_argument("--messages", type=int, default=20_000, help="in the database")
    parser.add_argument("--rounds", type=int, help="5 by default")
    parser.add_argument("--quick", action="store_true", help="3 rounds, without 4x1100 and idle")
    parser.add_argument("--no-older", action="store_true", help=f"leave out {OLDER}")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for version in [VERSION] if args.no_older else [LAST_ON_PYPI, VERSION]:
        megabytes = filled(args.messages, version).stat().st_size / 1e6
        print(f"Hermes {version}: {args.messages} messages, {megabytes:.0f} MB")
    print()
    row("Case", "Measure", *SIDES, "Ratio")
    row(*["---"] * (len(SIDES) + 3))
    for name in args.cases or (QUICK if args.quick else CASES):
        sides = tuple(side for side in CASES[name].sides if not (args.no_older and side == OLDER))
        rounds = args.rounds or (3 if args.quick else 5)
        report(name, CASES[name]._replace(sides=sides), rounds, args.messages)


if __name__ == "__main__":
    main()
