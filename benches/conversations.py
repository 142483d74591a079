"""Times `history list`, `search` and `show`, on many conversations and a week's log.

    python3 benches/conversations.py [--megabytes 95 190]

The messages are spread over 20,000 conversations for each 190 MB. A week then adds a day's worth
of chats each day, and deletes as many old ones. Run scripts/test-env first.
"""

import argparse
import json
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import row
from homes import add_cache_option, catch_up, home_with, seeded, start_hermes

CONVERSATIONS_PER_MB = 20_000 / 190
SEEDED_DAYS, WEEK, ROUNDS = 90, 7, 5
SPREAD = """
    INSERT INTO sessions (id, source, started_at, title)
        SELECT 'c' || (id % {0}), 'cli', min(timestamp), 'Chat ' || (id % {0})
        FROM messages GROUP BY id % {0};
    UPDATE messages SET session_id = 'c' || (id % {0});
    DELETE FROM sessions WHERE id LIKE 'old-%';
"""


def seconds(work: Callable[[], object]) -> str:
    def once() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    return f"{statistics.median(once() for _ in range(ROUNDS)):.2f} s"


def measure(cache: Path, megabytes: int) -> None:
    count = round(megabytes * CONVERSATIONS_PER_MB)
    with home_with(seeded(cache, megabytes), True) as box:
        with closing(sqlite3.connect(box.db)) as conn:
            (chats,) = conn.execute("SELECT count(*) FROM sessions").fetchone()
            conn.executescript(SPREAD.format(count))
        catch_up(box)
        hermes = start_hermes(box)
        for number in range(chats * WEEK // SEEDED_DAYS):
            hermes.value("chats.chat(db, arg)", f"new-{number}")
        hermes.value("db.append_message('c0', 'user', 'A week in Lisbon')")
        hermes.value(
            "db.delete_sessions([f'c{n}' for n in range(arg)])", count * WEEK // SEEDED_DAYS
        )
        history = partial(box.sidecar, "history")
        (found,) = json.loads(history("search", "a week in lisbon", "--json").stdout)
        assert (found["id"], found["state"]) == ("c0", "deleted")
        commands = [("list",), ("search", "lisbon"), ("show", "c0")]
        ours = [seconds(partial(history, *command)) for command in commands]
        listing = seconds(partial(hermes.value, "len(db.list_sessions_rich(limit=arg))", 2 * count))
        row(f"{megabytes} MB", f"{count:,}", *ours, listing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[95, 190])
    add_cache_option(parser)
    options = parser.parse_args()
    row("Database", "Conversations", "`list`", "`search`", "`show`", "Hermes lists the live ones")
    row(*["---"] * 6)
    for megabytes in options.megabytes:
        measure(options.cache, megabytes)


if __name__ == "__main__":
    main()
