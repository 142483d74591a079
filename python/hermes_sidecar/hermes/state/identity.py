"""Hermes's checks that state.db and its WAL are still the files that it opened.

A connection whose files were swapped under it would corrupt them, so Hermes stops writing for
good. Behind the daemon that danger is gone: the daemon makes the same checks before each request,
and puts a deleted WAL back or reopens the files. New inodes are then routine, after a restart of
the daemon, a restore or a healing.

Hermes still stops if the file is gone or is another database, since its open conversations are
not in that one. And a connection that has fallen back to the file gets every check back.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable
from typing import Any

from ...usage import descriptors, presence
from .. import lookup

_GUARDED = "_hermes_sidecar_guarded_connection"


def file_was_replaced(check: Callable[[Any], bool], db: Any) -> bool:
    if not _is_served(db):
        return check(db)
    if not _is_another_database(check, db):
        return False
    if db._conn is not None:
        # The answer is final, so first let the daemon look. It may be able to bring the file back.
        with contextlib.suppress(sqlite3.Error):
            db._conn.execute("PRAGMA schema_version")
    return _is_another_database(check, db)


def _is_another_database(check: Callable[[Any], bool], db: Any) -> bool:
    with contextlib.suppress(OSError):
        about = os.stat(db.db_path)
        db._db_file_identity = about.st_dev, about.st_ino
    # With the inode accepted, this compares the application_id in the header.
    return check(db)


def wal_was_lost(check: Callable[[Any], bool], db: Any) -> bool:
    if _is_served(db):
        return False
    direct = getattr(getattr(db, "_conn", None), "direct_connection", None)
    if direct is not None and getattr(db, _GUARDED, None) is not direct:
        setattr(db, _GUARDED, direct)
        # With no identity on record, Hermes adopts the WAL that this connection has opened.
        db._db_sidecar_identity = {}
        with contextlib.suppress(lookup.Missing):
            db._wal_lock_guard = lookup.required("lock_guard").value(db.db_path, db._wal_lock_guard)
    return check(db)


def raw_read(read: Callable[..., bytes | None], db_path: Any, offset: int, length: int) -> Any:
    """Hermes would keep a descriptor open for this, and lock it, for the life of the process."""
    if presence.served_home(db_path) is None:
        return read(db_path, offset, length)
    try:
        return descriptors.read(os.fspath(db_path), offset, length)
    except OSError:
        return None


def _is_served(db: Any) -> bool:
    """Whether a SessionDB goes through the daemon or, if it is closed, would when it reopens."""
    if not hasattr(db, "_conn"):
        # The shim steps aside for such a Hermes.
        return False
    if db._conn is None:
        return presence.served_home(db.db_path) is not None
    return getattr(db._conn, "direct_connection", db._conn) is None
