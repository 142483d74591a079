"""The exceptions that ``sqlite3`` raises for SQLite's result codes."""

import sqlite3

# By primary result code, from 1.
_NAMES = (
    "ERROR INTERNAL PERM ABORT BUSY LOCKED NOMEM READONLY INTERRUPT IOERR CORRUPT NOTFOUND FULL "
    "CANTOPEN PROTOCOL EMPTY SCHEMA TOOBIG CONSTRAINT MISMATCH MISUSE NOLFS AUTH FORMAT "
    "RANGE NOTADB"
)
_PRIMARY = dict(enumerate(_NAMES.split(), 1))
_OPERATIONAL = (
    "ERROR PERM ABORT BUSY LOCKED READONLY INTERRUPT IOERR FULL CANTOPEN PROTOCOL EMPTY SCHEMA"
)
_CLASSES: dict[str, type[sqlite3.Error]] = {
    **dict.fromkeys(_OPERATIONAL.split(), sqlite3.OperationalError),
    **dict.fromkeys(("INTERNAL", "NOTFOUND"), sqlite3.InternalError),
    **dict.fromkeys(("CONSTRAINT", "MISMATCH"), sqlite3.IntegrityError),
    **dict.fromkeys(("MISUSE", "RANGE"), sqlite3.InterfaceError),
    "TOOBIG": sqlite3.DataError,
}


def from_code(code: int, message: str) -> Exception:
    primary = _PRIMARY.get(code & 0xFF, "")
    if primary == "NOMEM":
        return MemoryError()
    error = _CLASSES.get(primary, sqlite3.DatabaseError)(message)
    names = (
        name
        for name, value in vars(sqlite3).items()
        if name.startswith(f"SQLITE_{primary}") and value == code
    )
    error.sqlite_errorcode, error.sqlite_errorname = code, next(names, "unknown")
    return error


def locked() -> Exception:
    """Hermes repeats its transaction on this, so it is only for work that did not land."""
    return from_code(sqlite3.SQLITE_BUSY, "database is locked")


def interrupted() -> Exception:
    return from_code(sqlite3.SQLITE_INTERRUPT, "interrupted")


def outcome_unknown() -> Exception:
    """Its text has none of the words on which Hermes retries or repairs."""
    return from_code(
        sqlite3.SQLITE_IOERR, "the sidecar daemon ended during a write: outcome unknown"
    )
