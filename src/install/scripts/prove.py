"""Opens the state.db named in the arguments, and prints as JSON two reasons why it is not proxied.

The first is that this Hermes's store is unknown, and the second a fault. Either may be null.
"""

import importlib
import json
import pathlib
import sqlite3
import sys
from contextlib import closing


def obstacles(path: pathlib.Path) -> tuple[str | None, str | None]:
    if "hermes_sidecar.boot" not in sys.modules:
        importlib.import_module("hermes_sidecar.boot")  # Raises what the .pth file swallowed.
        return None, "Python did not run hermes_sidecar.pth"
    if unknown := importlib.import_module("hermes_sidecar.hermes.state").unsupported():
        return unknown, None
    shim = importlib.import_module("hermes_sidecar.shim")
    uri = path.as_uri() + ("?mode=ro" if path.exists() else "")
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.execute("SELECT 1")
        if not hasattr(sqlite3.connect, "__wrapped__"):
            return None, "something else has replaced sqlite3.connect"
        return None, shim.why_not_proxied(connection)


print("\n" + json.dumps(obstacles(pathlib.Path(sys.argv[1]))))
