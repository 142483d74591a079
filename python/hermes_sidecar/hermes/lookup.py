"""Fetching a row of the table from the running Hermes, by looking and never by version number."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from . import index
from .symbols import TABLE, features
from .symbols.row import Symbol, call_of, each

# Importing the module of one of these rows builds Hermes's list of tools, which must wait for
# every plugin to load.
_LEFT_TO_HERMES = ("agent_class", "tool_list")


class Missing(LookupError):
    """This Hermes should have the symbol, but has none, or several, or never calls it."""

    def __init__(self, symbol: Symbol, trouble: str | None = None) -> None:
        what = " ".join(word.lstrip(".#") for word in each(symbol.patterns)[0].split())
        super().__init__((trouble or "cannot find {} in this Hermes").format(what))
        self.symbol = symbol


class NotLoaded(Exception):
    """The symbol may exist, but its module has not finished importing."""


class Site(NamedTuple):
    """An attribute of one of Hermes's modules or classes. A mere use of a name has no owner."""

    owner: Any
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.name)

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
        defined = (vars(owner) for owner in getattr(self.owner, "__mro__", ()))
        as_written = next((names[self.name] for names in defined if self.name in names), None)
        is_static = isinstance(as_written, staticmethod | classmethod)
        setattr(self.owner, self.name, staticmethod(wrapped) if is_static else wrapped)
        if isinstance(self.owner, ModuleType):
            for module, name in _copies(self.name, original):
                setattr(module, name, wrapped)


def _copies(name: str, function: Any) -> Iterator[tuple[ModuleType, str]]:
    """Where ``from module import name`` has put the function, under any name."""
    for module in filter(None, map(sys.modules.get, index.current().mentions.get(name, ()))):
        yield from (
            (module, key) for key, value in vars(module).copy().items() if value is function
        )


def place_of(symbol: Symbol) -> str | None:
    """Where the index has the symbol, or None if this Hermes is from before it.

    Raises :class:`Missing` if it should be here and is not. Nothing is imported.
    """
    places, trouble = index.current().places, None
    for pattern in each(symbol.patterns):
        found = places.get(pattern, ())
        if len(found) > 1:
            trouble = trouble or f"cannot tell which {{}} is meant: {' or '.join(found)}"
        elif found and symbol.called and not places[call_of(pattern)]:
            trouble = trouble or "cannot find a call of {} in this Hermes"
        elif found:
            return found[0]
    is_older = any(map(places.get, each(symbol.predated_by))) or (
        symbol.arrived_with and not any(map(places.get, each(symbol.arrived_with)))
    )
    if is_older and not trouble:
        return None
    raise Missing(symbol, trouble)


def module_of(name: str) -> str | None:
    """The name of the module that has a row, if one has. Nothing is imported."""
    try:
        place = place_of(TABLE[name])
    except Missing:
        return None
    return place and place.replace("#", ":").partition(":")[0]


def at(place: str) -> Site | None:
    """What is at one place, importing its module if need be."""
    if "#" in place:
        return Site(None, place.partition("#")[2])
    module_name, _, path = place.partition(":")
    if module_name not in sys.modules and module_name in map(module_of, _LEFT_TO_HERMES):
        raise NotLoaded(module_name)
    module: Any = sys.modules.get(module_name) or importlib.import_module(module_name)
    # Asked first, since another thread may finish the import at any moment.
    is_whole = is_imported(module_name)
    outer, _, name = path.rpartition(".")
    # Not getattr: a module may forward a name that has moved, and Hermes calls it at its new place.
    defined = vars(module)
    if not outer and name in defined:
        return Site(module, name)
    if outer in defined and hasattr(defined[outer], name):
        return Site(defined[outer], name)
    if is_whole:
        return None
    # This waits if it is another thread that is importing the module.
    if module_name not in map(module_of, _LEFT_TO_HERMES):
        importlib.import_module(module_name)
    if not is_imported(module_name):
        raise NotLoaded(module_name)
    return at(place)


def is_imported(module_name: str | None) -> bool:
    """Whether a module has been imported to its end."""
    module = sys.modules.get(module_name or "")
    return module is not None and not getattr(module.__spec__, "_initializing", False)


def locate(symbol: Symbol) -> tuple[str, Site] | None:
    """The place where the symbol is, or None if this Hermes is from before it.

    Raises :class:`Missing` if it should be here and is not.
    """
    place = place_of(symbol)
    if place is None:
        return None
    if site := at(place):
        return place, site
    raise Missing(symbol)


def optional(name: str) -> Site | None:
    """The symbol, or None if this Hermes is from before it. Raises :class:`Missing` otherwise."""
    found = locate(TABLE[name])
    return found[1] if found else None


def required(name: str) -> Site:
    """The symbol. Raises :class:`Missing` if this Hermes lacks it."""
    site = optional(name)
    if site is None:
        raise Missing(TABLE[name])
    return site


def wrap_if_there(name: str, wrapper: Callable[..., Any], tag: str) -> None:
    """Wrap a symbol, unless this Hermes lacks it or has not loaded it yet."""
    with contextlib.suppress(Missing, NotLoaded):
        required(name).wrap(wrapper, tag)


def rows_for(feature: str) -> list[Symbol]:
    return [row for row in TABLE.values() if feature in features.lost_with(row.features)]


def need(feature: str) -> None:
    """Raise :class:`Missing` unless this Hermes has every row that the feature needs."""
    for symbol in rows_for(feature):
        locate(symbol)
