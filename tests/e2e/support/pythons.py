"""Finding an interpreter for a version of Python, or installing one."""

import functools
import shutil
import subprocess
from pathlib import Path

from .network import online


def _output(*command):
    """What a command prints, or nothing if it is absent or fails."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.strip()


def _candidates(minor, own, uv):
    """Where this Python may be. The last two are installed only if the search gets that far."""
    yield from own.glob("bin/python3")
    yield from own.glob("*/bin/python3")
    yield Path(f"python{minor}")
    if pyenv := _output("pyenv", "root"):
        yield from Path(pyenv).glob(f"versions/{minor}.*/bin/python")
    if found := _output(uv, "python", "find", "--no-project", minor):
        yield Path(found)
    if shutil.which("micromamba"):
        with online():
            _output("micromamba", "create", "-y", "-p", own, "-c", "conda-forge", f"python={minor}")
        yield own / "bin/python3"
    with online():
        _output(uv, "python", "install", "--no-bin", "--install-dir", own, minor)
    yield from own.glob("*/bin/python3")


@functools.cache
def find(minor, own, uv):
    """The path of Python MINOR. One that has to be installed goes into the folder `own`."""
    code = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for interpreter in _candidates(minor, own, uv):
        version, _, path = _output(interpreter, "-c", code).partition(" ")
        if version == minor:
            return path
    raise LookupError(f"cannot find or install Python {minor}; put python{minor} on PATH")
