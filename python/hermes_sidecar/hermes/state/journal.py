"""Hermes's choice of journal mode.

It avoids WAL mode when Python's SQLite has the WAL-reset bug, which was fixed in 3.51.3. A
proxied connection runs on the daemon's SQLite, which is newer, unless it is about to load an
extension for which it must leave the daemon.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .. import lookup, tokenizer

_for_the_daemon: ContextVar[bool] = ContextVar("hermes_sidecar_journal_mode", default=False)


def choose_mode(choose: Callable[..., str], conn: Any, *args: Any, **kwargs: Any) -> str:
    token = _for_the_daemon.set(getattr(conn, "direct_connection", conn) is None)
    try:
        return choose(conn, *args, **kwargs)
    finally:
        _for_the_daemon.reset(token)


def has_the_wal_bug(check: Callable[..., bool], *args: Any, **kwargs: Any) -> bool:
    return check(*args, **kwargs) and not (_for_the_daemon.get() and _stays_with_the_daemon())


def _stays_with_the_daemon() -> bool:
    try:
        site = lookup.optional("cjk_extension")
    except lookup.Missing:
        return False
    path = site and site.value()
    return not (path and path.exists()) or tokenizer.daemon_stands_in_for(str(path))
