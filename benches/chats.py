"""Conversations for the history's benchmarks. It runs in Hermes's Python.

The words are drawn one by one from Python's standard library, with the frequencies they have
there. Whole passages would repeat in a large database, which would then compress too well.
"""

import os
import random
import re
import sqlite3
import time
from functools import cache
from typing import Any

from state_workload import message, source_text

SESSION_ROWS = 100
# A seeded database holds this many days of conversations.
DAYS, DAY = 90, 24 * 3600


@cache
def _words() -> list[str]:
    return re.findall(r"\s*\S+", source_text())


def conversation(name: str) -> list[dict[str, Any]]:
    rng = random.Random(name)
    text = "".join(rng.choices(_words(), k=60_000))
    return [message(text, rng, index) for index in range(SESSION_ROWS)]


def chat(db: Any, name: str) -> None:
    """Store a conversation as Hermes does, with a commit for each message."""
    db.create_session(name, "cli")
    for row in conversation(name):
        db.append_message(name, **row)
    db.end_session(name, "cli_close")


def seed(db: Any, megabytes: int) -> None:
    """Fill the database with the sessions `old-0`, `old-1` and so on, spread over DAYS days."""
    count = 0
    while db._conn.execute("PRAGMA page_count").fetchone()[0] * 4096 < megabytes * 1e6:
        db.create_session(f"old-{count}", "cli")
        db.replace_messages(f"old-{count}", conversation(f"old-{count}"))
        db.end_session(f"old-{count}", "cli_close")
        count += 1
    db.close()
    conn = sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db")
    with conn:
        sql = "UPDATE sessions SET started_at = ? + substr(id, 5) * ?"
        conn.execute(sql, [time.time() - DAYS * DAY, DAYS * DAY / count])
    conn.close()


def prune(db: Any, count: int) -> None:
    """Delete the oldest conversations."""
    sql = "SELECT started_at FROM sessions ORDER BY started_at LIMIT 1 OFFSET ?"
    (cutoff,) = db._conn.execute(sql, [count]).fetchone()
    assert db.prune_sessions(older_than_days=None, started_before=cutoff) == count


def fill_the_disk(db: Any) -> tuple[int, str]:
    """Store messages until one fails. Return the bytes of their text, and the error."""
    rng, stored = random.Random(0), 0
    db.create_session("filling", "cli")
    while True:
        # Reasoning is not indexed for search, which keeps this quick.
        text, reasoning = ("".join(rng.choices(_words(), k=count)) for count in (200, 3000))
        try:
            db.append_message("filling", "assistant", text, reasoning=reasoning)
        except sqlite3.Error as error:
            return stored, str(error)
        stored += len((text + reasoning).encode())


def compressed_share(path: str) -> float:
    """What zstd's default level leaves of a file. It needs Python 3.14."""
    from compression import zstd

    compressor, size = zstd.ZstdCompressor(), 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            size += len(compressor.compress(block))
    return (size + len(compressor.flush())) / os.path.getsize(path)
