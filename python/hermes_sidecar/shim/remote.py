"""One SQL connection in the daemon: a request out, its reply in."""

import contextlib
import marshal
import os
from collections.abc import Callable
from typing import Any

from .. import control, link
from .functions import Functions


class Interrupted(BaseException):
    """A signal handler raised ``cause`` during a request, which still ran to its end."""

    def __init__(self, cause: BaseException, reply: tuple[Any, ...]) -> None:
        self.cause, self.reply = cause, reply


def exchange(
    connection: link.Link,
    body: bytes,
    tick: Callable[[], None] | None,
    finishes: Callable[[], bool],
    functions: Functions | None = None,
) -> tuple[Any, ...]:
    """Send a request and return the fields of its last frame, with all the rows.

    Stock runs a statement to its end before Python sees Ctrl-C, so the reply is still read,
    if ``finishes()``. After any other exception, or a second one, the link is unusable.
    """
    rows: list[Any] = []
    connection.send(link.SQL, body)
    try:
        return _read(connection, rows, tick, functions)
    except link.Lost:
        raise
    except BaseException as cause:
        if not (connection.is_between_frames and finishes()):
            raise
        try:
            reply = _read(connection, rows, tick, functions)
        except link.Lost:
            raise cause from None
        raise Interrupted(cause, reply) from None


def _read(
    connection: link.Link,
    rows: list[Any],
    tick: Callable[[], None] | None,
    functions: Functions | None,
) -> tuple[Any, ...]:
    while True:
        kind, body = connection.receive(tick)
        if kind == link.FUNCTION and functions is not None:
            connection.send(link.FUNCTION, functions.answer(body))
            continue
        fields: tuple[Any, ...] = marshal.loads(body)
        if kind == link.DONE:
            if rows:
                rows += fields[0]
                return (rows, *fields[1:])
            return fields
        rows += fields[0]
        connection.is_between_frames = True


def interrupt(connection: link.Link) -> None:
    """Stop the statement that the link is running. Any thread may call this."""
    with contextlib.suppress(link.Lost, link.Unavailable):
        control.request(
            connection.home, {"op": "interrupt", "connection": connection.welcome["connection"]}
        )


def close(connection: link.Link) -> None:
    """Return once the daemon has closed its connection, and for the last one, the file."""
    try:
        connection.send(link.CLOSE, b"")
        connection.receive()
    except link.Lost:
        discard_record(connection)
    finally:
        connection.hang_up()


def discard_record(connection: link.Link) -> None:
    if name := connection.welcome.get("record"):
        with contextlib.suppress(OSError):
            os.unlink(link.cache_file(connection.home, "commits", name))
