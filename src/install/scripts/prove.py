"""Opens the state.db named in the arguments, and prints as JSON why it is not proxied, or null."""

import importlib
import json
import pathlib
import sqlite3
import sys
from contextlib import closing


def obstacle(path: pathlib.Path) -> str | None:
    if "hermes_sidecar.boot" not in sys.modules:
        importlib.import_module("hermes_sidecar.boot")  # Raises what the .pth file swallowed.
        return "Python did not run hermes_sidecar.pth"
    shim = importlib.import_module("hermes_sidecar.shim")
    uri = path.as_uri() + ("?mode=ro" if path.exists() else "")
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.execute("SELECT 1")
        if not hasattr(sqlite3.connect, "__wrapped__"):
            return "something else has replaced sqlite3.connect"
        why: str | None = shim.why_not_proxied(connection)
        return why


print("\n" + json.dumps(obstacle(pathlib.Path(sys.argv[1]))))
