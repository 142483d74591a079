"""A Hermes in the layout of its own installer: a checkout, its own Python, and generations.

The checkout holds the real package's files, and Hermes's `pm` builds the generations with uv.
Its one dependency is a wheel that points to the real ones, already installed and compiled.
"""

import json
import shlex
import shutil
import zipfile
from pathlib import Path

from install.venvs import link_tree, site_packages, write_script
from support.box import Box
from support.environments import UV, base_python

PROJECT = """\
[project]
name = "hermes-agent"
version = "0"
requires-python = ">=3.11"
dependencies = ["dependencies"]

[tool.uv]
package = false
sources.dependencies.path = {wheel}

[tool.setuptools.packages.find]
include = []
"""


class ManagedBox(Box):
    """A scratch user whose `hermes` is the launcher that `pm` published."""

    def __init__(self, root, python):
        super().__init__(root, root / "tools of the test/python")
        self.checkout, self.launcher = self.home / "hermes-agent", root / ".local/bin/hermes"
        self.env["PATH"] = f"{self.launcher.parent}:/usr/bin:/bin"
        dependencies = root / "dependencies"
        _split(site_packages(python), self.checkout, dependencies)
        self._steps = shutil.copy(Path(__file__).with_name("pm_steps.py"), self.checkout)
        self._bare_python = ("env", f"PYTHONPATH={self.checkout}:{dependencies}", base_python())
        for name, command in [("python", self._bare_python), ("hermes", [str(self.launcher)])]:
            script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
            write_script(self.interpreter.with_name(name), script)

        wheel = _wheel_pointing_to(dependencies)
        (self.checkout / "pyproject.toml").write_text(PROJECT.format(wheel=json.dumps(str(wheel))))
        self.run(UV, "lock", "--offline", "--project", self.checkout, "--python", base_python())
        self.run(*self._bare_python, self._steps, "install", base_python(), UV.resolve())

    def generation(self):
        """The Python of the generation that is selected."""
        (facts,) = self.home.glob("installs/*/facts.json")
        return Path(json.loads(facts.read_text())["packages"]["venv"]["environment"], "bin/python")

    def update(self, *, from_hermes):
        """Have `pm` build and select a new generation, for a Hermes process or on its own."""
        before = self.generation()
        with open(self.checkout / "uv.lock", "a") as lock:
            lock.write("# a new release\n")
        if from_hermes:
            done = self.run(self.launcher, "--run-module", "pm_steps", "update", *self._bare_python)
        else:
            done = self.run(*self._bare_python, self._steps, "sync")
        assert self.generation() != before
        return done


def _split(site, checkout, dependencies):
    """Copy Hermes's own files to one folder, and the rest of site-packages to another."""
    (record,) = site.glob("hermes_agent*.dist-info/RECORD")
    own = {line.split(",")[0].split("/")[0] for line in record.read_text().splitlines()}
    own.add("__pycache__")
    link_tree(site, checkout, lambda name: name in own and not name.endswith(".dist-info"))
    link_tree(site, dependencies, lambda name: name not in own and "hermes_sidecar" not in name)


def _wheel_pointing_to(folder):
    path = folder.with_name("dependencies-0-py3-none-any.whl")
    info = "dependencies-0.dist-info"
    files = {
        "dependencies.pth": f"{folder}\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: dependencies\nVersion: 0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path
