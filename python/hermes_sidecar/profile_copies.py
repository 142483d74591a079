"""Keeping our records of one profile out of the copies that Hermes makes of it.

`hermes profile export` and `--clone-all` copy a home with ``shutil.copytree`` and a filter. No
folder is left out by the filters of every release, so this adds to whichever filter is given.
"""

import functools
import os
import re
import shutil
from collections.abc import Callable, Iterable
from typing import Any

from .hermes.layout import root_of
from .upkeep import warn

# How the names in `sidecar/` start that hold conversations, commands or the text of edited files.
_RECORDS = ("backups", "sidecar.db", ".cache")
_SETTINGS = "config.toml"
# Not parsed, since a file with a slip in it holds its passwords all the same.
_REMOTE = re.compile(rb"^[^#\n]*remote", re.IGNORECASE | re.MULTILINE)

Filter = Callable[[Any, list[str]], Iterable[str]]


@functools.cache
def leave_ours_out() -> None:
    """From now on, a filtered copy of a home has only our settings and gates."""
    stock: Callable[..., Any] = shutil.copytree

    @functools.wraps(stock)
    def copytree(
        src: Any,
        dst: Any,
        symlinks: bool = False,
        ignore: Filter | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        # A copy without a filter is meant to be whole. It may be the first half of a move.
        if ignore is not None:
            ignore = _without_ours(ignore, os.fsdecode(src), os.fsdecode(dst))
        return stock(src, dst, symlinks, ignore, *args, **kwargs)

    shutil.copytree = copytree


def _without_ours(ignore: Filter, home: str, copy: str) -> Filter:
    folder = os.path.join(home, "sidecar")
    if not any(os.path.isfile(os.path.join(folder, name)) for name in ("enabled", "disabled")):
        return ignore
    left_out: tuple[str, ...] = _RECORDS
    is_export = os.path.realpath(root_of(copy)) != os.path.realpath(root_of(home))
    # An export is made for others, who must neither read the repository nor ship to it.
    if is_export and _may_name_a_remote(os.path.join(folder, _SETTINGS)):
        warn(f"the copy lacks sidecar/{_SETTINGS}, which names your remote and its credentials")
        left_out += (_SETTINGS,)

    def ignore_more(directory: Any, names: list[str]) -> set[str]:
        ours = names if os.fspath(directory) == folder else []
        return {*ignore(directory, names), *(name for name in ours if name.startswith(left_out))}

    return ignore_more


def _may_name_a_remote(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return _REMOTE.search(file.read()) is not None
    except OSError:
        return os.path.lexists(path)
