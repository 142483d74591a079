"""Finding a row of the table in the running Hermes, by looking and never by version number."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .code import names_in
from .symbols import TABLE, features
from .symbols.row import Symbol

# Importing one of these builds Hermes's list of tools, which must wait for every plugin to load.
_LEFT_TO_HERMES = ("run_agent", "model_tools", "cli")


class Missing(LookupError):
    """This Hermes should have the symbol, but it is in none of its places, or is never called."""

    def __init__(self, symbol: Symbol, uncalled: str | None = None) -> None:
        what = f"a call of {uncalled}" if uncalled else " or ".join(symbol.places)
        super().__init__(f"cannot find {what} in this Hermes")
        self.symbol = symbol


class NotLoaded(Exception):
    """The symbol may exist, but its module has not finished importing."""


class Site(NamedTuple):
    """An attribute of one of Hermes's modules or classes. A ``#`` place has no owner."""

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
        is_static = isinstance(vars(self.owner).get(self.name), staticmethod | classmethod)
        setattr(self.owner, self.name, staticmethod(wrapped) if is_static else wrapped)


def at(place: str) -> Site | None:
    """What is at one place, importing its module if need be."""
    if "#" in place:
        module_name, _, name = place.partition("#")
        return Site(None, name) if name in names_in(module_name).in_functions else None
    module_name, _, path = place.partition(":")
    if module_name in _LEFT_TO_HERMES and module_name not in sys.modules:
        raise NotLoaded(module_name)
    try:
        module: Any = sys.modules.get(module_name) or importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # A module that exists and cannot import another is a fault, not an absence.
        if f"{module_name}.".startswith(f"{error.name}."):
            return None
        raise
    *outer, name = path.split(".")
    # Not getattr: a module may forward a name that has moved, and Hermes calls it at its new place.
    defined = vars(module)
    if not outer and (not name or name in defined):
        return Site(module, name)
    if outer and outer[0] in defined and hasattr(defined[outer[0]], name):
        return Site(defined[outer[0]], name)
    if not is_imported(module_name):
        raise NotLoaded(module_name)
    return None


def is_imported(module_name: str) -> bool:
    """Whether a module has been imported to its end."""
    module = sys.modules.get(module_name)
    return module is not None and not getattr(module.__spec__, "_initializing", False)


def locate(symbol: Symbol) -> tuple[str, Site] | None:
    """The place where the symbol is, or None if this Hermes is from before it.

    Raises :class:`Missing` if it should be here and is not.
    """
    uncalled = None
    for place in symbol.places:
        if site := at(place):
            if not symbol.called_from or any(_reaches(call, place) for call in symbol.called_from):
                return place, site
            uncalled = uncalled or place
    if any(map(at, symbol.predated_by)):
        return None
    if symbol.arrived_with and not any(map(at, symbol.arrived_with)):
        return None
    raise Missing(symbol, uncalled)


def _reaches(call: str, place: str) -> bool:
    """Whether a call site exists, and would go through a wrapper that is put on the place."""
    caller, _, name = call.partition("#")
    module, _, path = place.partition(":")
    # A caller that copied the function while it was imported goes on calling its copy.
    has_a_copy = caller != module and name == path and name in names_in(caller).at_import
    return at(call) is not None and not has_a_copy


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


def need(feature: str) -> None:
    """Raise :class:`Missing` unless this Hermes has every row that the feature needs."""
    for symbol in TABLE.values():
        if feature in features.lost_with(symbol.features):
            locate(symbol)
