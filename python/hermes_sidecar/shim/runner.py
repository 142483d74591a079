"""Turning a cursor's calls into requests: parameters, batches, and what Hermes means by them."""

import itertools
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any

from ..usage import occasion
from . import native, statements
from .channel import Channel, NeedsBinding
from .functions import Functions
from .statements import EXECUTE, EXECUTE_MANY, SCRIPT, Result

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_NO_PARAMETERS = ((), ())
_BATCH = 256
# Iterators that run none of the caller's code, and so can be read ahead.
_INERT: tuple[type, ...] = (type(iter([])), type(iter(())))
_WORDS_TO_CONSIDER = ("attach", "vacuum", "locking_mode")
_MAX_KNOWN_SQL = 512
# SQL already seen to need no second look.
_ordinary: set[str] = set()


def _sendable(sql: str, parameters: Any) -> tuple[Any, ...] | None:
    """The parameters as a tuple, if ``sqlite3`` would bind them just as they are."""
    if type(parameters) in (tuple, list) and _PLAIN.issuperset(map(type, parameters)):
        # What a sequence does for names depends on the Python: it works, warns or fails.
        if parameters and statements.may_name_parameters(sql):
            return None
        adapters = sqlite3.adapters
        # The two that come with Python are for dates.
        if len(adapters) <= 2 or _PLAIN.isdisjoint(kind for kind, _ in adapters):
            return tuple(parameters)
    return None


class Runner:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.callbacks: set[str] = set()
        """The names of the functions and collations that the caller defined, in lower case."""
        self._only_here: set[str] = set()
        """Those that the daemon cannot call: all but scalar functions."""
        self._plans: dict[int, int] = {}

    def note_callback(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        name = (args[0] if args else kwargs["name"]).lower()
        self.callbacks.add(name)
        if method == "create_function":
            self.channel.functions = self.channel.functions or Functions()
            self.channel.functions.define(*args, **kwargs)
        else:
            self._only_here.add(name)

    def plan_checkpoint(self, context: str, mode: str | None) -> None:
        passive = statements.HOOK_SAYS_PASSIVE if mode == "PASSIVE" else 0
        self._plans[threading.get_ident()] = statements.occasion_flag(context) | passive

    def execute(self, sql: str, parameters: Any) -> Result:
        channel = self.channel
        with channel.lock:
            flags = (
                0 if sql in _ordinary and not self.callbacks else self._consider(sql, parameters)
            )
            try:
                try:
                    return channel.run(
                        EXECUTE, sql, (parameters, _sendable(sql, parameters)), flags
                    )
                except NeedsBinding as need:
                    names = need.names
                values = native.bind(names, parameters)
                return channel.run(EXECUTE, sql, (parameters, values), flags)
            except sqlite3.OperationalError as error:
                if self._was_dropped_with_the_daemon(sql, error):
                    return Result([])
                if not self._step_aside_for(error):
                    raise
            return channel.run(EXECUTE, sql, (parameters, None))

    def execute_many(self, sql: str, sets: Iterator[Any]) -> Result:
        with self.channel.lock:
            self._consider(sql, ())
            result: Result | None = None
            changes = 0
            batches: Iterator[list[Any]]
            if type(sets) in _INERT:
                batches = iter(lambda: list(itertools.islice(sets, _BATCH)), [])
            else:
                # The caller's code runs between the sets, and may look at what they have done.
                result = self._batch(sql, [])
                batches = ([each] for each in sets)
            for batch in batches:
                result = self._batch(sql, batch)
                changes += result.changes
            result = result or self._batch(sql, [])
            return result if result.changes < 0 else result._replace(changes=changes)

    def _batch(self, sql: str, batch: list[Any]) -> Result:
        try:
            return self.channel.run(
                EXECUTE_MANY, sql, (batch, [_sendable(sql, each) for each in batch])
            )
        except NeedsBinding as need:
            rest, names, done = batch[need.index :], need.names, max(need.changes, 0)
        bound: list[Any] = []
        try:
            bound.extend(native.bind(names, each) for each in rest)
        finally:
            # The sets before one that cannot be bound still run.
            result = self.channel.run(EXECUTE_MANY, sql, (rest[: len(bound)], bound))
        return result._replace(changes=result.changes + done)

    def script(self, sql: str) -> None:
        with self.channel.lock:
            self.end("COMMIT")
            lowered = sql.lower()
            if self.callbacks or any(word in lowered for word in _WORDS_TO_CONSIDER):
                for statement in sql.split(";"):
                    self._consider(statement, (), is_alone=False)
            self.channel.run(SCRIPT, sql, _NO_PARAMETERS)

    def end(self, sql: str) -> None:
        """COMMIT or ROLLBACK, if a transaction is open."""
        with self.channel.lock:
            if self.channel.in_transaction:
                self.channel.run(EXECUTE, sql, _NO_PARAMETERS)

    def _consider(self, sql: str, parameters: Any, is_alone: bool = True) -> int:
        """Step aside if this statement needs that. Returns its request's flags.

        It is not alone if it is part of a script.
        """
        lowered = sql.lower()
        if named := sorted(name for name in self.callbacks if name in lowered):
            if is_alone and self._only_here.isdisjoint(named) and statements.is_query(sql):
                return statements.CALLS_FUNCTIONS
            self.channel.pin(f"the SQL function or collation {named[0]}")
        elif statements.verb(sql) in ("attach", "vacuum"):
            if statements.names_a_local_file(sql, parameters):
                self.channel.pin("ATTACH, or VACUUM INTO a relative path")
            elif "into" in lowered and not self.channel.daemon_sees_our_files():
                self.channel.pin("VACUUM INTO from another container")
        elif "wal_checkpoint" in lowered:
            flag = statements.occasion_flag(occasion.take())
            # A plan made for a close that ran no checkpoint must not steer a routine one.
            plan = self._plans.pop(threading.get_ident(), 0)
            return flag if flag == statements.DEFERRABLE else plan or flag
        elif "'optimize'" in lowered or "'merge'" in lowered:
            return statements.DEFERRABLE if occasion.current() == occasion.ROUTINE else 0
        elif "locking_mode" in lowered:
            if statements.asks_for_the_file_alone(sql):
                self.channel.take_the_file()
        elif len(sql) < 8192:
            if len(_ordinary) >= _MAX_KNOWN_SQL:
                _ordinary.clear()
            _ordinary.add(sql)
        return 0

    def _was_dropped_with_the_daemon(self, sql: str, error: sqlite3.OperationalError) -> bool:
        """Hermes makes and drops a temporary table at each open, and fails if it is gone."""
        is_gone = str(error).startswith("no such table: temp.")
        return is_gone and self.channel.has_lost_a_daemon and statements.verb(sql) == "drop"

    def _step_aside_for(self, error: sqlite3.OperationalError) -> bool:
        """Whether a statement that the daemon could not compile should now be run here."""
        text = str(error).lower()
        name = text.rpartition(" ")[2].removesuffix("()")
        missing = text.startswith(("no such", "unsafe use of")) and name in self.callbacks
        if self.channel.native or self.channel.in_transaction or not missing:
            return False
        self.channel.pin("an SQL function or collation that the schema uses")
        return True
