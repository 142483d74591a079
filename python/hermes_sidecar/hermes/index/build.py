"""Making the index of a Hermes, or bringing it up to date."""

import os
import zlib
from collections.abc import Iterator

from .. import tree
from . import Index, Stamp, cache, stamp
from .scan import Facts, Scanner
from .search import Search, scanner_for

# A file's stamp, the checksum of its text, and its facts.
_File = tuple[Stamp, int, Facts]

# The index rests on the code that made it, too.
_OWN_CODE = [os.path.join(os.path.dirname(__file__), name) for name in ("scan.py", "search.py")]


def build(folder: str, patterns: tuple[str, ...]) -> Index | None:
    """None if the folder does not hold Hermes."""
    # A stamp is taken before what it vouches for is read, so a change in between is seen later.
    stamps = {folder: stamp(folder)}
    names = tree.top_level(folder)
    if not names:
        return None
    stamps |= {path: stamp(path) for path in _OWN_CODE}
    method = patterns, [zlib.crc32(_read(path)) for path in _OWN_CODE]
    kept = (files for how, files in cache.read(folder, with_facts=True) if how == method)
    earlier: dict[str, _File] = next(kept, {})

    scanner = scanner_for(patterns)
    paths = dict(_walk(folder, names, "", stamps))
    files = {module: _scan(path, earlier.get(module), scanner) for module, path in paths.items()}

    search = Search({module: facts for module, (_, _, facts) in files.items()})
    places = {pattern: search.places(pattern) for pattern in patterns}
    mentions, sources = {}, set()
    for place in (place for found in places.values() for place in found):
        module, is_defined, name = place.partition(":")
        module = module.partition("#")[0]
        sources.add(paths[module])
        stamps[paths[module]] = files[module][0]
        if is_defined and "." not in name:
            mentions[name] = search.mentioning(name)
    index = Index(folder, places, mentions, sorted(sources), stamps)
    cache.write(folder, tuple(index), (method, files))
    return index


def _walk(
    folder: str, names: list[str], package: str, stamps: dict[str, Stamp]
) -> Iterator[tuple[str, str]]:
    """Each module and its file. A folder's stamp changes when git replaces a file in it."""
    for name in names:
        path = os.path.join(folder, name)
        if name == "__init__.py":
            yield package.removesuffix("."), path
        elif name.endswith(".py"):
            yield package + name.removesuffix(".py"), path
        elif not (package and os.path.islink(path)):
            stamps[path] = stamp(path)
            yield from _walk(path, tree.sources_in(path), f"{package}{name}.", stamps)


def _scan(path: str, earlier: _File | None, scanner: Scanner) -> _File:
    now = stamp(path)
    if earlier and earlier[0] == now:
        return earlier
    # A reinstall gives every file a new time, and few a new text.
    source = _read(path)
    checksum = zlib.crc32(source)
    return (
        now,
        checksum,
        earlier[2] if earlier and earlier[1] == checksum else scanner.facts(source),
    )


def _read(path: str) -> bytes:
    """Python could not import a file that cannot be read, so it counts as empty."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
