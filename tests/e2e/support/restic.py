"""Real restic, and rclone to serve it a repository."""

import shutil
import subprocess

from .environments import once
from .network import online

PACKAGES = {"restic": "restic=0.18.1", "rclone": "rclone"}


def restic_path():
    """A PATH that has both. They come from conda-forge unless the machine has them."""

    def install(folder):
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        with online():
            subprocess.run([*create, *PACKAGES.values()], check=True)

    if all(found := [shutil.which(name) for name in PACKAGES]):
        return ":".join(path.rpartition("/")[0] for path in found)
    return str(once("restic", install) / "bin")
