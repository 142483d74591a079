"""Times what the long jobs do to everyone else: writes during a backup, and SIGTERM in a VACUUM.

    python3 benches/long_work.py [--messages 20000] [--rounds 3]

Run scripts/test-env first.
"""

import argparse
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from harness import row
from support.box import wait_until
from support.lab import Hermes, Lab
from support.processes import wait_for_exit

from state import CONVERSATIONS, SIDECAR, STOCK, filled, prepared

TIMED_WRITES = """
out, (stop, message) = [], arg
while not os.path.exists(stop):
    began = time.monotonic()
    db.append_message("fill-0", "assistant", **message)
    out.append(time.monotonic() - began)
    time.sleep(0.02)
"""
# A write of text now and then pays for a merge of the full-text index, whatever else runs.
# Reasoning is not indexed, so its waits are the copy's alone. This much fills the WAL as fast.
MESSAGES = {"text": {"content": "some words " * 50}, "reasoning": {"reasoning": "hmm " * 15_000}}
# Hermes's own copy starts over at each write, so it may end only when the writers do.
LONGEST_WRITING = 20
HERMES_COPY = """
from hermes_cli.backup import _safe_copy_db
assert _safe_copy_db(db.db_path, db.db_path.with_name("copy"))
"""


@contextmanager
def new_lab(side: str, messages: int) -> Iterator[Lab]:
    with prepared(side, filled(messages, CONVERSATIONS)) as box:
        yield Lab(box)


def beside_writers(
    lab: Lab, kind: str, name: str, work: Callable[[], object], limit: float = 3600
) -> float:
    """Prints how four writers fare during `work`, for `limit` seconds at most. Returns its time."""
    writers, stop = [Hermes(lab) for _ in range(4)], lab.home / "stop"
    for writer in writers:
        writer.send(TIMED_WRITES, [str(stop), MESSAGES[kind]])
    began = time.monotonic()
    timer = threading.Timer(limit, stop.touch)
    timer.daemon = True
    timer.start()
    work()
    seconds = time.monotonic() - began
    timer.cancel()
    if stop.exists():
        name += f", which the writers left after {limit} s"
    stop.touch()
    waits = [wait for writer in writers for wait in writer.reply() or []]
    worst = f"worst of {len(waits)} writes {max(waits) * 1e3:.0f} ms, {len(lab.errors)} errors"
    row(kind, name, f"{seconds:.1f} s", worst)
    return seconds


def copies(messages: int, kind: str) -> None:
    with new_lab(STOCK, messages) as lab:
        copy = partial(Hermes(lab).run, HERMES_COPY)
        beside_writers(lab, kind, "Hermes's own copy", copy, LONGEST_WRITING)
    with new_lab(SIDECAR, messages) as lab:
        spent = beside_writers(lab, kind, "backup", lambda: lab.box.sidecar("backup", timeout=3600))
    with new_lab(SIDECAR, messages) as lab:
        beside_writers(lab, kind, "the sidecar, no backup", lambda: time.sleep(spent))


def sigterm_in_vacuum(lab: Lab, name: str, has_come_far_enough: Callable[[float], bool]) -> None:
    admin, writer = Hermes(lab), Hermes(lab)
    pid, began = lab.box.status()["pid"], time.monotonic()
    admin.send("db._conn.execute('VACUUM')")
    wait_until(lambda: has_come_far_enough(time.monotonic() - began), name, 600)
    writer.send("db.append_message('fill-0', 'user', 'meanwhile')")
    signalled = time.monotonic()
    os.kill(pid, signal.SIGTERM)
    wait_for_exit(pid)
    seconds = time.monotonic() - signalled
    admin.reply()
    writer.reply()
    row(name, f"gone after {seconds:.1f} s", f"its caller: {admin.error}; a writer: {writer.error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    messages = options.messages
    for kind in [*MESSAGES] * options.rounds:
        copies(messages, kind)
    with new_lab(SIDECAR, messages) as lab:
        size_mb = lab.db.stat().st_size >> 20
        sigterm_in_vacuum(
            lab, "SIGTERM while VACUUM builds its copy", lambda spent: spent > size_mb / 2000
        )
        sigterm_in_vacuum(
            lab, "SIGTERM while VACUUM writes it back", lambda _: lab.wal_mb() > size_mb / 3
        )


if __name__ == "__main__":
    main()
