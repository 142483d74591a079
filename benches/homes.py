"""What the history's benchmarks share: seeded homes with default settings, and Litestream."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from harness import REPO, VERSION, Box, bench_python, once
from support.box import wait_until
from support.lab import Hermes, Lab

# Not /tmp, which is often in memory.
SCRATCH = REPO / ".test-env"


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache", type=Path, default=SCRATCH, help="where seeded databases stay")


def start_hermes(box: Box, **env: str) -> Hermes:
    """A Hermes process in which `chats` is benches/chats.py."""
    hermes = Hermes(Lab(box), env=env)
    hermes.run("sys.path.append(arg); import chats", str(REPO / "benches"))
    assert not hermes.lab.errors, hermes.lab.errors
    return hermes


def seeded(cache: Path, megabytes: int, version: str = VERSION) -> Path:
    """A database of this size that stock Hermes filled. It is made once."""
    path = cache / f"chats-{version}-{megabytes}.db"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as root:
            box = Box(root, bench_python(False, version))
            hermes = start_hermes(box)
            hermes.value("chats.seed(db, arg)", megabytes)
            hermes.close()
            assert not box.wal.exists()
            box.db.rename(path)
    return path


@contextmanager
def home_with(database: Path, sidecar: bool, version: str = VERSION) -> Iterator[Box]:
    with (
        tempfile.TemporaryDirectory(dir=SCRATCH) as root,
        closing(Box(root, bench_python(sidecar, version))) as box,
    ):
        if sidecar:
            box.setup()
            box.sidecar("stop")
        shutil.copy(database, box.db)
        yield box


def catch_up(box: Box) -> None:
    box.sidecar("history", "--wait", timeout=3600)


def size_of(path: Path) -> int:
    """The bytes under a folder, with a file that has several names counted once."""
    # du complains of a file that goes while it looks, and still gives the sum.
    return int(subprocess.run(["du", "-sb", path], capture_output=True).stdout.split()[0])


def counter(pid: int, file: str, name: str) -> int:
    """A number from /proc/PID/io or /proc/PID/status."""
    return int(re.findall(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[0])


class Litestream:
    """Litestream from conda-forge, keeping a week of a box's database in a folder."""

    def __init__(self, box: Box) -> None:
        def install(folder: Path) -> None:
            create = ["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge"]
            subprocess.run([*create, "litestream=0.5.10"], check=True)

        self.box, self.program = box, once("litestream", install) / "bin/litestream"
        self.replica, self.socket = box.root / "replica", box.root / "litestream.sock"
        settings = {
            "socket": {"enabled": True, "path": str(self.socket)},
            "snapshot": {"retention": "168h"},
            # A played day takes seconds. Files that it has compacted go at once, not after 5 min.
            "l0-retention": "1s",
            "dbs": [{"path": str(box.db), "replica": {"path": str(self.replica)}}],
        }
        (box.root / "litestream.yml").write_text(json.dumps(settings))
        command = self.program, "replicate", "-config", box.root / "litestream.yml"
        self.pid = box.spawn(*command, stdout=subprocess.DEVNULL).pid
        wait_until(self.socket.exists, "Litestream listens")
        self.catch_up()
        # It stores its first copy twice more, at levels 1 and 9, which is no cost of what follows.
        for level in (1, 9):
            files = partial(self.replica.glob, f"ltx/{level}/*.ltx")
            wait_until(lambda files=files: any(files()), "Litestream has compacted", seconds=900)

    def catch_up(self) -> None:
        options = "-wait", "-timeout", 3600, "-socket", self.socket
        self.box.run(self.program, "sync", *options, self.box.db, timeout=3600)
