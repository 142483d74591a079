"""The process's own SQLite: for opening state.db when no daemon can be had, and for saying
what stock ``sqlite3`` would do, in this Python's own words."""

import contextlib
import functools
import os
import sqlite3
from typing import Any
from urllib.parse import quote

from ..usage import descriptors
from .route import Target

# The pragmas that belong to one connection, and follow it between the daemon and this process.
# The daemon is built with the same file.
with open(os.path.join(os.path.dirname(__file__), "pragmas.txt"), encoding="ascii") as _file:
    _SETTINGS = _file.read().split()
_HOW_TO_READ = {"case_sensitive_like": "SELECT 'a' NOT LIKE 'A'"}
_MODES = {"read_only": "ro", "read_write": "rw", "create": "rwc"}


def scratch() -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.Connection(":memory:"))


class _Counted(sqlite3.Connection):
    """A connection to state.db that :mod:`descriptors` knows of."""

    _is_counted = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        descriptors.note_opened()
        try:
            super().__init__(*args, **kwargs)
        except BaseException:
            descriptors.note_closed()
            raise
        self._is_counted = True

    def close(self) -> None:
        super().close()
        if self._is_counted:
            self._is_counted = False
            descriptors.note_closed()


def open_file(
    target: Target, timeout: float, settings: list[tuple[str, str]]
) -> sqlite3.Connection:
    uri = f"file://{quote(os.fsencode(target.path))}?mode={_MODES[target.access]}"
    connection = _Counted(uri, timeout=timeout, check_same_thread=False, uri=True)
    for _, statement in settings:
        connection.execute(statement).close()
    return connection


def settings_of(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    connection.text_factory = str
    rows = (
        (name, connection.execute(_HOW_TO_READ.get(name, f"PRAGMA {name}")).fetchone())
        for name in _SETTINGS
    )
    # An older SQLite answers a pragma that it lacks with no row.
    return [(name, f"PRAGMA {name}={row[0]}") for name, row in rows if row]


@functools.cache
def default_settings() -> list[tuple[str, str]]:
    """Where this Python's SQLite was built with other defaults than the daemon's."""
    with scratch() as connection:
        (scrubs,) = connection.execute("PRAGMA secure_delete").fetchone()
    return [("secure_delete", "PRAGMA secure_delete=1")] if scrubs else []


@functools.cache
def nul_ends_trigrams() -> bool:
    """Whether this SQLite stops indexing a text at a NUL (src/state/sqlite/trigram.rs)."""
    try:
        with scratch() as connection:
            connection.execute("CREATE VIRTUAL TABLE t USING fts5(x, tokenize='trigram')")
            connection.execute("INSERT INTO t VALUES (?)", ("\0abc",))
            return not connection.execute("SELECT 1 FROM t('abc')").fetchall()
    except sqlite3.Error:
        return False


def bind(names: list[str], parameters: Any) -> tuple[Any, ...]:
    """The values that ``sqlite3`` would bind to these parameters, or its exception."""
    rows = ", ".join(f"({name})" for name in names) or "(NULL)"
    with scratch() as connection:
        values = tuple(value for (value,) in connection.execute(f"VALUES {rows}", parameters))
    return values[: len(names)]


def rows_to_fetch(size: int) -> int | None:
    """What ``fetchmany`` makes of an odd size, which differs between Pythons. None is all."""
    with scratch() as connection:
        return None if connection.execute("SELECT 1").fetchmany(size) else 0


@functools.lru_cache(maxsize=512)
def donor(columns: bytes) -> sqlite3.Cursor:
    """A real cursor with these NUL-terminated column names, which ``sqlite3.Row`` needs."""
    names = columns.decode(errors="replace").replace('"', '""').split("\0")[:-1]
    with scratch() as connection:
        return connection.execute(
            f"""SELECT {", ".join(f'0 AS "{name}"' for name in names)} WHERE 0"""
        )


def misuse(kind: str) -> Exception:
    """The exception for several statements in one, or for a query in ``executemany``."""
    try:
        with scratch() as connection:
            connection.executemany(
                "SELECT 1; SELECT 2" if kind == "several_statements" else "SELECT 1", []
            )
    except (sqlite3.Error, sqlite3.Warning) as error:
        return error
    return sqlite3.ProgrammingError(kind)
