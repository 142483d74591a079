"""Seeded damage to a file, and a trial of it under Hermes processes that are writing."""

import os
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import product
from pathlib import Path

from .lab import APPEND_UNTIL, Figures, Hermes, Lab

SECTOR = 512


def _blot(path: Path, rng: random.Random, make) -> None:
    with open(path, "r+b") as file:
        sectors = os.fstat(file.fileno()).st_size // SECTOR
        for _ in range(rng.randint(1, 6) if sectors else 0):
            start = rng.randrange(sectors)
            length = min(rng.choice([1, 8, 8, 64]), sectors - start) * SECTOR
            os.pwrite(file.fileno(), make(length), start * SECTOR)


def delete(path: Path, _rng: random.Random) -> None:
    path.unlink()


def truncate(path: Path, rng: random.Random) -> None:
    os.truncate(path, rng.choice([0, rng.randint(0, path.stat().st_size)]))


def zero(path: Path, rng: random.Random) -> None:
    _blot(path, rng, bytes)


def overwrite(path: Path, rng: random.Random) -> None:
    _blot(path, rng, rng.randbytes)


FAULTS = list(product([delete, truncate, zero, overwrite], [[""], ["-wal"], ["", "-wal"]]))
READ_BACK = """
out = [[m["content"] for m in db.get_messages("s")], [len(db.search_messages(tag)) for tag in arg]]
"""


def trial(lab: Lab, writers: list[Hermes], seed: int) -> Figures:
    """Damage the files while the writers append, and see what is left of what they acknowledged."""
    (fault, suffixes), rng = FAULTS[seed % len(FAULTS)], random.Random(seed)
    stop, lab.errors = lab.home / f"stop-{seed}", []
    lab.box.sidecar("history", "--wait")
    for writer in writers:
        writer.send(APPEND_UNTIL, str(stop))
    time.sleep(rng.uniform(0.05, 0.7))
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            fault(Path(f"{lab.db}{suffix}"), rng)
    time.sleep(0.6)
    stop.touch()
    for writer in writers:
        tags, errors = writer.reply()
        lab.acknowledged += tags
        lab.errors += errors
    # Damage that came during a checkpoint waits for a read, `doctor` or the daily backup.
    healings = lab.box.log().count("was healed")
    lab.box.sidecar("history", "--wait", check=False)
    if snapshot := lab.box.sidecar("backup", check=False).stdout.strip():
        os.unlink(snapshot)
    sought = [*rng.sample(lab.acknowledged, 3), lab.acknowledged[-1]]
    texts, hits = writers[0].run(READ_BACK, sought) or ([], [])
    whole = Counter(text[:16] for text in texts if text.isascii() and text.isprintable())
    return {
        "fault": f"{fault.__name__} {' and '.join(f'state.db{end}' for end in suffixes)}",
        "lost": len(set(lab.acknowledged) - set(whole)),
        "duplicated": sum(count > 1 for count in whole.values()),
        "not_found": len(sought) - hits.count(1),
        "corrupt": int(not lab.intact()),
        "errors": len(lab.errors),
        "found_late": int(lab.box.log().count("was healed") > healings),
    }
