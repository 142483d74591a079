"""Runs at the start of every Python process in Hermes's environment, from the .pth file.

It imports nothing new. The shim is loaded only when a program calls ``sqlite3.connect``, and the
adapter when it imports Hermes.
"""

import sys

from .hermes import watched
from .switch import switched_off

TYPE_CHECKING = False  # `typing` takes milliseconds to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any


def _wrap_connect(sqlite3: "Any") -> None:
    import functools

    stock = sqlite3.connect

    @functools.wraps(stock)
    def connect(*args: "Any", **kwargs: "Any") -> "Any":
        try:
            from . import shim
        except Exception as error:
            # An uninstall or an upgrade may have removed the files under this process.
            print(f"hermes-sidecar: the shim is off: {error!r}", file=sys.stderr)
            sqlite3.connect = sqlite3.dbapi2.connect = stock
            return stock(*args, **kwargs)
        return shim.connect(stock, args, kwargs)

    sqlite3.connect = sqlite3.dbapi2.connect = connect


def _declare_hooks(plugins: "Any") -> None:
    from . import hook_names

    hook_names.watch(plugins)


def _adapt_state(module: "Any") -> None:
    from .hermes import state

    state.attach(module)


def _follow_updates(_: "Any") -> None:
    from . import upkeep

    upkeep.follow_updates()


def _cover_new_profiles(_: "Any") -> None:
    from . import upkeep

    upkeep.cover_new_profiles()


_AFTER_IMPORT: "dict[str, Callable[[Any], None]]" = {
    "sqlite3": _wrap_connect,
    watched.COMMAND_LINE: _follow_updates,
    watched.PROFILES: _cover_new_profiles,
    watched.PLUGINS: _declare_hooks,
    **dict.fromkeys(watched.STATE, _adapt_state),
}


def _follow_up(name: str, module: "Any") -> None:
    try:
        _AFTER_IMPORT[name](module)
    except Exception as error:
        print(f"hermes-sidecar: cannot attach to {name}: {error!r}", file=sys.stderr)


class _Loader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _follow_up(module.__name__, module)


class _Finder:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _AFTER_IMPORT:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None and spec.loader is not None:
                loader: Any = _Loader(spec.loader)
                spec.loader = loader
                return spec
        return None


if not switched_off():
    sys.meta_path.insert(0, _Finder())
    for _name in _AFTER_IMPORT.keys() & sys.modules.keys():
        _follow_up(_name, sys.modules[_name])
