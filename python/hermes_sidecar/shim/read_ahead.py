"""Asking, with a BEGIN IMMEDIATE, for the lookups that recent transactions began with.

Each saves a round trip under the write lock. Until the transaction writes, nobody can change the
database, so a result that came early is the one that would come now.
"""

import marshal
import time
from typing import Any

from . import statements
from .statements import Result

Lookup = tuple[str, tuple[str, ...]]

BEGIN = "BEGIN IMMEDIATE"
_MOST_LOOKUPS = 8
# A lookup is no longer asked for once this many transactions have gone without it.
_TRANSACTIONS_KEPT = 4
# A wrong guess wastes the lookup's time, so only quick ones are guessed.
_QUICK_SECONDS = 1e-3
# A query may read the clock, so its result is used only this soon.
_FRESH_SECONDS = 5e-3


class ReadAhead:
    def __init__(self) -> None:
        self._transactions = 0
        self._last_used: dict[Lookup, int] = {}
        self._replies: dict[Lookup, bytes | None] | None = None
        """None unless the open transaction has run nothing but lookups."""
        self._fresh_until = self._sent_at = 0.0

    def guess(self) -> list[Lookup]:
        """The lookups to send with a new transaction's BEGIN."""
        self._transactions += 1
        oldest = self._transactions - _TRANSACTIONS_KEPT
        recent = [item for item in self._last_used.items() if item[1] >= oldest]
        self._last_used, self._replies = dict(recent[-_MOST_LOOKUPS:]), None
        return list(self._last_used)

    def begin(self, replies: list[tuple[bytes | None]]) -> None:
        """Keep the replies to the guesses, which come as the rows of the BEGIN."""
        self._replies = dict(zip(self._last_used, (reply for (reply,) in replies), strict=False))
        self._fresh_until = time.monotonic() + _FRESH_SECONDS

    def end(self) -> None:
        self._replies = None

    def reply_to(self, sql: str, values: Any) -> tuple[Any, ...] | None:
        """The reply to a transaction's next statement, if it has come already."""
        if self._replies is None:
            return None
        # Only text, since 1, 1.0 and True would be one key.
        if not (values and {*map(type, values)} == {str} and statements.verb(sql) == "select"):
            self._replies = None
            return None
        self._sent_at = time.monotonic()
        reply = self._replies.pop((sql, values), None)
        return marshal.loads(reply) if reply and self._sent_at < self._fresh_until else None

    def note(self, sql: str, values: Any, result: Result) -> None:
        """Take in how the statement went that :meth:`reply_to` was asked about."""
        if self._replies is None:
            return
        self._last_used.pop((sql, values), None)
        is_quick = time.monotonic() - self._sent_at < _QUICK_SECONDS
        if is_quick and len(result.rows) <= 1 and result.error is None:
            self._last_used[sql, values] = self._transactions
