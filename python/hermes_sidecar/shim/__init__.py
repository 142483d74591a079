"""``sqlite3.connect`` for Hermes's environment: state.db goes through the daemon.

Every module of the shim is loaded with this one. An uninstall or an upgrade may take the files
away under a running Hermes, just before it needs the code for a lost daemon.
"""

import sqlite3
from collections.abc import Callable
from typing import Any

from ..hermes.state import unsupported
from ..usage import descriptors
from . import backup, bypass, keeper, route
from .connection import Connection, proxy_class
from .cursor import layered

_FACTORY_POSITION = 5


def connect(stock: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Do what ``stock(*args, **kwargs)`` does, with a proxy if it opens a served state.db."""
    call = route.Call.of(args, kwargs)
    target = call and route.target_of(call)
    if call is None:
        return stock(*args, **kwargs)
    if target is None:
        is_class = isinstance(call.factory, type) and issubclass(call.factory, sqlite3.Connection)
        if not (is_class and backup.natives_need_wrapping()):
            return stock(*args, **kwargs)
        factory: type = layered(call.factory, backup.NativeConnection)
    elif why := route.obstacle(call) or _skips_the_proxy(call.factory):
        bypass.announce(target.home, why)
        # Nothing says when this one closes, so it counts for the life of the process.
        descriptors.note_opened()
        if unsupported():
            keeper.keep_daemon(target.home)
        return stock(*args, **kwargs)
    else:
        factory = proxy_class(call.factory)
    if len(args) > _FACTORY_POSITION:
        return stock(*args[:_FACTORY_POSITION], factory, *args[_FACTORY_POSITION + 1 :], **kwargs)
    return stock(*args, **kwargs | {"factory": factory})


def _skips_the_proxy(factory: type) -> str | None:
    """A class that calls ``sqlite3.Connection.__init__`` by name would never reach the proxy's."""
    codes = (getattr(vars(base).get("__init__"), "__code__", None) for base in factory.__mro__)
    if any(code and "super" not in code.co_names for code in codes):
        return "the connection's factory does not call super().__init__"
    return None


def is_proxied(connection: object) -> bool:
    """Whether a connection's statements go through a daemon."""
    return why_not_proxied(connection) is None


def why_not_proxied(connection: object) -> str | None:
    """Why a connection opens its file itself; None if it does not."""
    if isinstance(connection, Connection):
        return connection._channel.why_direct
    return bypass.latest() or "it is not the state.db of a home where the sidecar is on"
