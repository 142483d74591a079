"""Finding the other names of a file. The system counts them, but cannot list them."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator

from .local import Refusal

MAX_ENTRIES = 50_000


def other_names(path: str, folders: Iterable[str]) -> list[str]:
    """Every other hard link to a file. Refuses unless all are found under ``folders``."""
    if not os.path.isfile(path):
        return []
    file, names = os.stat(path), {path}
    entries = itertools.islice(_entries(folders), MAX_ENTRIES)
    while len(names) < file.st_nlink:
        entry = next(entries, None)
        if entry is None:
            raise Refusal(
                f"{path} has a hard link that was not found nearby. The edit would change that "
                "file too, and it may be a protected one. Use patch."
            )
        if entry.inode() == file.st_ino and os.path.samestat(os.lstat(entry), file):
            names.add(entry.path)
    return sorted(names - {path})


def _entries(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    """All that is under the folders, nearest first."""
    waiting = deque(dict.fromkeys(folders))
    while waiting:
        try:
            with os.scandir(waiting.popleft()) as listing:
                entries = list(listing)
        except OSError:
            continue
        yield from entries
        waiting += (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
