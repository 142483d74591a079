"""Keeping an index between processes.

A file holds two ``marshal`` values. The first is all that a start of Hermes reads. The second has
the facts of each source file, so that after an update only the changed ones are read again.
"""

import marshal
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...switch import Held, is_on
from ..layout import process_root

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_SIZE_BYTES = 4


def _folders() -> Iterator[tuple[str, str | None]]:
    """Where an index may be kept, and the home that the place belongs to."""
    # pip would leave a file of ours behind, and with it a folder that imports as an empty package.
    if os.path.isdir(os.path.join(_PACKAGE, "bin")):
        yield os.path.join(_PACKAGE, "__pycache__", "index"), None
    if is_on(root := process_root()):
        yield os.path.join(root, "sidecar", ".cache", "index"), root


def _name(source: str) -> str:
    """One environment can run two copies of Hermes: the checkout, and its own."""
    return f"{zlib.crc32(os.fsencode(source)):08x}"


def read(source: str, *, with_facts: bool = False) -> Iterator[Any]:
    """What is kept for the Hermes in this folder. It may be out of date."""
    for folder, _ in _folders():
        try:
            with open(os.path.join(folder, _name(source)), "rb") as file:
                first = file.read(int.from_bytes(file.read(_SIZE_BYTES)))
                yield marshal.loads(file.read() if with_facts else first)
        except (OSError, ValueError, EOFError, TypeError, MemoryError):
            continue


def _may_write(home: str | None) -> bool:
    """Root leaves nothing in a user's home that the user could not replace."""
    try:
        return os.stat(home).st_uid == os.geteuid() if home else os.access(_PACKAGE, os.W_OK)
    except OSError:
        return False


def has_room() -> bool:
    """Whether there is a place where this user may keep an index."""
    return any(_may_write(home) for _, home in _folders())


def write(source: str, summary: Any, facts: Any) -> None:
    """The copy in the home outlasts an environment. One that cannot be kept is only made again."""
    first = marshal.dumps(summary)
    content = len(first).to_bytes(_SIZE_BYTES) + first + marshal.dumps(facts)
    for folder, home in _folders():
        if home:
            keep_in_home(home, folder, _name(source), content)
        else:
            with suppress(OSError):
                _replace(folder, _name(source), content, 0o755)


def keep_in_home(home: str, folder: str, name: str, content: bytes) -> None:
    """Put a file into the home's cache, if the sidecar is on there and that can be done."""
    with suppress(OSError), Held(home) as is_still_on:
        if is_still_on and _may_write(home):
            _replace(folder, name, content, 0o700)


def _replace(folder: str, name: str, content: bytes, mode: int) -> None:
    # Not makedirs: a package that has just been uninstalled must stay gone.
    for each in (os.path.dirname(folder), folder):
        with suppress(FileExistsError):
            os.mkdir(each, mode)
    staged = os.path.join(folder, f"{name}.{os.urandom(8).hex()}")
    try:
        with open(
            os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o666), "wb"
        ) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(staged, os.path.join(folder, name))
    except OSError:
        os.unlink(staged)
        raise
