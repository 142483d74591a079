"""Deciding, for one call of ``sqlite3.connect``, whether the daemon serves it."""

import os
import sqlite3
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from ..hermes.state import unsupported
from ..upkeep import is_covered

_ACCESS = {"ro": "read_only", "rw": "read_write", "rwc": "create"}


class Call(NamedTuple):
    """The arguments of ``sqlite3.connect``, in its order."""

    database: Any
    timeout: float = 5.0
    detect_types: int = 0
    isolation_level: Any = ""
    check_same_thread: bool = True
    factory: Any = sqlite3.Connection
    cached_statements: int = 128
    uri: bool = False
    autocommit: Any = -1

    @classmethod
    def of(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Call | None":
        """None if the arguments are wrong, which is for ``sqlite3`` to say."""
        try:
            call = cls(*args, **kwargs)
            return call._replace(database=os.fsdecode(call.database))
        except TypeError:
            return None

    def location(self) -> tuple[str, dict[str, str]]:
        """The path and the URI's options, read as SQLite reads them."""
        if not (self.uri and self.database.startswith("file:")):
            return self.database, {}
        path, _, query = self.database[len("file:") :].partition("#")[0].partition("?")
        path = path.removeprefix("//localhost") if path.startswith("//localhost/") else path
        path = path[2:] if path.startswith("///") else path
        options = dict(pair.partition("=")[::2] for pair in query.split("&") if pair)
        return os.fsdecode(unquote_to_bytes(os.fsencode(path))), options


class Target(NamedTuple):
    """A served state.db, and how a connection opens it."""

    home: str
    access: str

    @property
    def path(self) -> str:
        return os.path.join(self.home, "state.db")


def target_of(call: Call) -> Target | None:
    """None unless the call opens the state.db of a home where the sidecar is on."""
    target = named_by(call)
    return target if target and is_covered(target.home) else None


def named_by(call: Call) -> Target | None:
    """None unless the call opens a file called state.db."""
    path, options = call.location()
    if os.path.basename(path) != "state.db" or "\0" in path or options.get("mode") == "memory":
        return None
    try:
        home = (
            os.path.dirname(path)
            if os.path.isabs(path)
            else os.path.dirname(os.path.join(os.getcwd(), path))
        )
    except OSError:
        return None
    return Target(home, _ACCESS.get(options.get("mode", "rwc"), ""))


def obstacle(call: Call) -> str | None:
    """What keeps the proxy from carrying this connection, if anything does."""
    options = call.location()[1]
    if options.keys() - {"mode"} or options.get("mode", "rwc") not in _ACCESS:
        return f"the proxy does not carry the URI options {sorted(options)}"
    if call.detect_types or call.autocommit != -1:
        return "the proxy does not carry detect_types or autocommit"
    if not (isinstance(call.factory, type) and issubclass(call.factory, sqlite3.Connection)):
        return "the connection's factory is not a class"
    return unsupported()
