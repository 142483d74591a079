"""Steps of Hermes's installer and updater, done by Hermes's own `pm`. Runs in the checkout.

The real ones also download tools and pull from git, which cannot happen offline.
"""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent


def install(python, uv):
    """Put the given tools in the store, build the first generation, and publish the launchers."""
    from hermes_cli._launchers import ensure_install_launchers
    from pm import paths
    from pm.lock import Facts, Lockfile
    from pm.store import current_target, tree_digest

    store, pins, target = paths.store_root(), Lockfile(paths.lockfile_path()), current_target()
    for name, place, tool in [("python", "bin/python3", python), ("uv", "uv", uv)]:
        version = pins.version(name)
        entry = store / f"{name}-{version}"
        (entry / place).parent.mkdir(parents=True)
        (entry / place).symlink_to(tool)
        hashes = [artifact["sha256"] for artifact in pins.artifacts(name, target)]
        facts = Facts(paths.facts_path())
        facts.record(name, version, entry.name, {}, store, target, hashes, tree_digest(entry))
    sync()
    assert ensure_install_launchers(CHECKOUT, Path.home() / ".local/bin")


def sync():
    """What the updater has its worker do, which builds a generation if the lock file changed."""
    from pm.install import sync_venv

    sync_venv(explicit=True, evict_incompatible_plugins=True)


def update(*worker):
    """Like `hermes update`, leave the work to a process that the sidecar is not in."""
    subprocess.run([*worker, __file__, "sync"], check=True)


if __name__ == "__main__":
    {"install": install, "sync": sync, "update": update}[sys.argv[1]](*sys.argv[2:])
