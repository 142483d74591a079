"""Where the hermes-sidecar binary is, and how to point it at a home."""

import os

from .hermes.layout import process_root

_NAME = "hermes-sidecar"
_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def binary() -> str:
    """The path of the binary that belongs to this package.

    A wheel puts it among the environment's scripts, and ``setup`` inside the package. The wheel's
    comes first, since installing a wheel overwrites the Python files that ``setup`` wrote. If an
    update has rebuilt the environment under this process, it is the spare.
    """
    own = _from_wheel() or os.path.join(_PACKAGE, "bin", _NAME)
    if os.path.exists(own):
        return own
    other = spare(process_root())
    return other if os.path.exists(other) else own


def spare(root: str) -> str:
    """The path of the binary that `setup` keeps in a root, out of an update's reach."""
    return os.path.join(root, "sidecar", ".cache", "spare", _NAME)


def environment(home: str) -> dict[str, str]:
    """The variables with which the binary works on ``home``, for as long as it is on there."""
    return {**os.environ, "HERMES_HOME": home, "HERMES_SIDECAR_WORKING_FOR": home}


def failure(path: str, status: int, stderr: bytes) -> str:
    """Why a run of the binary at ``path`` failed, in its own words if it had any."""
    said = stderr.decode(errors="replace").strip().removeprefix("error: ")
    return said or f"{path} ended with status {status}"


def _from_wheel() -> str | None:
    # importlib.metadata knows this too, but takes tens of milliseconds to import.
    site = os.path.dirname(_PACKAGE)
    try:
        for name in os.listdir(site):
            if name.startswith("hermes_sidecar-") and name.endswith(".dist-info"):
                with open(os.path.join(site, name, "RECORD"), "rb") as record:
                    for line in record:
                        path = os.fsdecode(line.rsplit(b",", 2)[0].strip(b'"'))
                        if os.path.basename(path) == _NAME:
                            return os.path.normpath(os.path.join(site, path))
    except OSError:
        pass
    return None
