"""Finding out what became of a request whose daemon was lost. See src/state/commit_record/."""

import contextlib
import fcntl
import hashlib
import io
import json
import os
import signal
import sqlite3
import struct
import time
from typing import Any, NamedTuple

from .. import control, link
from . import native
from .route import Target

PENDING, LANDED, NOT_LANDED, UNKNOWN = b"P", b"L", b"N", b"U"
_SETTLE_SECONDS = 30


class Settled(NamedTuple):
    verdict: bytes
    changes: int = -1
    last_rowid: int = 0


def hang_up_and_settle(lost: link.Link, target: Target, unresponsive: bool) -> Settled:
    """End the link, and say whether its last request committed anything."""
    record, lost.record = lost.record, None
    lost.hang_up()
    if record is None:
        return Settled(UNKNOWN)
    with record:
        verdict, intent = _read(record, lost.number)
        if verdict == PENDING and unresponsive and lost.pid:
            # It stopped inside the commit, holding the write lock, and would finish it on
            # waking. Only its death makes the outcome knowable.
            with contextlib.suppress(OSError):
                os.kill(lost.pid, signal.SIGKILL)
        deadline = time.monotonic() + _SETTLE_SECONDS
        while verdict == PENDING and time.monotonic() < deadline:
            # A new daemon settles every record before it lets a writer in.
            with contextlib.suppress(link.Unavailable):
                control.start_daemon(target.home)
            verdict, intent = _read(record, lost.number)
            if verdict == PENDING and _no_daemon_lives(target.home):
                verdict = _look_up(target, intent["witness"]) if intent else NOT_LANDED
            elif verdict == PENDING:
                time.sleep(0.05)
    with contextlib.suppress(OSError):
        os.unlink(record.name)
    if verdict != LANDED:
        return Settled(UNKNOWN if verdict == PENDING else verdict)
    _sync_wal(target)
    return Settled(LANDED, intent.get("changes", -1), intent.get("last_rowid", 0))


def _read(record: io.FileIO, number: int) -> tuple[bytes, dict[str, Any]]:
    record.seek(0)
    content = record.read()
    if len(content) < 11:
        # The daemon could not write to it.
        return UNKNOWN, {}
    if content[1:11] != b"%010d" % number:
        return NOT_LANDED, {}
    try:
        return content[:1], json.loads(content[11:].partition(b"\n")[0]) or {}
    except ValueError:
        return content[:1], {}


def _no_daemon_lives(home: str) -> bool:
    try:
        with open(link.cache_file(home, "lock"), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _look_up(target: Target, witness: dict[str, Any]) -> bytes:
    # A connection that can write would remove the WAL as it closes, under Hermes's guards.
    reader = target._replace(access="read_only")
    try:
        with contextlib.closing(native.open_file(reader, 10, [])) as connection:
            connection.text_factory = bytes
            for table, rowid, expected in witness["rows"]:
                name = table.replace('"', '""')
                row = connection.execute(
                    f'SELECT * FROM "{name}" WHERE _rowid_ = ?', (rowid,)
                ).fetchone()
                if (row and _digest(row)) != expected:
                    return NOT_LANDED
    except sqlite3.Error:
        return UNKNOWN
    return LANDED if witness["conclusive"] else UNKNOWN


def _digest(row: tuple[Any, ...]) -> str:
    digest = hashlib.sha256()
    for value in row:
        if isinstance(value, bytes):
            digest.update(struct.pack("<cq", b"b", len(value)) + value)
        elif isinstance(value, float):
            digest.update(struct.pack("<cd", b"f", value))
        else:
            digest.update(struct.pack("<cq", b"n" if value is None else b"i", value or 0))
    return digest.hexdigest()[:32]


def _sync_wal(target: Target) -> None:
    """The daemon may have died before its sync. SQLite keeps no lock on this file to lose."""
    with contextlib.suppress(OSError), open(os.path.realpath(target.path) + "-wal", "rb") as wal:
        os.fsync(wal.fileno())
