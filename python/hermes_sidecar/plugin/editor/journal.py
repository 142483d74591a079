"""Journaling the writes that the binary does not make: Hermes's own, and those on a remote backend.

Nothing here can fail a write or change it. Of a file with a secret, only the name is kept.
"""

import contextlib
import io
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

from ...hermes import file_dry_run, file_rules
from ...hermes.file_watch import Caller, Touch
from .. import host
from ..log import failing_open

MAX_BYTES = 4 << 20
TIMEOUT_SECONDS = 10


class _State(NamedTuple):
    """A file at one moment. It has no content if it is absent, or cannot be kept."""

    content: bytes | None = None
    mode: int = 0
    unkept: str = ""
    # What shows that a file without content has changed.
    stamp: object = None


_ABSENT = _State()
# Each file that the running call has touched, before its first write and after its last.
_touched: ContextVar[dict[str, list[_State]] | None] = ContextVar(
    "hermes_sidecar_touched", default=None
)


@contextlib.contextmanager
def recording(caller: Caller) -> Iterator[None]:
    """Make one entry of what the backend writes in the block."""
    touched: dict[str, list[_State]] = {}
    token = _touched.set(touched)
    try:
        yield
    finally:
        _touched.reset(token)
        with failing_open(f"cannot journal an edit by {caller.tool}"):
            _record(caller, {path: pair for path, pair in touched.items() if pair[0] != pair[-1]})


@contextlib.contextmanager
def touching(describe: Callable[[], Touch]) -> Iterator[None]:
    """Note the files before and after the block, in which Hermes holds its locks on them."""
    touched = _touched.get()

    def note() -> None:
        if touched is None:
            return
        with failing_open("cannot journal a write"):
            for path, state in _states(describe()):
                touched.setdefault(path, [state])[1:] = [state]

    note()
    try:
        yield
    finally:
        note()


def _states(touch: Touch) -> Iterator[tuple[str, _State]]:
    for path in touch.paths:
        if not touch.is_local:
            yield path, _State(unkept="it is on a remote backend", stamp=object())
            continue
        folder, name = os.path.split(os.path.realpath(path) if touch.follows_links else path)
        real = os.path.join(os.path.realpath(folder), name)
        yield real, _read(real)


def _read(path: str) -> _State:
    try:
        found = os.lstat(path)
    except OSError:
        return _ABSENT
    stamp = (found.st_ino, found.st_mtime_ns, found.st_size)
    if not stat.S_ISREG(found.st_mode):
        return _State(unkept="it is not a regular file", stamp=stamp)
    if found.st_size > MAX_BYTES:
        return _State(unkept=f"it is larger than {MAX_BYTES >> 20} MiB", stamp=stamp)
    try:
        with open(path, "rb") as file:
            return _State(file.read(), stat.S_IMODE(found.st_mode))
    except OSError:
        return _State(unkept="it cannot be read", stamp=stamp)


def _record(caller: Caller, changed: dict[str, list[_State]]) -> None:
    if not changed:
        return
    files, unkept, contents = [], [], []
    for path, (old, new) in changed.items():
        texts = [old.content or b"", new.content or b""]
        if reason := old.unkept or new.unkept or _why_withheld(path, caller.task, *texts):
            unkept.append({"path": path, "reason": reason})
            continue
        sizes = [None if state.content is None else len(state.content) for state in (old, new)]
        files.append({"path": path, "sizes": sizes, "mode": new.mode or old.mode})
        contents += texts
    origin = {"tool": caller.tool, "session": caller.session}
    head = json.dumps({"origin": origin, "files": files, "unkept": unkept}).encode()
    done = host.run(["edit", "record"], b"".join([head, b"\n", *contents]), TIMEOUT_SECONDS)
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace").strip())


def _why_withheld(path: str, task: str, old: bytes, new: bytes) -> str:
    """Why the changed lines must not be kept, if Hermes would not let the model read them."""
    if b"\0" in old or b"\0" in new:
        return "it cannot be searched for secrets"
    with failing_open("cannot search an edit for secrets"):
        try:
            file_dry_run.check_read(path, task)
        except file_dry_run.Denied:
            return "Hermes does not let the model read it"
        # The changed lines may be the middle of a key, which the redactor would not know.
        has_key = any(b"PRIVATE KEY-----" in text for text in (old, new))
        passages = (part.decode(errors="replace") for part in _changed_parts(old, new))
        if has_key or any(file_rules.has_secret(passage, path) for passage in passages):
            return "it holds a secret"
        return ""
    return "it cannot be searched for secrets"


def _changed_parts(old: bytes, new: bytes) -> list[bytes]:
    """Each text without the lines that both start or end with. The journal keeps no more."""
    a, b = (io.BytesIO(text).readlines() for text in (old, new))
    head = _shared(a, b)
    tail = _shared(a[head:][::-1], b[head:][::-1])
    return [b"".join(lines[head : len(lines) - tail]) for lines in (a, b)]


def _shared(a: list[bytes], b: list[bytes]) -> int:
    differing = (n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
