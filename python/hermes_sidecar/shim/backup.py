"""``Connection.backup`` from a proxy, and into one."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from typing import Any

from ..link import cache_file
from ..switch import is_on
from . import channel
from .channel import Channel
from .statements import COPY_FROM, COPY_TO

_stock_backup: Any = sqlite3.Connection.backup
# Options that only pace a copy. The daemon paces its own.
_PACING = {"pages", "progress", "sleep", "name"}


class NativeConnection(sqlite3.Connection):
    """An ordinary connection that can also back up into a proxy, which the C type cannot."""

    def backup(self, target: Any, **options: Any) -> None:
        copy(self, target, options)


def natives_need_wrapping() -> bool:
    """Whether this process uses the sidecar at all. If not, its connections stay untouched."""
    home = os.environ.get("HERMES_HOME") or os.path.expanduser("~/.hermes")
    return channel.any_open() or is_on(home)


def copy(source: sqlite3.Connection, target: Any, options: dict[str, Any]) -> None:
    if source is target or not isinstance(target, sqlite3.Connection):
        return _stock_backup(source, target, **options)  # type: ignore[no-any-return]
    if (proxied := _channel_of(source)) and options.get("name", "main") != "main":
        proxied.pin("a backup of another schema than main")
    with _end(source) as reader, _end(target) as writer:
        served = [end for end in (reader, writer) if isinstance(end, Channel)]
        if not served:
            return _stock_backup(reader, writer, **options)  # type: ignore[no-any-return]
        if writer.in_transaction:
            raise sqlite3.OperationalError("target is in transaction")
        if isinstance(reader, Channel) and _copy_into_empty_file(reader, writer, options):
            return
        with tempfile.TemporaryDirectory(dir=cache_file(served[0].target.home)) as folder:
            path = os.path.join(folder, "copy.db")
            with contextlib.closing(sqlite3.Connection(path)) as between:
                if isinstance(reader, Channel):
                    _request(reader, COPY_TO, _as_the_daemon_names(path, reader))
                else:
                    _stock_backup(reader, between, **options)
                    options = {}
                if isinstance(writer, Channel):
                    _request(writer, COPY_FROM, _as_the_daemon_names(path, writer))
                    _report_done(between, options)
                else:
                    _stock_backup(between, writer, **options)


def _channel_of(connection: Any) -> Channel | None:
    found = getattr(connection, "_channel", None)
    return found if isinstance(found, Channel) else None


@contextlib.contextmanager
def _end(connection: Any) -> Iterator[sqlite3.Connection | Channel]:
    """A proxy's channel while a daemon serves it, or else a connection of this process."""
    proxied = _channel_of(connection)
    if proxied is None:
        yield connection
        return
    connection._check()
    with proxied.lock:
        yield proxied.ready() or proxied


def _as_the_daemon_names(path: str, proxied: Channel) -> str:
    """Another container may have the home at another path."""
    if proxied.link is None or proxied.link.sees_our_files():
        return path
    home = proxied.link.welcome.get("home", proxied.target.home)
    return os.path.join(home, os.path.relpath(path, proxied.target.home))


def _request(proxied: Channel, operation: int, path: str) -> None:
    proxied.run(operation, os.fsencode(path), (None, None))


def _copy_into_empty_file(
    source: Channel, target: sqlite3.Connection | Channel, options: dict[str, Any]
) -> bool:
    """Have the daemon write a new file itself, which saves a second copy. False if it cannot."""
    if isinstance(target, Channel) or not options.keys() <= _PACING:
        return False
    if not source.daemon_sees_our_files():
        return False
    try:
        cursor = sqlite3.Cursor(target)
        path = os.fsdecode(cursor.execute("PRAGMA database_list").fetchall()[0][2])
        if not path or os.path.getsize(path):
            return False
        _request(source, COPY_TO, path)
        if not os.path.getsize(path):
            return False
    except OSError:
        return False
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_CANTOPEN:
            raise
        return False
    _report_done(target, options)
    return True


def _report_done(copied: sqlite3.Connection, options: dict[str, Any]) -> None:
    """The daemon's copy is one step."""
    if (progress := options.get("progress")) is not None:
        (pages,) = sqlite3.Cursor(copied).execute("PRAGMA page_count").fetchone()
        progress(sqlite3.SQLITE_DONE, 0, pages)
