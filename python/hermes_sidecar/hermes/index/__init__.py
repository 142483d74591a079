"""Where each pattern of the table leads in the Hermes that this process runs.

The index is made from Hermes's source text, and kept. It is used for as long as Hermes's folders,
and the files that it points to, keep their sizes and times.
"""

import os
import sys
from typing import NamedTuple

from .. import tree
from ..symbols import PATTERNS
from . import cache

Stamp = tuple[int, int] | None


class Index(NamedTuple):
    folder: str
    places: dict[str, tuple[str, ...]]
    """The candidates for each pattern."""
    mentions: dict[str, tuple[str, ...]]
    """For each name at the top of a module, the modules that may have imported a copy."""
    sources: list[str]
    """The files that the places are in."""
    stamps: dict[str, Stamp]


_NO_HERMES = Index("", {}, {}, [], {})
_current: Index | None = None


def stamp(path: str) -> Stamp:
    try:
        about = os.stat(path)
    except OSError:
        return None
    return about.st_size, about.st_mtime_ns


def current() -> Index:
    """The index of the Hermes that is imported or, failing that, would be."""
    global _current
    if _current is None:
        found = next(filter(None, map(of, imported_folders())), None)
        if found is None and (folder := tree.search()):
            found = of(folder)
        _current = found or _NO_HERMES
    return _current


def adopt(folder: str) -> bool:
    """Use the index of the Hermes in this folder, from which the process is importing.

    False if Hermes is not there, or if each start would have to make the index again.
    """
    global _current
    found = _kept(folder) or (of(folder) if cache.has_room() else None)
    _current = found or _current
    return found is not None


def imported_folders() -> list[str]:
    """The folder of each imported module that has a name like Hermes's."""
    modules = (module for name, module in sys.modules.copy().items() if tree.might_be_hermes(name))
    return list(dict.fromkeys(filter(None, map(tree.folder_of, modules))))


def of(folder: str) -> Index | None:
    """The index of the Hermes in a folder, if there is one."""
    if kept := _kept(folder):
        return kept
    from .build import build

    return build(folder, PATTERNS)


def _kept(folder: str) -> Index | None:
    for fields in cache.read(folder):
        if len(fields) == len(Index._fields):
            index = Index(*fields)
            is_for_us = index.folder == folder and tuple(index.places) == PATTERNS
            if is_for_us and all(stamp(path) == then for path, then in index.stamps.items()):
                return index
    return None
