"""Who uses state.db, when only the daemon has it open.

Each proxied connection keeps an empty marker file open. A scan for the processes that hold the
marker finds those that would hold state.db on stock. Unlike a list kept by the daemon, this stays
right while the daemon restarts.
"""

import contextlib
import io
import os
import time
from typing import NamedTuple

from .. import link
from ..switch import is_on

# How long the daemon gets to finish work of its own, such as a snapshot.
_OWN_WORK_SECONDS = 120

homes_used: set[str] = set()
"""Every home in which this process has had a proxied connection."""


def served_home(database: "str | os.PathLike[str]") -> str | None:
    """The home of which this is the state.db, if the sidecar is on there."""
    home, name = os.path.split(os.path.abspath(database))
    return home if name == "state.db" and is_on(home) else None


def marker(home: str) -> str:
    return os.path.realpath(link.cache_file(home, "users"))


def hold_marker(home: str) -> io.FileIO:
    """Count this process as a user of state.db until the result is closed."""
    homes_used.add(home)
    return io.FileIO(os.open(link.cache_file(home, "users"), os.O_RDONLY | os.O_CREAT, 0o600))


class Daemon(NamedTuple):
    pid: int
    clients: int
    has_the_file: bool
    writer: int | None
    """The process whose transaction has the write lock, if any has."""


def daemon(home: str) -> Daemon | None:
    """The home's daemon, if one answers. None is started."""
    try:
        with contextlib.closing(link.Link(home)) as connection:
            connection.hello(None)
    except (OSError, ValueError, link.Lost, link.Unavailable):
        return None
    said = connection.welcome
    # The kernel's number is right even when the daemon is in another process namespace.
    pid, clients = connection.pid or said["pid"], said["clients"]
    return Daemon(pid, clients, said.get("has_the_file", clients > 0), said.get("writer"))


def wait_for_own_work(home: str) -> None:
    """Return once the daemon no longer has state.db open for itself alone."""
    deadline = time.monotonic() + _OWN_WORK_SECONDS
    while time.monotonic() < deadline:
        found = daemon(home)
        if found is None or found.clients or not found.has_the_file:
            return
        time.sleep(0.02)
