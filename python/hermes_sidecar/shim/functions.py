"""Python's SQL functions, which the daemon calls in the middle of a query."""

import marshal
import sqlite3
from typing import Any

Signature = tuple[str, int]
"""A function's name in lower case, and how many arguments it takes."""

_RAISED = "user-defined function raised exception"


class Functions:
    """Each runs in a database in memory, so that values and errors are those of ``sqlite3``."""

    def __init__(self) -> None:
        self.signatures: list[Signature] = []
        self._db = sqlite3.Connection(":memory:", check_same_thread=False)

    def define(self, name: str, narg: int, func: Any, **_: Any) -> None:
        signature = (name.lower(), narg)
        if signature not in self.signatures:
            self.signatures.append(signature)
        self._db.create_function(f"f{self.signatures.index(signature)}", narg, func)

    def answer(self, question: memoryview) -> bytes:
        """The reply to a ``Function`` frame of src/wire/sql.rs."""
        index, arguments = marshal.loads(question)
        sql = f"SELECT f{index:d}({', '.join('?' * len(arguments))})"
        try:
            reply = (True, self._db.execute(sql, arguments).fetchone()[0])
        except sqlite3.ProgrammingError:
            # An argument is text that is not UTF-8.
            reply = (False, _RAISED)
        except sqlite3.Error as error:
            reply = (False, str(error))
        return marshal.dumps(reply, 2)

    def close(self) -> None:
        self._db.close()
