"""A real Hermes database, and seeded ways to wreck a copy of it."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from . import damage
from .box import Box

PAGE = 4096
FILL = """
    import random, sys
    from hermes_state import SessionDB
    db, rng = SessionDB(), random.Random(0)
    def message(role):
        words = (f"w{rng.randrange(999)}" for _ in range(int(rng.lognormvariate(4, 1.5)) % 9000))
        return {"role": role, "content": f"quokka é {' '.join(words)}"}
    for number in range(int(sys.argv[1])):
        session = f"20260101_120000_{number:06x}"
        db.create_session(session, "cli")
        db.replace_messages(session, [message(role) for role in ["user", "assistant", "tool"] * 15])
    # These stay in free pages, and must not come back.
    db.delete_session("20260101_120000_000002")
    db.close()
"""
MESSAGES = """SELECT id, CAST(session_id AS BLOB), CAST(role AS BLOB), CAST(content AS BLOB),
              timestamp FROM messages"""


def original(box: Box, sessions: int) -> Path:
    box.python(FILL, sessions, env={"HERMES_SIDECAR": "off"})
    return Path(shutil.move(box.db, box.work / "original.db"))


def messages(path: Path) -> set[tuple]:
    with closing(sqlite3.connect(path)) as conn:
        return set(conn.execute(MESSAGES))


def _put(path: Path, offset: int, content: bytes) -> None:
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


def _root(path: Path, table: str) -> int:
    with closing(sqlite3.connect(path)) as conn:
        sql = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        return (conn.execute(sql, [table]).fetchone()[0] - 1) * PAGE


def _definitions(path: Path, _rng: random.Random) -> None:
    _put(path, path.read_bytes().index(b"CREATE TABLE messages (") // PAGE * PAGE, bytes(PAGE))


def _cut(path: Path, rng: random.Random) -> None:
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * rng.uniform(0.3, 1))])


def _heavy(path: Path, rng: random.Random) -> None:
    for _ in range(8):
        rng.choice([damage.zero, damage.overwrite])(path, rng)


# No message's own bytes are touched by these.
HARMLESS = {
    "first 24 bytes": lambda path, rng: _put(path, 0, rng.randbytes(24)),
    "first page": lambda path, rng: _put(path, 0, rng.randbytes(PAGE)),
    "root of messages": lambda path, _: _put(path, _root(path, "messages"), bytes(PAGE)),
    "root of sessions": lambda path, _: _put(path, _root(path, "sessions"), bytes(PAGE)),
    "search index": lambda path, _: _put(path, _root(path, "messages_fts_data"), bytes(PAGE)),
    "definition of messages": _definitions,
}
HARMFUL = {"zeroed": damage.zero, "overwritten": damage.overwrite, "cut": _cut, "heavy": _heavy}


def wreck(source: Path, kind: str, seed: int) -> Path:
    path = Path(shutil.copy(source, source.with_name(f"{kind} {seed}.db")))
    (HARMLESS | HARMFUL)[kind](path, random.Random(seed))
    return path


def invented(found: set[tuple], truth: set[tuple], report: dict) -> set[int]:
    """The ids of messages that never were, or that differ without the report saying so."""
    ids, wrong = {row[0] for row in truth}, {row[0] for row in found - truth}
    return wrong - (ids & set(report["garbled_messages"]))
