"""The gate runner's process, which is kept from one event to the next.

Starting it takes several times as long as its answer. src/gate/hook/resident.rs has the protocol.
"""

import atexit
import contextlib
import json
import os
import select
import subprocess
import time
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from ...locate import binary, environment
from ..host import Json
from ..log import logger

# Seconds that an answer may take on top of the waits for command gates that it announces.
_PATIENCE = 20.0
# A process that has read more than this is not kept, so that its memory is given back.
_LARGE_BYTES = 1 << 20
_READ_BYTES = 1 << 16


class _Surroundings(NamedTuple):
    """What a process is given as it starts. It serves only while all of this stays the same."""

    binary: str
    binary_version: tuple[int, int]
    """Its inode and status time. A reinstall by hard link changes only the second."""
    folder: str
    environment: dict[str, str]

    @classmethod
    def now(cls, home: str) -> "_Surroundings":
        path = binary()
        file, folder = os.stat(path), ""
        # The working folder may have been deleted.
        with contextlib.suppress(OSError):
            folder = os.getcwd()
        return cls(path, (file.st_ino, file.st_ctime_ns), folder, environment(home))


class _Ended(RuntimeError):
    """The process ended without an answer."""


class _Process:
    def __init__(self, surroundings: _Surroundings) -> None:
        self.surroundings = surroundings
        self.has_begun = False
        """Whether gates may have run for the latest request."""
        pipe = subprocess.PIPE
        child = self._child = subprocess.Popen(
            [surroundings.binary, "plugin", "gates"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            env=surroundings.environment,
        )
        assert child.stdin and child.stdout and child.stderr
        self._pipes = (child.stdin, child.stdout, child.stderr)
        _running.add(self)
        for each in self._pipes:
            os.set_blocking(each.fileno(), False)

    def exchange(self, request: bytes) -> Json:
        """The answer. After any exception the process has been ended."""
        self.has_begun, complaints = False, bytearray()
        try:
            return self._exchange(memoryview(request), complaints)
        except BaseException:
            self.end()
            raise
        finally:
            if complaint := complaints.decode(errors="replace").strip():
                logger.warning("%s", complaint)

    def _exchange(self, unsent: memoryview, complaints: bytearray) -> Json:
        stdin, stdout, stderr = (each.fileno() for each in self._pipes)
        ready = select.poll()
        ready.register(stdin, select.POLLOUT)
        # In this order, so that what was said on stderr is read before the answer that follows it.
        ready.register(stderr, select.POLLIN)
        ready.register(stdout, select.POLLIN)
        deadline, unread = time.monotonic() + _PATIENCE, bytearray()
        while events := dict(ready.poll(max(deadline - time.monotonic(), 0) * 1000)):
            if stdin in events and not (unsent := _send(stdin, unsent)):
                ready.unregister(stdin)
            if stderr in events:
                complaints += (more := os.read(stderr, _READ_BYTES))
                if more:
                    continue
                ready.unregister(stderr)
            if stdout in events:
                unread += (more := os.read(stdout, _READ_BYTES))
                if not more:
                    raise _Ended(f"exit status {self._child.wait(_PATIENCE)}")
                self.has_begun = True
                if b"\n" not in more:
                    continue
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    said: Json = json.loads(line)
                    if "wait" not in said:
                        return said
                    deadline += said["wait"]
        raise TimeoutError("it did not answer in time")

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def close_pipes(self) -> None:
        for each in self._pipes:
            each.close()

    def end(self) -> None:
        self._child.kill()
        self._child.wait()
        self.close_pipes()


def _send(pipe: int, unsent: memoryview) -> memoryview:
    """Returns what is still to be sent."""
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:
        # The process has ended, as its stdout is about to show.
        return unsent[:0]


_running: "weakref.WeakSet[_Process]" = weakref.WeakSet()
# For each home, a process that waits for a request. A call takes it out, so no two share one.
_idle: dict[str, _Process] = {}


def ask(home: str, payload: bytes, can: Sequence[str], after_death: bool) -> Json:
    """The gates' answer. Raises if the process dies or hangs."""
    header = json.dumps({"can": can, "after_death": after_death, "bytes": len(payload)})
    request, surroundings = b"%s\n%s" % (header.encode(), payload), _Surroundings.now(home)
    kept = _take(home, surroundings)
    process = kept or _Process(surroundings)
    try:
        answer = process.exchange(request)
    except _Ended:
        if kept is None or process.has_begun:
            raise
        # It was dying as it was taken. Ctrl-C in the terminal reaches it too.
        return ask(home, payload, can, after_death)
    is_spent = answer.pop("is_last", False) or len(payload) > _LARGE_BYTES
    if is_spent or _idle.setdefault(home, process) is not process:
        process.end()
    return answer


def _take(home: str, surroundings: _Surroundings) -> _Process | None:
    """The home's idle process, if it can still serve. Otherwise it is ended."""
    process = _idle.pop(home, None)
    if process and not (process.surroundings == surroundings and process.is_alive()):
        process.end()
        return None
    return process


def dismiss(home: str) -> None:
    """End the home's idle process. It would also end by itself, once this one is gone."""
    if process := _idle.pop(home, None):
        process.end()


def _at_exit() -> None:
    for home in list(_idle):
        dismiss(home)


def _after_fork() -> None:
    """The child must neither use its parent's processes nor keep them alive."""
    for process in list(_running):
        process.close_pipes()
    _idle.clear()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
