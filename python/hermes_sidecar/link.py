"""One connection to a home's daemon. The protocol is defined in src/wire/."""

import _socket
import contextlib
import io
import json
import os
import select
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

from .spin import Spinner

PROTOCOL = 2
HELLO, CALL, ANSWER, SQL, ROWS, DONE, CLOSE, FUNCTION = 1, 2, 3, 5, 6, 7, 8, 9
BODY_LIMIT = 1 << 30

_HEADER = struct.Struct("<2sBxII")
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)
_READ_SIZES = (1 << 16,)
# After this much silence the daemon is asked, on a second connection, whether it is alive.
_SILENCE_SECONDS = 1
PING_SECONDS = 4.0
# With its socket deleted it cannot be asked. This is longer than any wait for a turn.
_UNASKED_SECONDS = 660
# From macOS's <sys/un.h> and <sys/ucred.h>. Python does not name them all.
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID, _XUCRED_BYTES = 0, 1, 2, 76


class Lost(Exception):
    """The connection ended."""


class Unresponsive(Lost):
    """The daemon exists but does not run; it may have been suspended."""


class Unavailable(Exception):
    """No daemon can be had, or it refuses. ``kind`` is the daemon's word for why."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def cache_file(home: str, *names: str) -> str:
    return os.path.join(home, "sidecar", ".cache", *names)


def namespace(kind: str) -> str:
    """The name of this process's namespace of this kind (src/sys/namespaces.rs)."""
    try:
        return os.readlink(f"/proc/self/ns/{kind}")
    except OSError:
        return ""


def peer_of(connection: _socket.socket) -> int:
    """The process id of the other end, or 0 if it has none here. Refuses another user's."""
    if sys.platform == "darwin":
        # `struct xucred` starts with its version.
        credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
        _, user = struct.unpack_from("II", credentials)
        pid = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    elif hasattr(_socket, "SO_PEERCRED"):
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        pid, user, _ = struct.unpack("iII", credentials)
    else:
        raise PermissionError("this system does not say whose the socket is")
    if user != os.geteuid():
        raise PermissionError("the socket is another user's")
    return int(pid)


class Link:
    """One socket. Its user holds a lock, and closes it after any exception but an interrupt
    that arrives while :attr:`is_between_frames`."""

    def __init__(self, home: str, patience: float = PING_SECONDS) -> None:
        self.home = home
        self.number = 0
        self.welcome: dict[str, Any] = {}
        self.is_between_frames = True
        self.was_sent = False
        """Whether all of the latest request has left."""
        self.record: io.FileIO | None = None
        """The commit record. It is kept open, since `uninstall` may remove it at any moment."""
        self._inbox: list[bytes] = []
        self._spinner = Spinner()
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self._readable = select.poll()
        try:
            self._readable.register(self._socket, select.POLLIN)
            self._socket.setblocking(True)
            self.set_patience(patience)
            with open(cache_file(home, "address"), "rb") as address:
                self._socket.connect(address.read())
            self.pid = peer_of(self._socket)
        except BaseException:
            self._socket.close()
            raise

    def set_patience(self, seconds: float) -> None:
        self.patience = seconds
        # The kernel's own timeouts cost no extra system call, unlike Python's.
        silence = struct.pack("ll", *divmod(int(min(seconds, _SILENCE_SECONDS) * 1e6), 10**6))
        for option in (_socket.SO_RCVTIMEO, _socket.SO_SNDTIMEO):
            self._socket.setsockopt(_socket.SOL_SOCKET, option, silence)

    def sees_our_files(self) -> bool:
        """Whether a path outside the home means the same to the daemon."""
        return bool(self.welcome.get("files") == namespace("mnt"))

    def hello(self, sql: dict[str, Any] | None) -> None:
        about = os.stat(self.home)
        hello = {"protocol": PROTOCOL, "home": (about.st_dev, about.st_ino), "sql": sql}
        self.welcome = self.ask(HELLO, hello)
        if name := self.welcome.get("record"):
            self.record = io.FileIO(cache_file(self.home, "commits", name))

    def ask(self, kind: int, message: dict[str, Any]) -> Any:
        self.send(kind, json.dumps(message).encode() + b"\n")
        answer = json.loads(bytes(self.receive()[1]).partition(b"\n")[0])
        if "error" in answer:
            raise Unavailable(answer["error"]["message"], answer["error"]["kind"])
        return answer["ok"]

    def send(self, kind: int, body: bytes) -> None:
        self.is_between_frames = self.was_sent = False
        if kind != FUNCTION:  # which is an answer, in the middle of a request
            self.number = self.number % 0xFFFFFFFF + 1
        rest: bytes | memoryview = _HEADER.pack(b"HS", kind, self.number, len(body)) + body
        while True:
            try:
                sent = self._socket.send(rest, _NO_SIGPIPE)
            except BlockingIOError:
                if not self._is_alive():
                    raise Unresponsive from None
                continue
            except OSError as error:
                if error.errno is None:  # raised by a signal handler
                    raise
                raise Lost from error
            if sent == len(rest):
                self.is_between_frames = self.was_sent = True
                return
            rest = memoryview(rest)[sent:]

    def receive(self, tick: Callable[[], None] | None = None) -> tuple[int, memoryview]:
        """Read the next frame of the reply. ``tick`` is called often while nothing comes."""
        inbox = self._inbox
        if not inbox:
            self._spinner.wait(self._readable.poll)
            self._fill(tick)
        self.is_between_frames = False
        data = inbox.pop()
        while len(data) < _HEADER.size:
            self._fill(tick)
            data += inbox.pop()
        magic, kind, number, length = _HEADER.unpack_from(data)
        if magic != b"HS" or number != self.number:
            raise Lost
        end = _HEADER.size + length
        if len(data) < end:
            parts, size = [data], len(data)
            while size < end:
                self._fill(tick)
                parts.append(inbox.pop())
                size += len(parts[-1])
            data = b"".join(parts)
        if len(data) > end:
            inbox.append(data[end:])
        return kind, memoryview(data)[_HEADER.size : end]

    def _fill(self, tick: Callable[[], None] | None) -> None:
        unasked_since = None
        while True:
            try:
                if tick is not None:
                    self._tick_until_readable(tick)
                # One call into C, so that no interrupt can come between reading and keeping.
                self._inbox.extend(map(self._socket.recv, _READ_SIZES))
                break
            except BlockingIOError:
                alive = self._is_alive()
            except OSError as error:
                if error.errno is None:
                    raise
                raise Lost from error
            unasked_since = None if alive else unasked_since or time.monotonic()
            if alive is False or time.monotonic() - (unasked_since or 1e18) > _UNASKED_SECONDS:
                raise Unresponsive
        if not self._inbox[-1]:
            raise Lost

    def _tick_until_readable(self, tick: Callable[[], None]) -> None:
        for _ in range(100 * _SILENCE_SECONDS):
            if self._readable.poll(10):
                return
            tick()
        raise BlockingIOError

    def _is_alive(self) -> bool | None:
        """Whether the daemon answers a second connection; None if none can be made."""
        try:
            second = Link(self.home, self.patience)
        except BlockingIOError:
            return False
        except OSError:
            return None
        try:
            # Any reaction will do, even a refusal.
            second._socket.settimeout(self.patience)
            second.send(HELLO, b'{"protocol": 0, "home": [0, 0]}\n')
            second._socket.recv(1)
        except TimeoutError:
            return False
        except (OSError, Lost):
            pass
        finally:
            second.close()
        return True if second.pid == self.pid else None

    def wait_for_end(self) -> None:
        """Sleep until the daemon hangs up. No request may be under way."""
        self._readable.poll()

    def hang_up(self) -> None:
        """End the connection, even if a forked child still has its descriptor."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(_socket.SHUT_RDWR)
        self.close()

    def close(self) -> None:
        if self.record is not None:
            self.record.close()
        with contextlib.suppress(OSError):
            self._socket.close()
