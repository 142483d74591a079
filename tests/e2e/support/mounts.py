"""File systems that a test mounts for itself, in a private mount namespace."""

import os
import subprocess
from pathlib import Path

from .box import Box
from .environments import BINARY


def with_mounts(script, *arguments):
    """A command that runs a shell script as root of a new mount namespace."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *arguments]


class SmallDisk(Box):
    """A box whose Hermes home is a small file system of its own."""

    def __init__(self, root, python, megabytes):
        super().__init__(root, python)
        self.mount_point = self.home
        script = 'mount -t tmpfs -o "size=$2m" small "$1" && echo mounted && read _'
        # `setup` keeps a spare of the binary there.
        command = with_mounts(script, self.home, str(megabytes + (BINARY.stat().st_size >> 20)))
        self.holder = subprocess.Popen(
            command, cwd=self.work, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline(), "this test needs user namespaces (unshare -rm)"
        self.enter = ["nsenter", "-t", self.holder.pid, "-U", "-m", "--preserve-credentials"]
        # In there we are root, who has another folder for sockets.
        self.env["XDG_RUNTIME_DIR"] = f"/proc/{self.holder.pid}/cwd"
        self.home = Path(f"/proc/{self.holder.pid}/root{self.home}")
        self.db, self.wal = self.home / "state.db", self.home / "state.db-wal"

    def run(self, *command, **options):
        return super().run(*self.enter, *command, **options)

    def spawn(self, *command, **options):
        return super().spawn(*self.enter, *command, **options)

    def fill(self, leave=0):
        about = os.statvfs(self.home)
        (self.home / "ballast").write_bytes(bytes(about.f_bavail * about.f_frsize - leave))

    def empty(self):
        (self.home / "ballast").unlink()

    def remount(self, mode):
        self.run("mount", "-o", f"remount,bind,{mode}", self.mount_point)

    def close(self):
        for child in self.children:
            child.kill()
        self.sidecar("stop", check=False)
        self.holder.communicate()
