"""Runs at the start of every Python process in Hermes's environment, from the .pth file.

It imports nothing new. The shim is loaded only when a program calls ``sqlite3.connect``, and the
adapter when it imports Hermes.
"""

import sys

from .hermes import tree
from .switch import is_on, switched_off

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


def _declare_hooks(module: "Any") -> None:
    from . import hook_names

    hook_names.watch(module)


def _watch_plugin(module: "Any") -> None:
    from . import plugin_watch

    plugin_watch.attach()


def _adapt_state(module: "Any") -> None:
    from .hermes import state

    state.attach(module.__name__)


def _keep_manifests(module: "Any") -> None:
    from .hermes import manifests

    manifests.attach(module.__name__)


def _repeat_evictions(module: "Any") -> None:
    from .hermes import eviction

    eviction.attach()


def _cover_new_profiles(module: "Any") -> None:
    from . import upkeep

    upkeep.cover_new_profiles()


def _defer_storing_prompts(module: "Any") -> None:
    from .hermes.turns import prompts
    from .plugin.gates import turns

    prompts.defer_storing(turns.may_be_refused)


# What to do once a module has run. Hermes's modules join when it is known where they are.
_after_import: "dict[str, list[Callable[[Any], None]]]" = {"sqlite3": [_wrap_connect]}
_folders_tried: "set[str | None]" = {None}
_has_hermes = False


def _might_bring_hermes(name: str) -> bool:
    return not _has_hermes and tree.might_be_hermes(name.partition(".")[0])


def _look_for_hermes(module: str) -> None:
    """If this module is Hermes's, watch for those of its modules that have something to wrap."""
    global _has_hermes
    try:
        folder = tree.folder_of(sys.modules.get(module.partition(".")[0]))
        if folder in _folders_tried:
            return
        _folders_tried.add(folder)
        from . import collector, upkeep
        from .hermes import index, layout, lookup
        from .hermes.symbols import state

        if not index.adopt(str(folder)):
            return
        _has_hermes = True
        if is_on(layout.process_root()):
            collector.put_off()
        steps = {
            _adapt_state: [row.name for row in state.ROWS],
            _cover_new_profiles: ["create_profile"],
            _declare_hooks: ["load_plugins"],
            _watch_plugin: ["load_plugins"],
            _keep_manifests: ["parse_yaml", "parse_manifest", "load_plugins"],
            _repeat_evictions: ["evict_modules"],
            _defer_storing_prompts: ["desktop_server"],
        }
        watched = {(lookup.module_of(row), step) for step in steps for row in steps[step]}
        for name, step in watched:
            if name:
                _after_import.setdefault(name, []).append(step)
        for name in {name for name, _ in watched if name and lookup.is_imported(name)}:
            _follow_up(name, sys.modules[name])
        upkeep.follow_updates()
    except Exception as error:
        print(f"hermes-sidecar: cannot attach to Hermes: {error!r}", file=sys.stderr)


def _follow_up(name: str, module: "Any") -> None:
    for step in _after_import.get(name, ()):
        try:
            step(module)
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
        # Not in find_spec, which runs under the lock that every import needs.
        if _might_bring_hermes(module.__name__):
            _look_for_hermes(module.__name__)
        self._loader.exec_module(module)
        _follow_up(module.__name__, module)


class _Finder:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _after_import and not _might_bring_hermes(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    loader: Any = _Loader(spec.loader)
                    spec.loader = loader
                return spec
        return None


if not switched_off():
    sys.meta_path.insert(0, _Finder())
    for _name in list(sys.modules):
        if _name == "sqlite3":
            _follow_up(_name, sys.modules["sqlite3"])
        elif _might_bring_hermes(_name):
            _look_for_hermes(_name)
