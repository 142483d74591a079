"""Makes places in a running Hermes vanish for the sidecar alone, as a rename upstream does.

Hermes's own code still reaches them. Any code of the sidecar's gets an AttributeError, whether
or not it asks through the adapter's table.
"""

import importlib
import inspect
import sys


def hide(places):
    """Call it before the sidecar attaches to Hermes."""
    for place in places:
        module_name, _, path = place.partition(":")
        if not path:
            continue
        try:
            module = importlib.import_module(module_name)
        except ImportError:
            continue
        outer, _, name = path.rpartition(".")
        if not outer:
            _hide_in_module(module, name)
        elif hasattr(owner := vars(module).get(outer), name):
            setattr(owner, name, _Hidden(name, inspect.getattr_static(owner, name)))
    hide_from_lookup(places)


def hide_from_lookup(places):
    """A name in a module's code is no attribute and can only be hidden here."""
    from hermes_sidecar.hermes import lookup

    stock = lookup.at
    lookup.at = lambda place: None if place in places else stock(place)


def _is_asked_by_the_sidecar():
    frame = sys._getframe(1)
    while frame.f_globals is globals():
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").startswith("hermes_sidecar.")


def _hide_in_module(module, hidden):
    class Hiding(type(module)):
        def __getattribute__(self, name):
            value = super().__getattribute__(name)
            if name not in (hidden, "__dict__") or not _is_asked_by_the_sidecar():
                return value
            if name == hidden:
                raise AttributeError(name)
            return {key: each for key, each in value.items() if key != hidden}

    module.__class__ = Hiding


class _Hidden:
    def __init__(self, name, value):
        self.name, self.value = name, value

    def __get__(self, instance, owner=None):
        if _is_asked_by_the_sidecar():
            raise AttributeError(self.name)
        bind = getattr(type(self.value), "__get__", None)
        return bind(self.value, instance, owner) if bind else self.value
