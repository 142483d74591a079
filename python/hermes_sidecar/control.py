"""Calls to the daemon other than SQL. src/wire/messages.rs lists them."""

from typing import Any

from . import link


def request(home: str, call: dict[str, Any]) -> Any:
    """Make one call, starting the daemon if need be, and return its answer.

    Raises :class:`link.Unavailable` or :class:`link.Lost`.
    """
    connection = link.connect(home)
    try:
        return connection.ask(link.CALL, call)
    finally:
        connection.close()
