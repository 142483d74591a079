"""Where Hermes keeps its profiles and its environments. This imports nothing of Hermes's."""

import os


def root_of(home: str) -> str:
    """``ROOT`` for ``ROOT/profiles/NAME``, and any other home itself."""
    home = os.path.abspath(home)
    root, folder = os.path.split(os.path.dirname(home))
    return root if folder == "profiles" else home


def process_home() -> str:
    """The home that this process was started in."""
    return os.environ.get("HERMES_HOME") or os.path.expanduser("~/.hermes")


def process_root() -> str:
    return root_of(process_home())


def selections(root: str) -> dict[str, int]:
    """When each of the root's installations last selected an environment.

    Only Hermes's own package manager has installations.
    """
    installs = os.path.join(root, "installs")
    times = {}
    for key in os.listdir(installs) if os.access(installs, os.R_OK) else ():
        try:
            times[key] = os.stat(os.path.join(installs, key, "facts.json")).st_mtime_ns
        except OSError:
            continue
    return times
