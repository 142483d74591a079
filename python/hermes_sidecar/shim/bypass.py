"""Saying, once and everywhere, that this process opens state.db itself."""

import atexit
import contextlib
import fcntl
import io
import os
import sys
import time

from ..link import cache_file, namespace
from ..switch import Held, is_on

_said: set[str] = set()
_latest: str | None = None
# By path. Each is locked, which shows from any container that this process still runs.
_notices: dict[str, io.FileIO] = {}


def latest() -> str | None:
    return _latest


def warn_once(home: str, message: str) -> None:
    """Tell the user, Hermes's log and ours."""
    if message in _said:
        return
    _said.add(message)
    with contextlib.suppress(Exception):
        sys.stderr.write(f"hermes-sidecar: {message}\n")
    logging = sys.modules.get("logging")
    if logging and logging.root.handlers:
        logging.getLogger("hermes_sidecar").warning("hermes-sidecar: %s", message)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    line = f"{now}  WARN process {os.getpid()}: {message}\n"
    _append(home, cache_file(home, "sidecar.log"), line)


def announce(home: str, why: str) -> None:
    """Warn, and leave the reason where `status` and `doctor` find it (src/health/bypass.rs)."""
    global _latest
    _latest = why
    with Held(home):
        for folder in (cache_file(home), cache_file(home, "bypass")):
            with contextlib.suppress(OSError):
                if _may_create(home, folder):
                    os.mkdir(folder, 0o700)
    warn_once(home, f"{why}. Hermes goes on with state.db as it does without the sidecar.")
    withdraw(home)
    path = _notice(home)
    with contextlib.suppress(OSError):
        if _may_create(home, path):
            notice = _notices[path] = io.FileIO(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w")
            fcntl.flock(notice, fcntl.LOCK_EX | fcntl.LOCK_NB)
            notice.write(why.encode(errors="replace"))


def withdraw(home: str) -> None:
    path = _notice(home)
    with contextlib.suppress(OSError):
        os.unlink(path)
    if notice := _notices.pop(path, None):
        notice.close()


def _notice(home: str) -> str:
    number = "".join(filter(str.isdigit, namespace("pid")))
    return cache_file(home, "bypass", f"{os.getpid()}-{number}")


def _may_create(home: str, path: str) -> bool:
    """Not where `uninstall` has cleared up, nor as root where the user could not write it."""
    return is_on(home) and os.stat(os.path.dirname(path)).st_uid == os.geteuid()


def _append(home: str, path: str, text: str) -> None:
    with contextlib.suppress(OSError):
        if _may_create(home, path):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
                file.write(text.encode(errors="replace"))


def _let_go() -> None:
    while _notices:
        _notices.popitem()[1].close()


os.register_at_fork(after_in_child=_let_go)
atexit.register(_let_go)
