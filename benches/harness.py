"""Scratch Hermes homes for the benchmarks, with the release binary or without, and no network."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
if "HERMES_TEST_BINARY" not in os.environ:
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=REPO, check=True)
    os.environ["HERMES_TEST_BINARY"] = str(REPO / "target/release/hermes-sidecar")
sys.path.insert(0, str(REPO / "tests/e2e"))

from support import environments  # noqa: E402
from support.box import Box  # noqa: E402
from support.environments import BINARY, VERSION, install_hermes, python_minor  # noqa: E402
from support.network import go_offline, online  # noqa: E402

__all__ = [
    "BINARY",
    "REPO",
    "VERSION",
    "Box",
    "bench_python",
    "go_offline",
    "new_box",
    "once",
    "row",
]

if not go_offline():
    print("cannot make a network namespace, so Hermes has the network", file=sys.stderr)


def once(name: str, install: Callable[[Path], object]) -> Path:
    """Return .test-env/NAME, which `install` makes on first use. It has the network for that."""
    with online():
        return Path(environments.once(name, install))


def bench_python(sidecar: bool, version: str = VERSION) -> Path:
    # Environments of their own, since `setup` puts the binary there and the tests use another.
    # The one for stock has never seen the sidecar.
    name = f"bench-{version}-py{python_minor(version)}{'' if sidecar else '-stock'}"
    return once(name, partial(install_hermes, version=version)) / "bin/python"


def new_box(root: Path, sidecar: bool, version: str = VERSION) -> Box:
    box = Box(root, bench_python(sidecar, version))
    if sidecar:
        box.setup()
        box.sidecar("stop")
    else:
        box.env["HERMES_SIDECAR"] = "off"
    return box


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
