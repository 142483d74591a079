"""Requests, their results, and the little that the shim must know about SQL."""

import functools
import re
from typing import Any, NamedTuple

from ..usage import occasion

EXECUTE, EXECUTE_MANY, SCRIPT, COPY_TO, COPY_FROM = range(5)
TRACE, DEFERRABLE, HOOK_SAYS_PASSIVE, ON_CLOSE, BEFORE_VACUUM = 1, 2, 4, 8, 16
CALLS_FUNCTIONS = 32
BEGIN = {None: 0, "": 1, "DEFERRED": 1, "IMMEDIATE": 2, "EXCLUSIVE": 3}

_BLANKS = r"(?:[\s;]|--[^\n]*+|/\*.*?\*/)*+"
_FIRST_WORD = re.compile(_BLANKS + r"(\w*)", re.S)
_FULL_ROLLBACK = re.compile(_BLANKS + r"rollback\b(?!.*\bto\b)", re.S | re.I)
_VACUUM_INTO = re.compile(r"\binto\s*(.)(.?)", re.S | re.I)
_EXCLUSIVE_MODE = re.compile(
    _BLANKS + r"pragma\s+(?:main\.)?locking_mode\W+exclusive\b", re.S | re.I
)
_CHANGE = re.compile(r"\b(?:insert|update|delete|replace\s+into)\b", re.I)
_NAME_OR_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+"|--[^\n]*+|/\*.*?\*/|([:@$#]\w)""", re.S)
_OCCASIONS = {
    occasion.CLOSE: ON_CLOSE,
    occasion.VACUUM: BEFORE_VACUUM,
    occasion.ROUTINE: DEFERRABLE,
}


class Result(NamedTuple):
    rows: list[Any]
    columns: bytes = b""
    """The column names, each followed by a NUL."""
    changes: int = -1
    last_rowid: int = 0
    error: BaseException | None = None
    """What ended the statement after these rows."""
    is_final: bool = True
    """False if text is still to go through the connection's ``text_factory``."""


def verb(sql: str) -> str:
    found = _FIRST_WORD.match(sql)
    return found[1].lower() if found else ""


@functools.lru_cache(maxsize=256)
def may_name_parameters(sql: str) -> bool:
    """Whether a statement may have a placeholder with a name."""
    return any(_NAME_OR_QUOTED.findall(sql))


def is_query(sql: str) -> bool:
    """Whether a statement surely changes nothing."""
    word = verb(sql)
    return word in ("select", "values") or (word == "with" and not _CHANGE.search(sql))


def is_rollback(operation: int, sql: Any) -> bool:
    return operation == EXECUTE and _FULL_ROLLBACK.match(sql) is not None


def may_commit(operation: int, sql: Any, in_transaction: bool, begins: bool) -> bool:
    if operation not in (EXECUTE, EXECUTE_MANY):
        return operation != COPY_TO
    word = verb(sql)
    if in_transaction:
        return word in ("commit", "end", "release")
    if word in ("insert", "update", "delete", "replace"):
        return not begins
    return not (is_query(sql) or word in ("explain", "pragma", "begin", "savepoint", "rollback"))


def names_a_local_file(sql: str, parameters: Any) -> bool:
    """Whether a statement opens a file that the daemon, in another folder, might not find."""
    word = verb(sql)
    into = _VACUUM_INTO.search(sql) if word == "vacuum" else None
    if into and into[1] == "?" and isinstance(parameters, tuple | list) and parameters:
        return not str(parameters[0]).startswith("/")
    return word == "attach" or (into is not None and into[1] + into[2] != "'/")


def occasion_flag(reason: str | None) -> int:
    return _OCCASIONS.get(reason or "", 0)


def asks_for_the_file_alone(sql: str) -> bool:
    return _EXCLUSIVE_MODE.match(sql) is not None
