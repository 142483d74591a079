"""Plays a week of use under default settings, and restores each moment that it recorded.

    python3 benches/week.py [--megabytes 190] [--days 7] [--no-litestream]

The database starts with 90 days of conversations. Each day adds a day's worth, prunes as much, and
vacuums. A stock Hermes and plain SQLite write past the daemon. The week also has 20 restores, 20
forgets, and an upgrade of Hermes on its fourth day. The clock is moved a day on each night.

Litestream follows the same week on stock Hermes, without the restores. Its clock cannot be moved,
so it is spared its daily snapshots. This exits 1 if a moment is wrong. Run scripts/test-env first.
"""

import argparse
import hashlib
import json
import random
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness import VERSION, Box, bench_python, row
from homes import Litestream, add_cache_option, catch_up, home_with, seeded, size_of, start_hermes
from support.clock import Clock

SEEDED_DAYS, WEEK, UPGRADE_DAY = 90, 7, 3
# How many restores, and how many forgets, each day of the week has.
PER_DAY = (2, 3, 3, 3, 3, 3, 3)
OUTSIDE_ROWS = 10
# Not the search indexes, whose layout depends on when they were merged, nor SQLite's counters.
TABLES = """SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage
            AND name NOT LIKE '%fts%' AND name NOT LIKE 'sqlite%'"""


class Moment(NamedTuple):
    day: int
    name: str
    at: str
    hashes: Counter[str | None]


def hashes(path: Path) -> Counter[str | None]:
    """A hash of each conversation's rows. The schema and all other rows are under None."""
    sums: Counter[str | None] = Counter()
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as conn:
        queries = {name: f'SELECT * FROM "{name}"' for (name,) in conn.execute(TABLES)}
        for table, sql in (queries | {"": "SELECT name, sql FROM sqlite_master"}).items():
            cursor = conn.execute(sql)
            columns = [column[0] for column in cursor.description]
            key = "id" if table == "sessions" else "session_id"
            index = columns.index(key) if key in columns else None
            for values in cursor:
                digest = hashlib.sha1(repr((table, values)).encode()).digest()
                sums[None if index is None else values[index]] += int.from_bytes(digest)
    return sums


class Week:
    """What Hermes and other programs do. A subclass keeps the history of it."""

    def __init__(self, box: Box) -> None:
        self.box, self.day, self.rng = box, 0, random.Random(0)
        self.hermes = start_hermes(box)
        self.seeded_sessions: int = self.hermes.value("db.session_count()")
        self.chats_per_day = max(round(self.seeded_sessions / SEEDED_DAYS), 2)

    def play(self, day: int) -> None:
        self.day = day
        if day == UPGRADE_DAY:
            self.hermes.close()
            self.upgrade()
            self.hermes = start_hermes(self.box)
            self.mark("upgrade")
        names = [f"day-{day}-{number}" for number in range(self.chats_per_day)]
        for name in names[1:]:
            self.hermes.value("chats.chat(db, arg)", name)
        self.mark("chats", seen_by_daemon=True)
        self.write_outside(names[0])
        self.mark("outside writes")
        self.hermes.value("chats.prune(db, arg)", self.chats_per_day)
        self.hermes.value("db.vacuum()")
        self.mark("prune and vacuum")
        for number in range(PER_DAY[day % WEEK]):
            self.forget(self.doomed_session(number))

    def write_outside(self, name: str) -> None:
        stock = start_hermes(self.box, HERMES_SIDECAR="off")
        stock.value("chats.chat(db, arg)", name)
        stock.close()
        for number in range(OUTSIDE_ROWS):
            with closing(sqlite3.connect(self.box.db, timeout=600)) as conn, conn:
                conn.execute(
                    "UPDATE sessions SET title = ? WHERE id = ?", [f"{name}.{number}", name]
                )
            self.hermes.value("db.append_message(arg, 'user', 'And then?')", name)

    def doomed_session(self, number: int) -> str:
        """Each day, one that is as old as the history. The others are a few lines of today's."""
        if number == 0:
            return f"old-{self.seeded_sessions - 1 - self.day}"
        name = f"secret-{self.day}-{number}"
        self.hermes.value("db.create_session(arg, 'cli')", name)
        self.hermes.value("db.append_message(arg, 'user', 'My password is ' + arg)", name)
        return name

    def forget(self, session: str) -> None:
        assert self.hermes.value("db.delete_session(arg)", session)

    def upgrade(self) -> None:
        raise NotImplementedError

    def mark(self, name: str, seen_by_daemon: bool = False) -> None:
        raise NotImplementedError


class WithLitestream(Week):
    def __init__(self, box: Box) -> None:
        self.litestream = Litestream(box)
        super().__init__(box)

    def upgrade(self) -> None:
        self.box.interpreter = bench_python(False)

    def mark(self, name: str, seen_by_daemon: bool = False) -> None:
        self.litestream.catch_up()


class WithSidecar(Week):
    def __init__(self, box: Box) -> None:
        self.clock = Clock(box)
        self.moments: list[Moment] = []
        self.forgotten: set[str] = set()
        self.seconds: dict[str, list[float]] = {"restore": [], "forget": []}
        self.wrong = 0
        super().__init__(box)
        self.mark("start")

    def play(self, day: int) -> None:
        self.clock.set(days=day)
        super().play(day)
        # Someone looks for the right moment, and then returns to the present.
        self.mark("forgets")
        *earlier, present = self.within_a_week()
        for moment in [*self.rng.sample(earlier, PER_DAY[day % WEEK] - 1), present]:
            self.restore(moment)
        catch_up(self.box)

    def within_a_week(self) -> list[Moment]:
        return [moment for moment in self.moments if moment.day > self.day - WEEK]

    def upgrade(self) -> None:
        self.box.interpreter = bench_python(True)
        self.box.setup()
        self.clock.restart_daemon()

    def mark(self, name: str, seen_by_daemon: bool = False) -> None:
        if not seen_by_daemon:
            catch_up(self.box)
        self.moments.append(Moment(self.day, name, self.clock.now(), hashes(self.box.db)))

    def forget(self, session: str) -> None:
        super().forget(session)
        self.forgotten.add(session)
        if failure := self.timed("forget", session):
            self.wrong += 1
            print(f"day {self.day + 1}: cannot forget {session}: {failure}", file=sys.stderr)

    def restore(self, moment: Moment) -> None:
        expected = {key: it for key, it in moment.hashes.items() if key not in self.forgotten}
        failure = self.timed("restore", "--at", moment.at)
        if failure or (found := hashes(self.box.db)) != expected:
            self.wrong += 1
            cause = failure or {key for key, _ in found.items() ^ expected.items()}
            print(f"day {moment.day + 1}, {moment.name}: WRONG: {cause}", file=sys.stderr)

    def timed(self, command: str, *arguments: str) -> str | None:
        """Run a command, and return what it said if it failed."""
        began = time.monotonic()
        done = self.box.sidecar(command, *arguments, "--yes", check=False, timeout=3600)
        self.seconds[command].append(time.monotonic() - began)
        return done.stdout + done.stderr if done.returncode else None


def report(week: Week, name: str, kept: int) -> None:
    size = week.hermes.value("db._conn.execute('PRAGMA page_count').fetchone()[0]") * 4096
    row(name, week.day + 1, f"{size / 1e6:.0f} MB", f"{kept / 1e6:.0f} MB", f"{kept / size:.2f}")


def with_sidecar(box: Box, days: int) -> int:
    """Return the number of restores and forgets that went wrong."""
    week = WithSidecar(box)
    for day in range(days):
        week.play(day)
        report(week, "sidecar/", size_of(box.home / "sidecar"))
    report(week, "of which backups/", size_of(box.home / "sidecar/backups"))
    print(f"\nWarnings: {json.dumps(box.status()['warnings'])}")
    for command, seconds in week.seconds.items():
        mean = sum(seconds) / len(seconds)
        print(
            f"{len(seconds)} {command}s took {mean:.1f} s each, and {max(seconds):.1f} s at most."
        )
    for moment in reversed(week.within_a_week()):
        week.restore(moment)
    print(
        f"{week.wrong} went wrong, with {len(week.within_a_week())} moments restored last.\n",
        flush=True,
    )
    return week.wrong


def with_litestream(box: Box, days: int) -> None:
    week = WithLitestream(box)
    for day in range(days):
        week.play(day)
        week.litestream.catch_up()
        report(week, "Litestream", size_of(week.litestream.replica))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=190)
    parser.add_argument("--days", type=int, default=WEEK)
    parser.add_argument("--upgrade-from", default="0.21.5", metavar="VERSION")
    parser.add_argument("--litestream", action=argparse.BooleanOptionalAction, default=True)
    add_cache_option(parser)
    options = parser.parse_args()
    older = options.upgrade_from
    database = seeded(options.cache, options.megabytes, older)
    with home_with(database, True, older) as box:
        code = "import sys, chats; print(chats.compressed_share(sys.argv[1]))"
        env = {"PYTHONPATH": str(Path(__file__).resolve().parent)}
        share = float(box.run(bench_python(False), "-c", code, database, env=env).stdout)
        print(f"Hermes {older}, then {VERSION}. zstd leaves {share:.2f} of the database.\n")
        row("Kept by", "Day", "Database", "Kept", "Ratio")
        row(*["---"] * 5)
        wrong = with_sidecar(box, options.days)
    if options.litestream:
        with home_with(database, False, older) as box:
            with_litestream(box, options.days)
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
