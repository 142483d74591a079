"""The file that tells ``status`` and ``doctor`` which hooks are live."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

from ...hermes import loader
from ...link import cache_file
from .. import host
from ..log import failing_open

Entry = dict[str, str]

_VERSION = 1


def write(hooks: list[Entry], leases: bool) -> None:
    """Replace the report, unless it already says the same."""
    with failing_open("cannot record which hooks are live"):
        if not host.active():
            return
        report = {"version": _VERSION, "hermes": loader.version(), "hooks": hooks, "leases": leases}
        content = json.dumps(report).encode()
        path = Path(cache_file(host.home(), "hooks.json"))
        with contextlib.suppress(OSError):
            if path.read_bytes() == content:
                # `status` distrusts a report that is older than Hermes's files.
                return path.touch()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        descriptor, staged = tempfile.mkstemp(dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
            os.replace(staged, path)
        except BaseException:
            os.unlink(staged)
            raise
