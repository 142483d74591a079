"""``sqlite3.Connection``, whose statements run in the daemon.

It is a real connection underneath, to an empty read-only database in memory. That one
checks arguments and threads, and raises what this Python's ``sqlite3`` would.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterable
from typing import Any, Literal

from ..hermes import tokenizer
from . import backup, route
from .channel import Channel
from .cursor import Cursor, layered
from .runner import Runner

_Native: Any = sqlite3.Connection
# The daemon decides about the last close.
_NO_CKPT_ON_CLOSE = 1006


def proxy_class(factory: type) -> type:
    proxy: type = layered(factory, Connection)
    return proxy


def _only_here(method: str) -> Callable[..., Any]:
    """A method that needs the database open in this process."""

    def call(self: "Connection", *args: Any, **kwargs: Any) -> Any:
        self._check()
        getattr(_Native, method)  # AttributeError if this Python lacks it
        return getattr(self._channel.pin(method), method)(*args, **kwargs)

    return call


def _remembered(method: str, identifying: int = 0) -> Callable[..., Any]:
    """A method that must be called again if the database is ever opened in this process.

    Its first ``identifying`` arguments say what it sets.
    """

    def call(self: "Connection", *args: Any, **kwargs: Any) -> None:
        getattr(_Native, method)(self, *args, **kwargs)
        with self._channel.lock:
            # A pooled connection gets the same calls again and again; the last of each counts.
            key = (method, repr((*args, *kwargs.values())[:identifying]))
            self._channel.customs.pop(key, None)
            self._channel.customs[key] = (method, args, kwargs)
            if method.startswith("create_"):
                self._runner.note_callback(method, args, kwargs)
            if self._channel.native is not None:
                getattr(self._channel.native, method)(*args, **kwargs)

    return call


class Connection(sqlite3.Connection):
    _closed = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        call = route.Call.of(args, kwargs)
        # `uninstall` may have turned the sidecar off since `connect` looked. The channel copes.
        target = call and route.named_by(call)
        if call is None or target is None:
            raise sqlite3.OperationalError("unable to open database file")
        # Read-only, so that a backup into it fails instead of going nowhere.
        super().__init__(
            "file::memory:?mode=ro",
            timeout=call.timeout,
            isolation_level=call.isolation_level,
            check_same_thread=call.check_same_thread,
            uri=True,
        )
        self._owner = threading.get_ident() if call.check_same_thread else None
        self._channel = Channel(target, call.timeout, _Native.isolation_level.__get__(self))
        self._runner = Runner(self._channel)

    def _check(self) -> None:
        if self._closed or (self._owner is not None and self._owner != threading.get_ident()):
            _Native.cursor(self)

    def cursor(self, factory: Any = Cursor) -> Any:
        if not (isinstance(factory, type) and issubclass(factory, sqlite3.Cursor)):
            raise sqlite3.NotSupportedError("hermes-sidecar needs a cursor factory to be a class")
        return _Native.cursor(self, layered(factory, Cursor))

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return _Native.cursor(self, Cursor).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Any:
        return _Native.cursor(self, Cursor).executemany(sql, parameters)

    def executescript(self, sql_script: str, /) -> Any:
        return _Native.cursor(self, Cursor).executescript(sql_script)

    def commit(self) -> None:
        self._check()
        self._runner.end("COMMIT")

    def rollback(self) -> None:
        self._check()
        self._runner.end("ROLLBACK")

    def __exit__(self, kind: Any, value: Any, traceback: Any, /) -> Literal[False]:
        if kind is not None:
            Connection.rollback(self)
            return False
        try:
            Connection.commit(self)
        except BaseException:
            Connection.rollback(self)
            raise
        return False

    def close(self) -> None:
        super().close()
        self._closed = True
        self._channel.close()

    def __del__(self) -> None:
        # From Python 3.13 the base class warns about being left open, which is not the caller's.
        if hasattr(self, "_channel") and self._owner in (None, threading.get_ident()):
            _Native.close(self)

    def plan_checkpoint(self, context: str, mode: str | None) -> None:
        """Say what this thread's next checkpoint is for, and what ``pre_db_checkpoint`` chose."""
        self._runner.plan_checkpoint(context, mode)

    @property
    def direct_connection(self) -> sqlite3.Connection | None:
        """The connection with which this process has the file open itself, if it has to."""
        return self._channel.native

    def backup(self, target: Any, **options: Any) -> None:
        self._check()
        backup.copy(self, target, options)

    def interrupt(self) -> None:
        super().interrupt()
        self._channel.interrupt()

    def set_trace_callback(self, trace_callback: Callable[[str], object] | None) -> None:
        self._check()
        self._channel.trace = trace_callback

    def set_progress_handler(self, progress_handler: Callable[[], Any] | None, n: int) -> None:
        """The handler is called every 10 ms of a statement, whatever ``n`` is."""
        self._set_progress_handler(progress_handler, n)
        self._channel.progress = progress_handler if n > 0 else None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "autocommit" and hasattr(_Native, name) and value != -1:
            raise sqlite3.NotSupportedError("with hermes-sidecar, pass autocommit to connect()")
        super().__setattr__(name, value)

    @property
    def in_transaction(self) -> bool:
        _Native.in_transaction.__get__(self)
        return self._channel.in_transaction

    @property
    def total_changes(self) -> int:
        _Native.total_changes.__get__(self)
        return self._channel.total_changes

    @property
    def isolation_level(self) -> Any:
        return _Native.isolation_level.__get__(self)

    @isolation_level.setter
    def isolation_level(self, level: Any) -> None:
        _Native.isolation_level.__set__(self, level)
        self._channel.level = self.isolation_level
        if level is None:
            Connection.commit(self)

    @property
    def text_factory(self) -> Any:
        return self._channel.text_factory

    @text_factory.setter
    def text_factory(self, factory: Any) -> None:
        self._channel.text_factory = factory

    create_function = _remembered("create_function", identifying=2)
    create_aggregate = _remembered("create_aggregate", identifying=2)
    create_window_function = _remembered("create_window_function", identifying=2)
    create_collation = _remembered("create_collation", identifying=1)
    _set_progress_handler = _remembered("set_progress_handler")
    blobopen = _only_here("blobopen")
    serialize = _only_here("serialize")
    deserialize = _only_here("deserialize")
    set_authorizer = _only_here("set_authorizer")
    setlimit = _only_here("setlimit")
    if hasattr(_Native, "load_extension"):
        enable_load_extension = _remembered("enable_load_extension")
        _load_here = _only_here("load_extension")

        def load_extension(self, name: Any, /, **options: Any) -> None:
            # This raises what stock would, as when loading has not been enabled.
            _Native.load_extension(self, name, **options)
            if not tokenizer.daemon_stands_in_for(name, **options):
                self._load_here(name, **options)
                return
            with self._channel.lock:
                self._channel.extensions[name] = options
                if self._channel.native is not None:
                    self._channel.native.load_extension(name, **options)

    if hasattr(_Native, "setconfig"):
        _remember_config = _remembered("setconfig", identifying=1)

        def setconfig(self, op: int, enable: bool = True, /) -> None:
            self._remember_config(op, enable)
            if op != _NO_CKPT_ON_CLOSE:
                self._channel.pin("setconfig")
