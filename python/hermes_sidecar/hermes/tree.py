"""Where Hermes's source is, found without importing any of it.

`setup` runs this file before the package is installed, so it imports only the standard library.
"""

import os
import sys

# What the name of at least one of Hermes's top-level modules starts with, however they move.
PREFIX = "hermes"


def might_be_hermes(module: str) -> bool:
    """Whether this is a top-level module with a name like Hermes's."""
    return module.startswith(PREFIX) and "." not in module and module != "hermes_sidecar"


def folder_of(module: object) -> str | None:
    """The folder that holds a top-level module, which may be given by its spec."""
    spec = getattr(module, "__spec__", module)
    packages = getattr(spec, "submodule_search_locations", None) or ()
    path = next(iter(packages), None) or getattr(spec, "origin", None)
    return os.path.realpath(os.path.dirname(path)) if path else None


def top_level(folder: str) -> list[str]:
    """Hermes's modules and packages in a folder, as file names. Empty if Hermes is not there."""
    names = _names_in(folder)
    if installed := _installed(folder, names):
        return [name for name in names if name in installed and _is_source(folder, name)]
    if _is_checkout(folder):
        return [name for name in sources_in(folder) if _is_imported(folder, name)]
    return []


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _installed(folder: str, names: list[str]) -> set[str]:
    """What was installed here along with the `hermes` command."""
    for name in names:
        info = os.path.join(folder, name)
        if name.startswith(PREFIX) and name.endswith(".dist-info"):
            commands = _lines(os.path.join(info, "entry_points.txt"))
            if any(line.startswith("hermes=") for line in commands):
                # Some package managers delete pip's record.
                tops = _lines(os.path.join(info, "top_level.txt"))
                files = _lines(os.path.join(info, "RECORD")) or tops + [f"{top}.py" for top in tops]
                found = {line.partition(",")[0].partition("/")[0] for line in files}
                return {top for top in found if not top.startswith("__")}
    return set()


def _lines(path: str) -> list[str]:
    """A file's lines without their spaces, or none if it cannot be read."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read().replace(" ", "").splitlines()
    except OSError:
        return []


def _is_checkout(folder: str) -> bool:
    """Whether Hermes's project file is here or, for a ``src`` folder, just above."""
    project = os.path.dirname(folder) if os.path.basename(folder) == "src" else folder
    lines = _lines(os.path.join(project, "pyproject.toml"))
    return any(line.startswith('name="hermes-agent') for line in lines)


def _is_imported(folder: str, name: str) -> bool:
    """A checkout also has folders of scripts, skills and web pages."""
    is_package = os.path.exists(os.path.join(folder, name, "__init__.py"))
    return is_package or name.endswith(".py") or name.startswith(PREFIX)


def _is_source(folder: str, name: str) -> bool:
    if name.endswith(".py"):
        return name[:-3].isidentifier()
    is_wanted = name.isidentifier() and name not in ("__pycache__", "node_modules", "tests")
    return is_wanted and os.path.isdir(os.path.join(folder, name))


def sources_in(package: str) -> list[str]:
    """The modules and packages in a package's folder, as file names."""
    return [name for name in _names_in(package) if _is_source(package, name)]


def search() -> str | None:
    """The folder from which this process would import Hermes."""
    for entry in sys.path:
        if top_level(entry or "."):
            return os.path.realpath(entry)
    # An editable install may be on no path, and have a finder of its own.
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    for command in entry_points(group="console_scripts", name="hermes"):
        folder = folder_of(find_spec(command.module.partition(".")[0]))
        if folder and top_level(folder):
            return folder
    return None
