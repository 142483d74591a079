#!/usr/bin/env python3
"""Time transcripts in the daemon, beside Hermes's own read of the same session.

    python3 benches/transcript.py

A request connects, builds the transcript and publishes the file. Linux only.
Run scripts/test-env first.
"""

import argparse
import importlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import BINARY, REPO, bench_python, row

SIZES = (500, 5_000, 50_000)
OUTPUT = "src/state/writer.rs:120:    let turn = queue.wait_for_turn(deadline)?;\n" * 28

Row = tuple[str, str, str | None, str | None]


def conversation(count: int) -> Iterator[Row]:
    """Turns of ten rows: a prompt, four calls with 2 KB of output each, and an answer."""
    for number in range(count):
        place, call_id = number % 10, f"call_{(number + 1) // 2:024}"
        if place in (0, 9):
            yield ("assistant" if place else "user"), "A sentence of prose. " * 15, None, None
        elif place % 2:
            function = {"name": "terminal", "arguments": json.dumps({"command": f"rg x{number}"})}
            calls = [{"id": call_id, "type": "function", "function": function}]
            yield "assistant", "Looking.", json.dumps(calls), None
        else:
            result = {"output": OUTPUT, "exit_code": 0, "error": None}
            yield "tool", json.dumps(result), None, call_id


def fill(path: Path, sessions: dict[str, int]) -> None:
    """Add sessions, with their rows spread evenly among each other's."""
    db = sqlite3.connect(path)
    # Search indexes would take minutes to fill, and neither reader uses them.
    for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
        db.execute(f'DROP TRIGGER "{name}"')
    rows = [
        (number / count, session, *values)
        for session, count in sessions.items()
        for number, values in enumerate(conversation(count))
    ]
    with db:
        db.executemany(
            "INSERT INTO sessions (id, source, started_at) VALUES (?, 'cli', 0)",
            [(session,) for session in sessions],
        )
        db.executemany(
            "INSERT INTO messages (timestamp, session_id, role, content, tool_calls, tool_call_id)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            sorted(rows, key=lambda values: values[0]),
        )
    db.close()


def medians_ms(actions: list[Callable[[], object]], repeats: int) -> list[float]:
    """The median time of each action. They take turns."""
    rounds = [[timeit.timeit(action, number=1) for action in actions] for _ in range(repeats)]
    return [statistics.median(times) * 1000 for times in zip(*rounds, strict=True)]


def measure(home: Path, sessions: dict[str, int]) -> None:
    importlib.import_module("hermes_sidecar.boot")
    from hermes_sidecar import control, shim
    from hermes_state import SessionDB

    SessionDB(home / "state.db").close()
    fill(home / "state.db", sessions)
    megabytes = (home / "state.db").stat().st_size / 1e6
    stock = SessionDB(home / "state.db", read_only=True)
    sidecar = partial(subprocess.run, check=True, stdout=subprocess.PIPE)
    sidecar([BINARY, "transcript", "500"])
    try:
        # As when a gate asks, a Hermes is attached. Otherwise each request opens the file.
        (home / "sidecar/enabled").touch()
        with closing(sqlite3.connect(home / "state.db")) as attached:
            assert shim.is_proxied(attached)
            for rows in (size for size in SIZES if str(size) in sessions):
                request = {"op": "publish_transcript", "session": str(rows)}
                publish = partial(control.request, str(home), request)
                read = partial(stock.get_messages_as_conversation, str(rows))
                ours, theirs = medians_ms([publish, read], max(7, 100_000 // rows))
                times = f"{theirs:.1f} ms", f"{ours:.1f} ms"
                row(f"{rows:,}", f"{megabytes:,.0f} MB", f"{ours / theirs:.2f}", *times)
    finally:
        stock.close()
        sidecar([BINARY, "stop"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--other-rows", type=int, default=200_000, help="in the large database")
    options = parser.parse_args()
    if Path(sys.executable) != (python := bench_python(sidecar=False)):
        os.execv(python, [python, *sys.argv])
    others = {f"other-{number}": 500 for number in range(options.other_rows // 500)}
    row("Rows", "Database", "Ratio", "Hermes's read", "Transcript")
    row(*["---"] * 5)
    sys.path.insert(0, str(REPO / "python"))
    for sessions in ({"500": 500}, {str(size): size for size in SIZES} | others):
        with tempfile.TemporaryDirectory(dir=REPO / ".test-env") as home:
            os.environ["HERMES_HOME"] = os.environ["HOME"] = home
            measure(Path(home), sessions)


if __name__ == "__main__":
    main()
