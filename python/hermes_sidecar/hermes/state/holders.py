"""Hermes's scans for other processes that have state.db open.

Left alone, they would find the daemon, which is no reason to hold back, and miss a gateway behind
it, which is. So each scan runs on the marker file too, and its holders take the daemon's place.
A daemon that does not answer stays in the list, and Hermes holds back.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...usage import presence

Holders = list[tuple[int, str]]


def others(scan: Callable[[Any], Holders], db_path: Any) -> Holders:
    """Each other process and what it holds. In 0.20 the scan takes a SessionDB, not a path."""
    path = getattr(db_path, "db_path", db_path)
    home = presence.served_home(path)
    if home is None:
        return scan(db_path)
    daemon, marker = presence.daemon(home), Path(presence.marker(home))
    found = scan(db_path)
    users = scan(marker if path is db_path else SimpleNamespace(db_path=marker))
    of_the_daemon = [entry for entry in found if daemon and entry[0] == daemon.pid]
    files = sorted({file for _, file in of_the_daemon}) or [os.path.realpath(path)]
    # The other entries are processes that could not be inspected, which both scans report.
    clients = {pid for pid, file in users if file.startswith(str(marker))}
    found = [entry for entry in found if entry not in of_the_daemon]
    return found + [(pid, file) for pid in sorted(clients) for file in files]


def before_replacing(scan: Callable[[Any], list[int] | None], db_path: Any) -> list[int] | None:
    """The processes that Hermes must not copy a file over. None where it cannot tell."""
    home = presence.served_home(db_path)
    if home is None:
        return scan(db_path)
    presence.wait_for_own_work(home)
    daemon = presence.daemon(home)
    found, users = scan(db_path), scan(Path(presence.marker(home)))
    if found is None or users is None:
        return None
    # With no client to stand for it, a daemon that still has the file is itself in the way.
    stands_in = daemon.pid if daemon and daemon.clients else None
    return sorted({*found, *users} - {stands_in})


def count(scan: Callable[[Any], int | None], db_path: Any) -> int | None:
    """How many processes use the file, this one included."""
    home = presence.served_home(db_path)
    if home is None:
        return scan(db_path)
    presence.wait_for_own_work(home)
    daemon = presence.daemon(home)
    found, users = scan(db_path), scan(Path(presence.marker(home)))
    if found is None:
        return None
    return max(found - bool(daemon and daemon.clients), 0) + (users or 0)


def of_a_deleted_wal(scan: Callable[[Any], Holders], db_path: Any) -> Holders:
    """Those who hold a WAL that was deleted. The daemon first gets the chance to mend its own."""
    found = scan(db_path)
    if not found or presence.served_home(db_path) is None:
        return found
    uri = Path(db_path).absolute().as_uri() + "?mode=ro"
    with contextlib.suppress(sqlite3.Error):
        sqlite3.connect(uri, uri=True).close()
    return scan(db_path)


def lock_owners(parse: Callable[..., list[Any]], *args: Any, **kwargs: Any) -> list[Any]:
    """Each write lock and its owner. For a lock of the daemon's, the client it is held for."""
    owners = parse(*args, **kwargs)
    daemons = filter(None, map(presence.daemon, tuple(presence.homes_used) if owners else ()))
    writers = {daemon.pid: daemon.writer for daemon in daemons if daemon.writer}
    return [(writers.get(pid, pid), *rest) for pid, *rest in owners]
