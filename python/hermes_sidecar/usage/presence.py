"""Who uses state.db, when only the daemon has it open.

Each proxied connection keeps an empty marker file open. A scan for the processes that hold the
marker finds those that would hold state.db on stock. Unlike a list kept by the daemon, this stays
right while the daemon restarts. The marker is also locked, which tells a daemon that closes the
file to leave the WAL in place (src/state/db/file/users.rs).
"""

import contextlib
import fcntl
import io
import os
import time
from typing import NamedTuple

from .. import link
from ..switch import is_on

# How long the daemon gets to finish work of its own, such as a snapshot.
_OWN_WORK_SECONDS = 120
_LOCK_ATTEMPTS = 500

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
    file = io.FileIO(os.open(link.cache_file(home, "users"), os.O_RDONLY | os.O_CREAT, 0o600))
    # A daemon has the lock for an instant when it looks, but may be suspended in that instant.
    for _ in range(_LOCK_ATTEMPTS):
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            break
        except OSError as error:
            failure = error
            time.sleep(0.002)
    else:
        file.close()
        raise failure
    return file


class Daemon(NamedTuple):
    pid: int
    """0 if it runs in a container that cannot be seen from here."""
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
    # A number that the daemon gives means nothing here if it runs in another container.
    writer = said.get("writer") if said["pid"] == connection.pid else None
    return Daemon(connection.pid, said["clients"], said["has_the_file"], writer)


def wait_for_own_work(home: str) -> None:
    """Return once the daemon no longer has state.db open for itself alone."""
    deadline = time.monotonic() + _OWN_WORK_SECONDS
    while time.monotonic() < deadline:
        found = daemon(home)
        if found is None or found.clients or not found.has_the_file:
            return
        time.sleep(0.02)
