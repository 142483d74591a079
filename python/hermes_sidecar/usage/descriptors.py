"""Reading bytes of state.db without keeping a descriptor, and without losing a lock.

Closing any descriptor of a file drops every POSIX lock that the process has on it. So a
descriptor is closed at once while no connection of this process has the file open itself, and
otherwise when the last such connection closes.
"""

import os
import threading

_HEADER_BYTES = 100

_lock = threading.RLock()
_direct_connections = 0
_kept: dict[tuple[int, int], int] = {}
_headers: dict[str, tuple[tuple[int, ...], bytes]] = {}


def note_opened() -> None:
    """Call before a connection of this process opens a served state.db itself."""
    global _direct_connections
    with _lock:
        _direct_connections += 1


def note_closed() -> None:
    global _direct_connections
    with _lock:
        _direct_connections -= 1
        while _kept and not _direct_connections:
            os.close(_kept.popitem()[1])


def read(path: str, offset: int, length: int) -> bytes:
    """Raises OSError. The header is read again only once the file has changed."""
    about = os.stat(path)
    if offset + length > _HEADER_BYTES:
        return _read(path, about, offset, length)
    stamp = (about.st_ino, about.st_size, about.st_ctime_ns)
    known, header = _headers.get(path, ((), b""))
    if known != stamp:
        header = _read(path, about, 0, _HEADER_BYTES)
        _headers[path] = stamp, header
    return header[offset : offset + length]


def _read(path: str, about: os.stat_result, offset: int, length: int) -> bytes:
    with _lock:
        file = about.st_dev, about.st_ino
        descriptor = _kept.pop(file) if file in _kept else os.open(path, os.O_RDONLY)
        try:
            return os.pread(descriptor, length, offset)
        finally:
            if _direct_connections:
                _kept[file] = descriptor
            else:
                os.close(descriptor)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)
