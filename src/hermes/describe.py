"""Prints, as JSON, which Hermes this Python has and where a .pth file takes effect."""

import contextlib
import json
import os
import re
import site
import sys
import sysconfig

import hermes_cli

site_packages = sysconfig.get_path("purelib")
if sys.prefix == sys.base_prefix:
    # Outside a virtual environment, join Hermes: pip may have put it in the user's own folder.
    for folder in [site.getusersitepackages(), *site.getsitepackages()]:
        names = os.listdir(folder) if folder in sys.path and os.path.isdir(folder) else []
        if any(name.startswith("hermes_agent-") for name in names):
            site_packages = folder
            break

# Importing the module for this one number would take longer than all the rest.
config_version = None
for name in ("config.py", "config_defaults.py"):
    with contextlib.suppress(OSError), open(f"{hermes_cli.__path__[0]}/{name}", "rb") as source:
        if found := re.search(rb'"_config_version": (\d+),', source.read()):
            config_version = int(found[1])

answer = {
    "python": sys.executable,
    "python_version": ".".join(map(str, sys.version_info[:3])),
    "hermes_version": getattr(hermes_cli, "__version__", "unknown"),
    "config_version": config_version,
    "site_packages": os.path.realpath(site_packages),
}
print("\n" + json.dumps(answer))
