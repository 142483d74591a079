"""Each way to install, outside the checkout, with a real chat.

The builds use the `dev` profile and start from a copy of target/, so that the wheel reuses the
debug build and `cargo install --git` compiles only our two crates. Building in target/ itself could
replace the binary under the other tests.
"""

import json
import os
import re
import shutil
import subprocess
import uuid
import zipfile
from pathlib import Path

import pytest
from install.covered import assert_covered
from install.venvs import installed, site_packages
from support.environments import REPO, TEST_ENV, UV, base_python, once
from support.network import online

PIP = TEST_ENV / "tools/bin/pip"
PIPX = "pipx==1.21.8"
# Optimising SQLite takes most of a minute, and changes none of its options.
QUICKLY = ("--config", "profile.dev.package.hermes-sidecar-sqlite.opt-level=0")
DESCRIBE_SQLITE = """
    import json, sqlite3, sys
    from hermes_sidecar import shim
    connection = sqlite3.connect(sys.argv[1])
    assert shim.is_proxied(connection)
    assert connection.execute("SELECT sqrt(4), ?250000", range(250_000)).fetchone() == (2, 249_999)
    # Hermes is told that the daemon's SQLite has the fix for the WAL-reset bug.
    (version,) = connection.execute("SELECT sqlite_version()").fetchone()
    assert tuple(map(int, version.split("."))) >= (3, 51, 3)
    query = "SELECT * FROM pragma_compile_options UNION ALL SELECT sqlite_source_id()"
    print(json.dumps([fact for (fact,) in connection.execute(query)]))
"""
COUNT_LOADS = """
    import sqlite3, sys
    import hermes_sidecar.plugin, hermes_sidecar.locate
    from hermes_cli import plugins
    calls, register = [], hermes_sidecar.plugin.register
    hermes_sidecar.plugin.register = lambda ctx: (calls.append(ctx), register(ctx))
    plugins.discover_plugins()
    print(len(calls), hermes_sidecar.locate.binary())
"""


class Source:
    """The working tree as a repository of one commit, and a folder to build in."""

    def __init__(self, folder):
        self.repo = folder / f"hermes-sidecar-{uuid.uuid4().hex}"
        skipped = shutil.ignore_patterns(".git", ".test-env", "target", "corpus", ".*_cache")
        shutil.copytree(REPO, self.repo, ignore=skipped)
        self.env = os.environ | {
            "CARGO_TARGET_DIR": str(folder / "target"),
            "MATURIN_PEP517_ARGS": "--profile dev",
        }
        git = ("git", "-C", self.repo, "-c", "user.name=test", "-c", "user.email=test@localhost")
        self.run(*git, "init", "--quiet")
        self.run(*git, "add", "--all")
        self.run(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "snapshot")
        self.url = self.repo.as_uri()

        for part in ("deps", "build", ".fingerprint"):
            compiled = REPO / "target/debug" / part
            shutil.copytree(compiled, folder / "target/debug" / part)

    def run(self, *command, env=None):
        env = self.env | (env or {})
        with online():
            done = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True)
        assert done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def pip(self, box, *args):
        self.run(PIP, "--python", box.interpreter, *args)

    def remove(self):
        cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for clone in cargo.glob(f"git/*/{self.repo.name}-*"):
            shutil.rmtree(clone)
        shutil.rmtree(self.repo.parent)


@pytest.fixture
def source(tmp_path):
    source = Source(tmp_path / "source")
    yield source
    source.remove()


def describe_sqlite(box):
    """The compile options and the source of the SQLite in the daemon that is installed."""
    facts = json.loads(box.python(DESCRIBE_SQLITE, box.db).stdout)
    box.sidecar("stop")
    return facts


def test_sqlite_has_each_option_that_the_build_asks_for(box):
    """The linker could take the copy that `libsqlite3-sys` compiles, which lacks some."""
    asked = set(re.findall(r'"SQLITE_([\w=]+)"', (REPO / "sqlite/build.rs").read_text()))
    assert "ENABLE_MATH_FUNCTIONS" in asked
    assert asked <= set(describe_sqlite(box))


def install_pipx(venv):
    with online():
        subprocess.run([UV, "venv", "--quiet", "--python", base_python(), venv], check=True)
        subprocess.run([UV, "pip", "install", "--quiet", "--python", venv, PIPX], check=True)


@pytest.mark.long
def test_cargo_and_the_wheel_with_uv_tool_pipx_and_pip(own_box, source, tmp_path):
    """One test, so that they share their builds."""
    box, bin = own_box, own_box.interpreter.parent
    with_hermes = {"PATH": f"{bin}:{box.env['PATH']}"}
    from_cargo, from_pip = tmp_path / "cargo/bin/hermes-sidecar", bin / "hermes-sidecar"

    box.setup()
    sqlite_of_cargo_build = describe_sqlite(box)

    source.run(PIP, "wheel", "--wheel-dir", tmp_path / "dist", REPO)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert "hermes_sidecar.pth" in zipfile.ZipFile(wheel).namelist()

    cargo_install = ("cargo", "install", "--locked", "--debug", "--root", tmp_path / "cargo")
    source.run(*cargo_install, *QUICKLY, "--git", source.url, "hermes-sidecar")
    assert "refreshed" in box.run(from_cargo, "setup", env=with_hermes).stdout
    assert describe_sqlite(box) == sqlite_of_cargo_build

    # These two keep the wheel in an environment of its own, and Hermes goes on without that.
    pipx = once("pipx", install_pipx) / "bin/pipx"
    for tool, folder, commands in [
        ((UV, "tool"), "UV_TOOL_DIR", "UV_TOOL_BIN_DIR"),
        ((pipx,), "PIPX_HOME", "PIPX_BIN_DIR"),
    ]:
        box.run(from_cargo, "uninstall")
        places = {name: str(tmp_path / name) for name in (folder, commands, "PIPX_MAN_DIR")}
        source.run(*tool, "install", "--python", base_python(), wheel, env=places)
        box.run(tmp_path / commands / "hermes-sidecar", "setup", env=with_hermes)
        source.run(*tool, "uninstall", "hermes-sidecar", env=places)
        assert_covered(box)
    assert describe_sqlite(box) == sqlite_of_cargo_build

    # Both ways at once: one plugin, one shim, and the wheel's binary.
    source.pip(box, "install", wheel)
    assert box.python(COUNT_LOADS).stdout == f"1 {from_pip}\n"
    box.run(from_pip, "setup")
    box.run(from_cargo, "setup")
    assert [name for name in installed(box.interpreter) if ".pth" in name] == ["hermes_sidecar.pth"]
    assert not (site_packages(box.interpreter) / "hermes_sidecar/bin").exists()
    assert_covered(box)

    # Another build does not write over pip's files.
    module = site_packages(box.interpreter) / "hermes_sidecar/switch.py"
    module.write_text(module.read_text() + "# another release\n")
    refused = box.run(from_cargo, "setup", check=False)
    assert refused.returncode == 1 and "pip uninstall hermes-sidecar" in refused.stderr
    assert module.read_text().endswith("# another release\n")

    assert "pip uninstall hermes-sidecar" in box.run(from_pip, "uninstall").stdout
    assert from_pip.exists()
    source.pip(box, "uninstall", "--yes", "hermes-sidecar")
    assert installed(box.interpreter) == []
