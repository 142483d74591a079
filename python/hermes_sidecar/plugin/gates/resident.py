"""The gate runner's process, which is kept from one event to the next.

Starting it takes several times as long as its answer. src/gate/resident.rs has the protocol.
"""

import atexit
import contextlib
import json
import os
import select
import subprocess
import time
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
    folder: str
    environment: dict[str, str]

    @classmethod
    def now(cls, home: str) -> "_Surroundings":
        path = binary()
        file, folder = os.stat(path), ""
        # The working folder may have been deleted.
        with contextlib.suppress(OSError):
            folder = os.getcwd()
        return cls(path, (file.st_ino, file.st_mtime_ns), folder, environment(home))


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
            env=surroundings.environment,
        )
        assert child.stdin and child.stdout and child.stderr
        self._pipes = (child.stdin, child.stdout, child.stderr)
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


# The processes that wait for a request. Each thread takes one out, so parallel calls share none.
_idle: list[_Process] = []


def ask(home: str, payload: bytes, can: Sequence[str], after_death: bool) -> Json:
    """The gates' answer. Raises if the process dies or hangs."""
    header = json.dumps({"can": can, "after_death": after_death, "bytes": len(payload)})
    request, surroundings = b"%s\n%s" % (header.encode(), payload), _Surroundings.now(home)
    process = _take(surroundings)
    is_new = process is None
    process = process or _Process(surroundings)
    try:
        answer = process.exchange(request)
    except _Ended:
        if is_new or process.has_begun:
            raise
        # It was dying as it was taken. Ctrl-C in the terminal reaches it too.
        return ask(home, payload, can, after_death)
    if _idle or len(payload) > _LARGE_BYTES:
        process.end()
    else:
        _idle.append(process)
    return answer


def _take(surroundings: _Surroundings | None) -> _Process | None:
    """An idle process that has these surroundings. Any other that turns up is ended."""
    while True:
        try:
            process = _idle.pop()
        except IndexError:
            return None
        if process.surroundings == surroundings and process.is_alive():
            return process
        process.end()


def dismiss() -> None:
    """End the idle process. It would also end by itself, once this one is gone."""
    _take(None)


def _after_fork() -> None:
    """The child must neither use its parent's process nor keep it alive."""
    while _idle:
        _idle.pop().close_pipes()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(dismiss)
