"""Saying, once and everywhere, that this process opens state.db itself."""

import contextlib
import os
import sys
import time

from ..link import cache_file
from ..switch import Held, is_on

_said: set[str] = set()
_latest: str | None = None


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
    _write(home, cache_file(home, "sidecar.log"), os.O_APPEND, line)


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
    _write(home, cache_file(home, "bypass", str(os.getpid())), os.O_TRUNC, why)


def withdraw(home: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(cache_file(home, "bypass", str(os.getpid())))


def _may_create(home: str, path: str) -> bool:
    """Not where `uninstall` has cleared up, nor as root where the user could not write it."""
    return is_on(home) and os.stat(os.path.dirname(path)).st_uid == os.geteuid()


def _write(home: str, path: str, flag: int, text: str) -> None:
    with contextlib.suppress(OSError):
        if _may_create(home, path):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb") as file:
                file.write(text.encode(errors="replace"))
