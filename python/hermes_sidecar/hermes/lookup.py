"""Finding a row of the table in the running Hermes, by looking and never by version number."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .symbols import TABLE
from .symbols.row import Symbol


class Missing(LookupError):
    """This Hermes should have the symbol, and it is in none of its places."""

    def __init__(self, symbol: Symbol) -> None:
        super().__init__(f"cannot find {' or '.join(symbol.places)} in this Hermes")
        self.symbol = symbol


class NotLoaded(Exception):
    """The symbol may exist, but its module has not finished importing."""


class Site(NamedTuple):
    """An attribute of one of Hermes's modules or classes."""

    owner: Any
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.name) if self.name else self.owner

    def wrap(self, wrapper: Callable[..., Any], tag: str) -> None:
        """Route calls through ``wrapper(original, ...)``, once per ``tag``."""
        original = self.value
        tags: frozenset[str] = getattr(original, "_hermes_sidecar_tags", frozenset())
        if tag in tags:
            return

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        wrapped._hermes_sidecar_tags = tags | {tag}  # type: ignore[attr-defined]
        setattr(self.owner, self.name, wrapped)


def at(place: str) -> Site | None:
    """What is at one place, importing its module if need be."""
    module_name, _, path = place.partition(":")
    try:
        module: Any = sys.modules.get(module_name) or importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # A module that exists and cannot import another is a fault, not an absence.
        if f"{module_name}.".startswith(f"{error.name}."):
            return None
        raise
    *outer, name = path.split(".")
    owner = getattr(module, outer[0], None) if outer else module
    if owner is not None and (not name or hasattr(owner, name)):
        return Site(owner, name)
    if getattr(module.__spec__, "_initializing", False):
        raise NotLoaded(module_name)
    return None


def optional(name: str) -> Site | None:
    """The symbol, or None if this Hermes is from before it. Raises :class:`Missing` otherwise."""
    symbol = TABLE[name]
    for place in symbol.places:
        if site := at(place):
            return site
    if any(map(at, symbol.predated_by)):
        return None
    if symbol.arrived_with and not any(map(at, symbol.arrived_with)):
        return None
    raise Missing(symbol)


def required(name: str) -> Site:
    """The symbol. Raises :class:`Missing` if this Hermes lacks it."""
    site = optional(name)
    if site is None:
        raise Missing(TABLE[name])
    return site
