"""What /proc says about processes, and holding one of ours at a pause point."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from .box import wait_until


def holders(database):
    """The processes that have the database, its WAL or its shared memory open."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for fd in (process / "fd").iterdir():
                with suppress(OSError):
                    if os.readlink(fd) in (f"{database}{end}" for end in ("", "-wal", "-shm")):
                        found.add(int(process.name))
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def suspend(pid):
    """SIGSTOP, and wait: until the signal is handled, the other threads run on."""
    os.kill(pid, signal.SIGSTOP)

    def is_stopped():
        with suppress(OSError):
            stats = [(task / "stat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
            return all(stat.rpartition(") ")[2][0] == "T" for stat in stats)

    wait_until(is_stopped, f"process {pid} has stopped")


def wait_for_exit(pid):
    wait_until(lambda: not is_alive(pid), f"process {pid} has ended")


class Pauses:
    """Pause points (src/testing/pause.rs) of all that a box starts from now on."""

    def __init__(self, box):
        box.sidecar("stop")
        self.box, self.folder = box, box.root / "pauses"
        self.folder.mkdir(exist_ok=True)
        box.env["HERMES_SIDECAR_PAUSE_DIR"] = str(self.folder)

    def arm(self, name, order=""):
        (self.folder / "arming").write_text(order)
        (self.folder / "arming").rename(self.folder / name)

    def reached(self, name):
        """Wait until a process stands at the point, and return its process id."""
        marker = self.folder / f"{name}.reached"
        wait_until(marker.exists, f"{name} is reached")
        return int(marker.read_text())

    def release(self, name):
        (self.folder / f"{name}.reached").unlink()
