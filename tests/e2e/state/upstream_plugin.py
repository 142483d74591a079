"""A pytest plugin for Hermes's own tests: it sends their databases through a daemon.

They use many file names, and the shim serves only a home's state.db. So each file gets a home
of its own, in which state.db is a link to it.
"""

import json
import os
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest
from hermes_sidecar import locate, shim
from hermes_sidecar.shim.route import Call

ROOT = Path(os.environ["UPSTREAM_ROOT"])
homes, report = {}, {"proxied": 0, "direct": []}
shimmed = sqlite3.connect


def connect(database, *args, **kwargs):
    path, options = Call.of((database, *args), kwargs).location()
    if not path.startswith(str(ROOT)) or path.endswith("projects.db"):
        return shimmed(database, *args, **kwargs)
    if path not in homes:
        home = homes[path] = Path(tempfile.mkdtemp(dir=ROOT))
        (home / "sidecar").mkdir()
        (home / "sidecar/enabled").touch()
        (home / "state.db").symlink_to(path)
    served = homes[path] / "state.db"
    conn = shimmed(f"file:{served}?mode={options['mode']}" if options else served, *args, **kwargs)
    if shim.is_proxied(conn):
        report["proxied"] += 1
    else:
        report["direct"].append([path, shim.why_not_proxied(conn)])
    return conn


sqlite3.connect = connect


def stop_daemons():
    for home in set(homes.values()):
        if (home / "sidecar/.cache/address").exists():
            stop = [locate.binary(), "stop"]
            subprocess.run(stop, env={"HERMES_HOME": home}, capture_output=True, check=True)


@pytest.hookimpl(trylast=True)
def pytest_runtest_logfinish():
    stop_daemons()


def pytest_unconfigure():
    stop_daemons()
    (ROOT / "connections.json").write_text(json.dumps(report))
