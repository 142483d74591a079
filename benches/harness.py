"""Scratch Hermes homes for the benchmarks, with the release binary or without."""

import os
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
if "HERMES_TEST_BINARY" not in os.environ:
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=REPO, check=True)
    os.environ["HERMES_TEST_BINARY"] = str(REPO / "target/release/hermes-sidecar")
sys.path.insert(0, str(REPO / "tests/e2e"))

from support.box import Box  # noqa: E402
from support.environments import BINARY, install_hermes, once  # noqa: E402

__all__ = ["BINARY", "REPO", "Box", "new_box", "once", "row"]


def new_box(root: Path, sidecar: bool) -> Box:
    # An environment of its own, since `setup` puts the binary there and the tests use another.
    box = Box(root, once("hermes-bench", install_hermes) / "bin/python")
    if sidecar:
        box.setup()
        (box.home / "sidecar/config.toml").write_text("[backup]\nevery_hours = 0\n")
        box.sidecar("stop")
    else:
        box.env["HERMES_SIDECAR"] = "off"
    return box


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
