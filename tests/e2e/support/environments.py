"""Real Hermes installations under .test-env/, made on first use."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]
TEST_ENV = REPO / ".test-env"
UV = TEST_ENV / "tools/bin/uv"
PINNED = "0.19.0"
# These two choose the Hermes and the Python that the `box` fixture uses.
VERSION = os.environ.get("HERMES_TEST_VERSION", PINNED)
PYTHON = os.environ.get("HERMES_TEST_PYTHON", sys.executable)
BINARY = Path(os.environ.get("HERMES_TEST_BINARY", REPO / "target/debug/hermes-sidecar"))


def once(name, make):
    """Return .test-env/NAME, calling make(path) first unless an earlier call finished."""
    path, stamp = TEST_ENV / name, TEST_ENV / f"{name}.done"
    with open(TEST_ENV / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (stamp.exists() and stamp.read_text() == str(path)):
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            stamp.write_text(str(path))
    return path


def install_hermes(venv, version=VERSION, python=PYTHON):
    """Make a new virtual environment that holds Hermes; return its Python."""
    subprocess.run([UV, "venv", "--quiet", "--python", python, venv], check=True)
    interpreter = Path(venv, "bin/python")
    packages = [f"hermes-agent=={version}", "pytest==9.0.2", "aiohttp==3.14.1"]  # for the gateway
    subprocess.run([UV, "pip", "install", "-q", "--python", interpreter, *packages], check=True)
    return interpreter


def hermes_python(version=VERSION, python=PYTHON):
    """The Python of the shared environment for this Hermes. Tests must not uninstall from it."""
    code = "import sys; print('%d.%d' % sys.version_info[:2])"
    minor = subprocess.check_output([python, "-c", code], text=True).strip()
    venv = once(f"hermes-{version}-py{minor}", lambda path: install_hermes(path, version, python))
    return venv / "bin/python"


if __name__ == "__main__":
    hermes_python()
