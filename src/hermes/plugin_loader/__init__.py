"""Loads hermes-sidecar's plugin from Hermes's environment. `hermes-sidecar setup` wrote this.

This file lives in the Hermes home, so it is still here when an update has rebuilt the environment.
It then has the spare binary in the home put the package back, and loads that.
"""

import builtins
import contextlib
import importlib
import importlib.machinery
import importlib.util
import logging
import os
import sqlite3
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PACKAGE = "hermes_sidecar"
_SECONDS = 60


def register(ctx: Any) -> None:
    """Hermes's entry point."""
    if os.environ.get("HERMES_SIDECAR", "").strip().lower() in ("off", "0", "false", "no"):
        return
    try:
        plugin = _load()
    except Exception as error:
        message = (
            f"hermes-sidecar: cannot load ({error}), so Hermes runs without it."
            " To mend it, install hermes-sidecar if need be and run `hermes-sidecar setup`."
            " To do without it, run `hermes plugins disable hermes-sidecar`."
        )
        logging.getLogger(_PACKAGE).warning(message)
        print(message, file=sys.stderr)
    else:
        plugin.register(ctx)


def _load() -> Any:
    try:
        return importlib.import_module("hermes_sidecar.plugin")
    except Exception:
        home = Path(__file__).absolute().parents[2]
        root = home.parents[1] if home.parent.name == "profiles" else home
        spare = root / "sidecar/.cache/spare/hermes-sidecar"
        if not spare.exists():
            raise
    with _others_kept_from_state():
        folder = _mend(spare, root)
        _import_package_from(folder)
        # What the .pth file will do for the next process.
        importlib.import_module("hermes_sidecar.boot")
    logging.getLogger(_PACKAGE).info("hermes-sidecar: loading from %s after an update", folder)
    return importlib.import_module("hermes_sidecar.plugin")


@contextlib.contextmanager
def _others_kept_from_state() -> Iterator[None]:
    """Have other threads wait before they take up more of Hermes's code, or open a database.

    A chat loads plugins in the background, and would open the file before the shim is back. A
    finder on ``sys.meta_path`` cannot do the waiting: it runs under the lock that all imports need.
    """
    mender, done = threading.get_ident(), threading.Event()
    stock_import, stock_connect = builtins.__import__, sqlite3.connect

    def has_waited() -> bool:
        return threading.get_ident() != mender and not done.is_set() and done.wait(_SECONDS)

    def patient_import(name: str, *args: Any, **kwargs: Any) -> Any:
        if name.partition(".")[0] not in sys.stdlib_module_names and not _is_inside_an_import():
            has_waited()
        return stock_import(name, *args, **kwargs)

    def patient_connect(*args: Any, **kwargs: Any) -> Any:
        return (sqlite3.connect if has_waited() else stock_connect)(*args, **kwargs)

    builtins.__import__, sqlite3.connect = patient_import, patient_connect
    try:
        yield
    finally:
        if builtins.__import__ is patient_import:
            builtins.__import__ = stock_import
        if sqlite3.connect is patient_connect:
            sqlite3.connect = stock_connect
        done.set()


def _is_inside_an_import() -> bool:
    """Such a thread holds the lock of a module that the mend may need, so it must not wait."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame, _ in frames)


def _mend(spare: Path, root: Path) -> str:
    """Returns the folder that holds the package now."""
    done = subprocess.run(
        [spare, "plugin", "mend", "--", sys.executable, *filter(os.path.isabs, sys.path)],
        env={**os.environ, "HERMES_HOME": str(root)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
        check=False,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("error: ")
        raise ImportError(said or f"{spare} ended with status {done.returncode}")
    return os.fsdecode(done.stdout)


def _import_package_from(folder: str) -> None:
    """Import our package alone. The folder may hold another generation of Hermes's dependencies."""
    importlib.invalidate_caches()
    if getattr(sys.modules.get(_PACKAGE), "__file__", None):
        return
    spec = importlib.machinery.PathFinder.find_spec(_PACKAGE, [folder])
    if spec is None or spec.loader is None:
        raise ImportError(f"{folder} does not hold {_PACKAGE}")
    package = sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
