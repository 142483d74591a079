"""Times what the long jobs do to everyone else: writes during a backup, and SIGTERM in a VACUUM.

    python3 benches/long_work.py [--messages 20000]

Run scripts/test-env first.
"""

import argparse
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness import REPO, new_box, row
from support.box import wait_until
from support.lab import Hermes, Lab
from support.processes import wait_for_exit

from state import filled

TIMED_WRITES = """
out = []
while not os.path.exists(arg):
    began = time.monotonic()
    db.append_message("fill-0", "user", "some words " * 50)
    out.append(time.monotonic() - began)
    time.sleep(0.02)
"""


@contextmanager
def prepared(database: Path, sidecar: bool) -> Iterator[Lab]:
    with (
        tempfile.TemporaryDirectory(dir=REPO / ".test-env") as root,
        closing(new_box(Path(root), sidecar)) as box,
    ):
        shutil.copy(database, box.db)
        os.sync()
        yield Lab(box)


def beside_writers(lab: Lab, name: str, work: Callable[[], object]) -> float:
    """Prints how four writers fare during `work`, and returns how long it took."""
    writers, stop = [Hermes(lab) for _ in range(4)], lab.home / "stop"
    for writer in writers:
        writer.send(TIMED_WRITES, str(stop))
    began = time.monotonic()
    work()
    seconds = time.monotonic() - began
    stop.touch()
    waits = [wait for writer in writers for wait in writer.reply() or []]
    row(
        name,
        f"{seconds:.1f} s",
        f"worst of {len(waits)} writes {max(waits) * 1e3:.0f} ms, {len(lab.errors)} errors",
    )
    return seconds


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
    database = filled(parser.parse_args().messages)
    with prepared(database, sidecar=False) as lab:
        copy = "from hermes_cli.backup import _safe_copy_db as copy\n"
        copy += "assert copy(*map(type(db.db_path), arg))"
        copier = Hermes(lab)
        beside_writers(
            lab,
            "Hermes's own copy, unverified",
            lambda: copier.run(copy, [str(lab.db), str(lab.home / "copy")]),
        )
    with prepared(database, sidecar=True) as lab:
        seconds = beside_writers(lab, "backup", lambda: lab.box.sidecar("backup", timeout=3600))
    with prepared(database, sidecar=True) as lab:
        beside_writers(lab, "the sidecar with no backup", lambda: time.sleep(seconds))
        size_mb = database.stat().st_size >> 20
        sigterm_in_vacuum(
            lab, "SIGTERM while VACUUM builds its copy", lambda spent: spent > size_mb / 2000
        )
        sigterm_in_vacuum(
            lab, "SIGTERM while VACUUM writes it back", lambda _: lab.wal_mb() > size_mb / 3
        )


if __name__ == "__main__":
    main()
