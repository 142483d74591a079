"""What the history costs under default settings when something goes past it or wrong.

    python3 benches/history_costs.py outside [--megabytes 190 1900]
    python3 benches/history_costs.py heal [--megabytes 48 95 190 380]
    python3 benches/history_costs.py disk [--megabytes 500]

`outside` counts the bytes that the daemon, and Litestream, write for one row that another program
changes. `heal` destroys the database's first pages under a Hermes, and times its next write. `disk`
lets Hermes store messages on a disk of that size until one fails. Run scripts/test-env first.
"""

import argparse
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import BINARY, Box, bench_python, row
from homes import (
    Litestream,
    add_cache_option,
    catch_up,
    counter,
    home_with,
    seeded,
    size_of,
    start_hermes,
)
from support.box import wait_until
from support.mounts import SmallDisk

OUTSIDE_ROWS = 16


def outside_rows(box: Box, pid: int, kept: Path, wait: Callable[[], None]) -> list[str]:
    """Change rows one by one. Return what each made the process write, keep and take."""
    wait()
    before, written, seconds = size_of(kept), [], []
    for _ in range(OUTSIDE_ROWS):
        start, began = counter(pid, "io", "write_bytes"), time.monotonic()
        with closing(sqlite3.connect(box.db, timeout=600)) as conn, conn:
            conn.execute("UPDATE sessions SET title = ? WHERE id = 'old-1'", [str(began)])
        wait()
        written.append(counter(pid, "io", "write_bytes") - start)
        seconds.append(time.monotonic() - began)
    sizes = statistics.median(written), max(written), (size_of(kept) - before) / OUTSIDE_ROWS
    return [*(f"{size / 1e3:,.1f} kB" for size in sizes), f"{statistics.median(seconds):.2f} s"]


def outside(cache: Path, megabytes: int) -> None:
    database, size = seeded(cache, megabytes), f"{megabytes} MB"
    with home_with(database, True) as box:
        hermes, wait = start_hermes(box), partial(catch_up, box)
        measure = partial(
            outside_rows, box, box.status()["pid"], box.home / "sidecar/backups", wait
        )
        row(size, "Sidecar, while Hermes runs", *measure())
        hermes.close()
        row(size, "Sidecar, after Hermes has left", *measure())
    with home_with(database, False) as box:
        start_hermes(box)
        peer = Litestream(box)
        row(size, "Litestream", *outside_rows(box, peer.pid, peer.replica, peer.catch_up))


def heal(cache: Path, megabytes: int) -> None:
    with home_with(seeded(cache, megabytes), True) as box:
        catch_up(box)
        # A new daemon, whose peak memory is that of healing.
        box.sidecar("stop")
        hermes = start_hermes(box)
        for number in range(10):
            hermes.value("chats.chat(db, arg)", f"new-{number}")
        messages, pid = hermes.value("db.message_count()"), box.status()["pid"]
        box.sidecar("checkpoint")
        with open(box.db, "r+b") as file:
            file.write(bytes(1 << 16))
        began = time.monotonic()
        hermes.run("db.append_message('new-0', 'user', 'Still there?')")
        landed = not hermes.error
        wait_until(lambda: "was healed" in box.log(), "state.db is healed", seconds=900)
        seconds, peak = time.monotonic() - began, counter(pid, "status", "VmHWM") * 1024
        lost = messages + landed - hermes.value("db.message_count()")
        row(f"{megabytes} MB", f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB", lost, landed)


def disk(_cache: Path, megabytes: int) -> None:
    stored = {}
    # SmallDisk adds room for the spare binary, which here counts as part of our cost.
    size = megabytes - (BINARY.stat().st_size >> 20)
    for name, sidecar in [("Stock", False), ("Sidecar", True)]:
        python = bench_python(sidecar)
        with tempfile.TemporaryDirectory() as root, closing(SmallDisk(root, python, size)) as box:
            if sidecar:
                box.setup()
            stored[name], error = start_hermes(box).value("chats.fill_the_disk(db)")
            share = f"{stored[name] / stored['Stock']:.0%}"
            row(f"{megabytes} MiB", name, f"{stored[name] / 1e6:.0f} MB", share, error)


JOBS = {
    "outside": (outside, [190], ["Database", "Side", "Written", "At most", "Kept", "Time"]),
    "heal": (heal, [48, 95, 190], ["Database", "Time", "Memory", "Lost", "The write landed"]),
    "disk": (disk, [500], ["Disk", "Side", "Text stored", "Of stock's", "Then"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--megabytes", type=int, nargs="+")
    add_cache_option(parser)
    options = parser.parse_args()
    job, sizes, columns = JOBS[options.job]
    row(*columns)
    row(*["---"] * len(columns))
    for megabytes in options.megabytes or sizes:
        job(options.cache, megabytes)


if __name__ == "__main__":
    main()
