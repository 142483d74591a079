"""Sparing Hermes the parsing of its plugins' manifests at each start.

It reads about a hundred with a YAML parser written in Python, and twice once a plugin is enabled.
What they parse to is kept, under their text. No other YAML is kept: config.yaml may hold keys.
"""

import atexit
import contextlib
import functools
import marshal
import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ..switch import is_on
from . import index
from .index import cache
from .layout import process_root
from .lookup import is_imported, module_of, wrap_if_there

_TAG = "manifests"
_FILE = "manifests"
_MOST_KEPT = 1000
_LONGEST_TEXT = 1 << 16

_is_in_a_manifest: ContextVar[bool] = ContextVar("hermes_sidecar_manifest", default=False)


class _Kept:
    """Each text and its marshalled value, from which every caller gets a copy of its own."""

    def __init__(self, root: str) -> None:
        self._root, self._has_news = root, False
        self._folder = os.path.join(root, "sidecar", ".cache")
        # Another build of Hermes, or another package beside it, may parse a text differently.
        hermes = index.current()
        self._build = [hermes.stamps[path] for path in (hermes.folder, *hermes.sources)]
        self._values: dict[str, bytes] = {}
        with (
            contextlib.suppress(OSError, ValueError, EOFError, TypeError),
            open(os.path.join(self._folder, _FILE), "rb") as file,
        ):
            build, values = marshal.loads(file.read())
            self._values = dict(values) if build == self._build else {}
        atexit.register(self.save)

    def parsed(self, text: str, parse: Callable[[], Any]) -> Any:
        with contextlib.suppress(KeyError, ValueError, EOFError, TypeError):
            return marshal.loads(self._values[text])
        value = parse()
        # A date, for one, cannot be marshalled. Such a manifest is parsed each time.
        with contextlib.suppress(ValueError):
            self._values[text], self._has_news = marshal.dumps(value), True
        return value

    def save(self) -> None:
        if self._has_news:
            self._has_news = False
            newest = list(self._values.copy().items())[-_MOST_KEPT:]
            cache.keep_in_home(
                self._root, self._folder, _FILE, marshal.dumps((self._build, newest))
            )


_kept = functools.cache(_Kept)


def attach(module: str) -> None:
    """Wrap what lives in a module that has just run, and in each that ran before."""
    if not module_of("parse_manifest") or not is_on(process_root()):
        return
    for row, wrapper in (
        ("parse_yaml", _parse_yaml),
        ("parse_manifest", _parse_manifest),
        ("load_plugins", _load_plugins),
    ):
        if (home := module_of(row)) == module or is_imported(home):
            wrap_if_there(row, wrapper, _TAG)


def _parse_manifest(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    token = _is_in_a_manifest.set(True)
    try:
        return original(*args, **kwargs)
    finally:
        _is_in_a_manifest.reset(token)


def _parse_yaml(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    text = _manifest_text(args[0]) if len(args) == 1 and not kwargs else None
    if text is None or len(text) > _LONGEST_TEXT:
        return original(*args, **kwargs)
    return _kept(process_root()).parsed(text, functools.partial(original, *args))


def _manifest_text(source: Any) -> str | None:
    """The text, if this is a manifest's text or its open file."""
    if isinstance(source, str):
        return source if _is_in_a_manifest.get() else None
    if not str(getattr(source, "name", "")).endswith(("/plugin.yaml", "/plugin.yml")):
        return None
    start = source.tell()
    text = source.read()
    source.seek(start)
    return text if isinstance(text, str) else None


def _load_plugins(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A gateway runs for weeks, and a chat may end without Python's exit handlers."""
    try:
        return original(*args, **kwargs)
    finally:
        _kept(process_root()).save()
