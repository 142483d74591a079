"""A clock that a test sets, for a box's daemon and for all that the box starts from now on."""

import struct
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .box import wait_until
from .environments import BINARY


class Clock:
    """The times of files stay true."""

    def __init__(self, box):
        self.box, self.file, library = box, box.root / "clock", box.root / "shifted_clock.so"
        source = Path(__file__).with_name("shifted_clock.c")
        box.run("cc", "-shared", "-fPIC", "-o", library, source, "-ldl")
        self.file.touch()
        self.set(days=0)
        box.env |= {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(self.file)}
        self.restart_daemon()

    def restart_daemon(self):
        """A daemon that a client starts would drop the variables, and have the true time."""
        self.box.sidecar("stop")
        daemon = self.box.spawn(BINARY, "serve", stderr=subprocess.DEVNULL)
        wait_until(lambda: self.box.status()["pid"] == daemon.pid, "the daemon runs")

    def set(self, **ahead):
        """Put the clock this far ahead of the true time."""
        self.shift = timedelta(**ahead)
        with open(self.file, "r+b") as file:
            file.write(struct.pack("q", int(self.shift.total_seconds())))

    def now(self):
        return (datetime.now(UTC) + self.shift).isoformat()
