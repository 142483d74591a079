"""``sqlite3.Cursor``, over results that arrive whole."""

import functools
import itertools
import operator
import sqlite3
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from . import native
from .statements import Result, verb

if TYPE_CHECKING:
    from .connection import Connection

_NOTHING = Result([])


class Cursor(sqlite3.Cursor):
    connection: "Connection"
    # These hide the base class's read-only members.
    description: Any = None
    rowcount: int = -1
    lastrowid: int | None = None

    _result = _NOTHING
    _position = 0
    _closed = False

    def _check(self) -> None:
        if self._closed:
            raise sqlite3.ProgrammingError("Cannot operate on a closed cursor.")
        self.connection._check()

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        sql = self._start("execute", sql, ())
        result = self._result = self.connection._runner.execute(sql, parameters)
        if result.columns:
            self.description = native.donor(result.columns).description
        # With RETURNING, the count is known only once the rows have been fetched.
        self.rowcount = min(result.changes, 0) if result.rows else result.changes
        # Text with no statement in it leaves the last one's.
        if result.columns or result.changes >= 0 or verb(sql):
            self.lastrowid = result.last_rowid
        return self

    def executemany(self, sql: str, seq_of_parameters: Iterable[Any], /) -> Self:
        sql = self._start("executemany", sql, [])
        result = self.connection._runner.execute_many(sql, iter(seq_of_parameters))
        if result.columns:
            self.description = native.donor(result.columns).description
        self.rowcount = result.changes
        return self

    def executescript(self, sql_script: str, /) -> Self:
        sql_script = self._vetted("executescript", sql_script)
        self._check()
        self.connection._runner.script(sql_script)
        return self

    def _start(self, method: str, sql: Any, nothing: Any) -> str:
        """Forget the last result, unless ``sqlite3`` would refuse the call before it does so."""
        if not isinstance(sql, str):
            self._vetted(method, sql, nothing)
        self._result, self._position, self.rowcount = _NOTHING, 0, -1
        self._check()
        self.description = None
        if type(sql) is str and sql.isascii() and "\0" not in sql:
            return sql
        return self._vetted(method, sql, nothing)

    def _vetted(self, method: str, sql: Any, *rest: Any) -> str:
        """Let ``sqlite3`` refuse, in its own words, text that cannot be SQL."""
        if not isinstance(sql, str) or "\0" in sql:
            getattr(sqlite3.Cursor, method)(self, sql, *rest)
        return str(sql.encode(), "utf-8")

    def _take(self, count: int | None) -> list[Any]:
        """The next rows as the caller wants them, or the error that came in their place."""
        self._check()
        result, start = self._result, self._position
        rows = result.rows[start:] if count is None else result.rows[start : start + count]
        self._position = start + len(rows)
        if not result.is_final:
            rows = self._decoded(rows, start)
        if result.error is not None and (count is None or len(rows) < count):
            self._result, self.rowcount = _NOTHING, -1
            raise result.error
        if rows and result.error is None and self._position == len(result.rows):
            self._result, self._position, self.rowcount = _NOTHING, 0, result.changes
        factory: Any = self.row_factory
        if factory is None or not rows:
            return rows
        is_row = isinstance(factory, type) and issubclass(factory, sqlite3.Row)
        return list(
            map(factory, itertools.repeat(native.donor(result.columns) if is_row else self), rows)
        )

    def _decoded(self, rows: list[Any], start: int) -> list[Any]:
        """Apply ``text_factory``. Text that is not UTF-8 arrives as ``[bytes]``."""
        factory = self.connection.text_factory
        decoded: list[Any] = []
        for row in rows:
            values = list(row)
            for index, value in enumerate(row):
                if factory is not str and isinstance(value, str | list):
                    values[index] = factory(value.encode() if isinstance(value, str) else value[0])
                elif isinstance(value, list):
                    self._position = start + len(decoded)
                    text = b"Could not decode to UTF-8 column '%s' with text '%s'"
                    text %= (self.description[index][0].encode(), value[0].partition(b"\0")[0])
                    raise sqlite3.OperationalError(text[:198].decode("ascii", "replace"))
            decoded.append(tuple(values))
        return decoded

    def fetchone(self) -> Any:
        rows = self._take(1)
        return rows[0] if rows else None

    def fetchmany(self, size: Any = _NOTHING) -> list[Any]:
        size = operator.index(self.arraysize if size is _NOTHING else size)
        return self._take(size if 0 < size < 2**31 else native.rows_to_fetch(size))

    def fetchall(self) -> list[Any]:
        return self._take(None)

    def __next__(self) -> Any:
        for row in self._take(1):
            return row
        raise StopIteration

    def close(self) -> None:
        super().close()
        self._result, self._closed = _NOTHING, True


@functools.lru_cache(maxsize=64)
def layered(theirs: type, ours: type) -> Any:
    """Our class placed under the caller's, so that its ``super()`` calls reach the proxy."""
    if issubclass(ours, theirs) or issubclass(theirs, ours):
        return ours if issubclass(ours, theirs) else theirs
    return type(theirs.__name__, (theirs, ours), {"__module__": theirs.__module__})
