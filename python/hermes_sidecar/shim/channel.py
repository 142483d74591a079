"""Where one connection's statements run: in the daemon, or failing that in this process.

The way is chosen only between transactions. An open transaction never continues on another
SQLite connection: once its own is lost, it fails until it is rolled back.
"""

import atexit
import contextlib
import io
import marshal
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from .. import link
from ..usage import presence
from . import bypass, direct, errors, native, outages, read_ahead, remote, settle, statements
from .functions import Functions
from .route import Target
from .statements import EXECUTE, Result

# A request is sent again if it provably did nothing, but not for ever to a daemon that it kills.
_ATTEMPTS = 5

_channels: "weakref.WeakSet[Channel]" = weakref.WeakSet()


class NeedsBinding(Exception):
    """The parameters at ``index`` must go through :func:`native.bind` first."""

    def __init__(self, index: int, names: list[str], changes: int) -> None:
        self.index, self.names, self.changes = index, names, changes


class Channel:
    def __init__(self, target: Target, timeout: float, level: str | None) -> None:
        self.link: link.Link | None = None
        self.native: sqlite3.Connection | None = None
        self._marker: io.FileIO | None = None
        self.lock = threading.RLock()
        self.target, self.timeout, self.level = target, timeout, level
        self.text_factory: Any = str
        self.trace: Callable[[str], object] | None = None
        self.progress: Callable[[], object] | None = None
        self.customs: dict[object, tuple[str, tuple[Any, ...], dict[str, Any]]] = {}
        """Calls such as ``create_function``, for a connection of this process to repeat."""
        self.extensions: dict[Any, dict[str, Any]] = {}
        """Those that the daemon has its own code for, and a connection of this process loads."""
        self.functions: Functions | None = None
        self.in_transaction = False
        self.total_changes = 0
        self.why_direct: str | None = None
        self.has_lost_a_daemon = False
        self._earlier_changes = 0
        self._settings = native.default_settings()
        self._ahead = read_ahead.ReadAhead()
        self._pinned = self._running = False
        self._attach()
        if target.access == "create":
            # A file that goes missing later is an error, not a reason to start an empty one.
            self.target = target._replace(access="read_write")
        _channels.add(self)

    def ready(self) -> sqlite3.Connection | None:
        """Choose the way for the next request. Returns our own connection if that is it."""
        if self._running:
            # A signal handler or a finaliser, in the middle of this connection's request.
            raise errors.locked()
        if self.link is None and not (self.in_transaction or self._pinned):
            self._attach()
        return self.native

    def daemon_sees_our_files(self) -> bool:
        """Whether a path outside the home would mean the same where the next request runs."""
        return self.ready() is not None or self.link is None or self.link.sees_our_files()

    def run(self, operation: int, sql: Any, parameters: Any, flags: int = 0) -> Result:
        """Run one request; the caller holds ``lock``. ``parameters`` is a pair: what the caller
        gave, and what can be sent (None if that is to be worked out)."""
        for _ in range(_ATTEMPTS):
            if (own := self.ready()) is not None:
                return self._run_directly(own, operation, sql, parameters[0])
            if self.link is None:
                if not statements.is_rollback(operation, sql):
                    raise errors.locked()
                self.in_transaction = False
                return Result([])
            result = self._run_reading_ahead(self.link, operation, sql, parameters[1], flags)
            if result is not None:
                return result
        raise errors.locked()

    def _run_directly(
        self, own: sqlite3.Connection, operation: int, sql: str, parameters: Any
    ) -> Result:
        if own.isolation_level != self.level:
            own.isolation_level = self.level  # type: ignore[assignment]
        own.text_factory = self.text_factory
        own.set_trace_callback(self.trace)
        try:
            return direct.run(own, operation, sql, parameters)
        finally:
            self.in_transaction = own.in_transaction
            self.total_changes = self._earlier_changes + own.total_changes

    def _run_reading_ahead(
        self, connection: link.Link, operation: int, sql: Any, values: Any, flags: int
    ) -> Result | None:
        ahead = self._ahead
        is_plain = operation == EXECUTE and not (flags or self.trace or self.progress)
        if is_plain and self.in_transaction:
            if reply := ahead.reply_to(sql, values):
                result: Result | None = self._absorb(reply)
            else:
                result = self._run_remotely(connection, operation, sql, values, flags)
            if result is not None:
                ahead.note(sql, values, result)
            return result
        ahead.end()
        if not (is_plain and sql == read_ahead.BEGIN):
            return self._run_remotely(connection, operation, sql, values, flags)
        result = self._run_remotely(connection, operation, sql, values, flags, ahead.guess())
        if result is None:
            return None
        if result.error is not None:
            raise result.error
        ahead.begin(result.rows)
        return result._replace(rows=[])

    def _run_remotely(
        self,
        connection: link.Link,
        operation: int,
        sql: Any,
        values: Any,
        flags: int,
        lookups: Sequence[read_ahead.Lookup] = (),
    ) -> Result | None:
        """None if the request did nothing and may be sent again."""
        flags |= statements.TRACE if self.trace else 0
        request: tuple[Any, ...] = (operation, sql, values, statements.BEGIN[self.level], flags)
        if flags & statements.CALLS_FUNCTIONS and self.functions is not None:
            request += (self.functions.signatures,)
        elif lookups:
            request += ((), lookups)
        body = marshal.dumps(request, 2)
        if len(body) > link.BODY_LIMIT:
            raise errors.from_code(sqlite3.SQLITE_TOOBIG, "string or blob too big")
        tick = self.progress and self._ask_progress_handler

        def finishes() -> bool:
            # Hanging up is the better way out of a long wait for the write lock.
            return self.in_transaction or operation != EXECUTE or statements.verb(sql) != "begin"

        try:
            self._running = True
            reply = remote.exchange(connection, body, tick, finishes, self.functions)
            result = self._absorb(reply)
            return None if result.error and self._was_cut_short_by_healing(result.error) else result
        except remote.Interrupted as interrupted:
            with contextlib.suppress(Exception):
                self._absorb(interrupted.reply)
            raise interrupted.cause from None
        except link.Lost as lost:
            self.link = None
            was_sent = connection.was_sent
            return self._recover(
                connection, operation, sql, was_sent, isinstance(lost, link.Unresponsive)
            )
        except BaseException:
            if self._running:
                self.link = None
                connection.hang_up()
            raise
        finally:
            self._running = False

    def _was_cut_short_by_healing(self, error: BaseException) -> bool:
        """The daemon repeats such a query itself, unless it has sent some of the rows."""
        is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        return is_busy and not self.in_transaction

    def _absorb(self, reply: tuple[Any, ...]) -> Result:
        rows, columns, changes, last_rowid, total, self.in_transaction, extras = reply
        self.total_changes = self._earlier_changes + total
        self._running = False
        if extras is None:
            return Result(rows, columns, changes, last_rowid, None, self.text_factory is str)
        self._settings = extras.get("settings", self._settings)
        for sql in extras.get("trace", ()):
            with contextlib.suppress(Exception):
                self.trace(sql)  # type: ignore[misc]
        if "parameters" in extras:
            index, names = extras["parameters"]
            raise NeedsBinding(index, names, changes)
        if "misuse" in extras:
            raise native.misuse(extras["misuse"])
        error = errors.from_code(*extras["error"]) if "error" in extras else None
        if error and not rows:
            raise error
        # sqlite3 steps ahead before it returns a row, so the last row before an error is lost.
        is_final = self.text_factory is str and not extras["raw_text"]
        return Result(rows[:-1] if error else rows, columns, changes, last_rowid, error, is_final)

    def _recover(
        self, lost: link.Link, operation: int, sql: Any, was_sent: bool, unresponsive: bool
    ) -> Result | None:
        self.has_lost_a_daemon = True
        could_write = was_sent and self.target.access != "read_only"
        if could_write and statements.may_commit(
            operation, sql, self.in_transaction, self.level is not None
        ):
            settled = settle.hang_up_and_settle(lost, self.target, unresponsive)
        else:
            lost.hang_up()
            remote.discard_record(lost)
            settled = settle.Settled(settle.NOT_LANDED)
        if unresponsive:
            outages.note_unresponsive(self.target.home)
        if settled.verdict == settle.NOT_LANDED:
            if (
                was_sent
                and not unresponsive
                and operation == EXECUTE
                and statements.verb(sql) == "vacuum"
            ):
                raise errors.interrupted()
            return None
        ended, self.in_transaction = self.in_transaction, False
        if settled.verdict == settle.UNKNOWN:
            raise errors.outcome_unknown()
        return Result([], b"", -1 if ended else settled.changes, settled.last_rowid)

    def _ask_progress_handler(self) -> None:
        try:
            stop = bool(self.progress and self.progress())
        except Exception:
            stop = True
        if stop:
            self.interrupt()

    def interrupt(self) -> None:
        own, connection = self.native, self.link
        if own is not None:
            own.interrupt()
        elif connection is not None and self._running:
            remote.interrupt(connection)

    def _attach(self) -> None:
        """Get a link to the daemon, or else have the file open in this process."""
        home, own = self.target.home, self.native
        if own is not None:
            if outages.is_waiting(home) or not direct.can_hand_over(own):
                return
            self._settings = native.settings_of(own)
        options = {
            "access": self.target.access,
            "timeout_ms": int(min(max(self.timeout, 0) * 1000, 2**31 - 1)),
            "settings": self._settings,
            "nul_ends_trigrams": native.nul_ends_trigrams(),
        }
        try:
            self.link = self._connect(options)
        except link.Unavailable as failure:
            why = str(failure)
        else:
            self.native, self.why_direct, self._earlier_changes = None, None, self.total_changes
            if own is not None:
                self._hand_over(own, self.link)
            direct_homes = (
                other.target.home for other in list(_channels) if other.native is not None
            )
            if bypass.latest() and home not in direct_homes:
                bypass.withdraw(home)
            if warning := self.link.welcome.get("warning"):
                bypass.warn_once(home, warning)
            return
        if own is None:
            self._open_here(why)
            bypass.announce(home, why)

    def _hand_over(self, own: sqlite3.Connection, connection: link.Link) -> None:
        """The last connection to close removes the WAL, so the daemon's must have it open first."""
        request = (EXECUTE, "PRAGMA schema_version", (), statements.BEGIN[None], 0)
        try:
            remote.exchange(connection, marshal.dumps(request, 2), None, lambda: False)
        except BaseException as error:
            self.link = None
            connection.hang_up()
            if not isinstance(error, link.Lost):
                raise
        finally:
            own.close()

    def _connect(self, options: dict[str, Any]) -> link.Link:
        connection = outages.connect(self.target.home, options)
        try:
            marker = presence.hold_marker(self.target.home)
        except OSError as error:
            # Hermes's maintenance would take the file for unused.
            remote.close(connection)
            raise link.Unavailable(f"cannot mark state.db as in use: {error}") from error
        self._drop_marker()
        self._marker = marker
        return connection

    def _drop_marker(self) -> None:
        marker, self._marker = self._marker, None
        if marker is not None:
            marker.close()

    def _open_here(self, why: str) -> None:
        own = native.open_file(self.target, self.timeout, self._settings)
        for name, options in self.extensions.items():
            own.enable_load_extension(True)
            own.load_extension(name, **options)
            own.enable_load_extension(False)
        for method, args, kwargs in self.customs.values():
            getattr(own, method)(*args, **kwargs)
        self.native, self.why_direct, self._earlier_changes = own, why, self.total_changes
        self._drop_marker()

    def pin(self, feature: str) -> sqlite3.Connection:
        """Leave the daemon for good, for something that only works in this process."""
        why = f"the proxy does not carry {feature}"
        with self.lock:
            if self._leave(feature, why):
                bypass.announce(self.target.home, why)
            assert self.native is not None
            return self.native

    def take_the_file(self) -> None:
        """Leave the daemon for good, to lock everyone out as Hermes's repair does.

        The lock has to keep out the daemon's own connections too, so it cannot be the daemon's.
        """
        if self._leave("exclusive locking", "it locks the file exclusively"):
            presence.wait_for_own_work(self.target.home)

    def _leave(self, feature: str, why: str) -> bool:
        """Whether the connection was with the daemon until now."""
        was_served = self.native is None
        if was_served:
            if self.in_transaction:
                raise sqlite3.NotSupportedError(
                    f"hermes-sidecar cannot start using {feature} inside a transaction"
                )
            self._open_here(why)
            self.disconnect()
        self._pinned = True
        return was_served

    def disconnect(self) -> None:
        """Close the link. The next request outside a transaction makes a new one."""
        connection, self.link = self.link, None
        if connection is not None:
            (link.Link.hang_up if self._running else remote.close)(connection)

    def close(self) -> None:
        with self.lock:
            own, self.native = self.native, None
            self.customs, self.trace, self.progress = {}, None, None
            if self.functions is not None:
                self.functions.close()
                self.functions = None
            # The marker goes first, or the daemon would keep the WAL for this connection.
            self._drop_marker()
            self.disconnect()
            if own is not None:
                own.close()

    def __del__(self) -> None:
        with contextlib.suppress(Exception):
            self._drop_marker()
            self.disconnect()


def any_open() -> bool:
    return bool(_channels)


def _after_fork() -> None:
    """A child must neither talk on its parent's sockets nor keep them open."""
    for channel in list(_channels):
        channel.lock, channel._running = threading.RLock(), False
        connection, channel.link = channel.link, None
        if connection is not None:
            connection.close()


def _at_exit() -> None:
    """Have the file closed by the time this process is gone, as it is on stock."""
    for channel in list(_channels):
        if not channel.in_transaction and channel.lock.acquire(blocking=False):
            try:
                channel._drop_marker()
                channel.disconnect()
            finally:
                channel.lock.release()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
