"""Prints, as JSON, which Hermes this Python has and where a .pth file takes effect.

It runs after python/hermes_sidecar/hermes/tree.py, as one script with it.
"""

import importlib
import json
import os
import pathlib
import re
import site
import sys
import sysconfig

source = search()  # noqa: F821
if source is None:
    sys.exit("this Python cannot import Hermes")

site_packages = sysconfig.get_path("purelib")
if sys.prefix == sys.base_prefix:
    # Outside a virtual environment, join Hermes: pip may have put it in the user's own folder.
    for folder in [site.getusersitepackages(), *site.getsitepackages()]:
        names = os.listdir(folder) if folder in sys.path and os.path.isdir(folder) else []
        if any(name.startswith("hermes_agent-") for name in names):
            site_packages = folder
            break


def package_with_the_version() -> pathlib.Path | None:
    """It is at the top or, where Hermes has become one package, one level down."""
    tops = [pathlib.Path(source, name) for name in top_level(source)]  # noqa: F821
    for pattern in ("__init__.py", "*/__init__.py"):
        for file in (file for top in tops for file in top.glob(pattern)):
            if re.search(rb"(?m)^__release_date__\b", file.read_bytes()):
                return file.parent
    return None


version, config_version = "unknown", None
if package := package_with_the_version():
    module = importlib.import_module(".".join(package.relative_to(source).parts))
    version = getattr(module, "__version__", version)
    # Importing a module for this one number would take longer than all the rest.
    for file in package.glob("config*.py"):
        if found := re.search(rb'(?m)^ {4}"_config_version": (\d+),', file.read_bytes()):
            config_version = int(found[1])

answer = {
    "python": sys.executable,
    "python_version": ".".join(map(str, sys.version_info[:3])),
    "hermes_version": version,
    "config_version": config_version,
    "site_packages": os.path.realpath(site_packages),
}
print("\n" + json.dumps(answer))
