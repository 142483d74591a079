"""Reading which names a module of Hermes's uses, without running the module."""

import functools
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType
from typing import NamedTuple

_IS_FUNCTION = 0x1  # inspect.CO_OPTIMIZED; `inspect` is slow to import


class Names(NamedTuple):
    """The globals, imports and attributes that a module's code mentions."""

    at_import: frozenset[str]
    in_functions: frozenset[str]


@functools.cache
def names_in(module: str) -> Names:
    """What the module mentions, which is nothing if there is no such module."""
    spec = spec_of(module)
    get_code = getattr(spec.loader, "get_code", None) if spec else None
    top: CodeType | None = get_code(module) if get_code else None
    if top is None:
        return Names(frozenset(), frozenset())
    used: set[str] = set()
    pending = [top]
    while pending:
        code = pending.pop()
        pending += (each for each in code.co_consts if isinstance(each, CodeType))
        if code.co_flags & _IS_FUNCTION:
            used.update(code.co_names)
    return Names(frozenset(top.co_names), frozenset(used))


def spec_of(module: str) -> ModuleSpec | None:
    """Where a module is. Unlike ``importlib.util.find_spec``, this imports no parent package."""
    if loaded := sys.modules.get(module):
        return loaded.__spec__
    parent = module.rpartition(".")[0]
    if not parent:
        from importlib.util import find_spec

        return find_spec(module)
    package = spec_of(parent)
    folders = package.submodule_search_locations if package else None
    return PathFinder.find_spec(module, list(folders)) if folders else None
