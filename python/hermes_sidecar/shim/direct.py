"""Running a request on a connection of this process's own."""

import contextlib
import sqlite3
from typing import Any

from .statements import COPY_TO, EXECUTE, EXECUTE_MANY, SCRIPT, Result


def run(connection: sqlite3.Connection, operation: int, sql: str, parameters: Any) -> Result:
    if operation == EXECUTE:
        cursor = connection.execute(sql, parameters)
    elif operation == EXECUTE_MANY:
        cursor = connection.executemany(sql, parameters)
    elif operation == SCRIPT:
        cursor = connection.executescript(sql)
    else:
        return _copy(connection, operation, sql)
    rows: list[Any] = []
    error = None
    try:
        rows.extend(cursor)
    except sqlite3.Error as failure:
        error = failure
    columns = "".join(f"{column[0]}\0" for column in cursor.description or ()).encode()
    result = Result(rows, columns, cursor.rowcount, cursor.lastrowid or 0, error)
    cursor.close()
    return result


def _copy(connection: sqlite3.Connection, operation: int, path: str) -> Result:
    with contextlib.closing(sqlite3.Connection(path)) as other:
        source, target = (connection, other) if operation == COPY_TO else (other, connection)
        source.backup(target)
    return Result([])


def can_hand_over(connection: sqlite3.Connection) -> bool:
    """Whether the daemon could take over from this connection with nothing lost."""
    try:
        return not connection.execute("SELECT 1 FROM sqlite_temp_master").fetchall()
    except sqlite3.Error:
        return False
