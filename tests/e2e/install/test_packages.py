"""Each way to install, from a git repository outside the checkout, with a real chat.

The builds use the `dev` profile and start from a copy of the checkout's compiled dependencies,
so that each compiles only this crate.
"""

import os
import shutil
import subprocess
import tomllib
import uuid
import zipfile
from pathlib import Path

import pytest
from install.venvs import installed, load_plugins, site_packages
from support.environments import REPO, TEST_ENV

PIP = TEST_ENV / "tools/bin/pip"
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
    """The working tree as a repository of one commit, and builds from its URL."""

    def __init__(self, folder):
        self.repo = folder / f"hermes-sidecar-{uuid.uuid4().hex}"
        skipped = shutil.ignore_patterns(".git", ".test-env", "target", "corpus", ".*_cache")
        shutil.copytree(REPO, self.repo, ignore=skipped)
        self.env = os.environ | {
            "CARGO_TARGET_DIR": str(folder / "target"),
            "CARGO_INCREMENTAL": "0",
            "MATURIN_PEP517_ARGS": "--profile dev",
            # pip keeps the wheel that it builds from a commit.
            "PIP_CACHE_DIR": str(folder / "pip"),
        }
        # `cargo install --git` ignores this file, and would compile SQLite again.
        self.env |= tomllib.loads((REPO / ".cargo/config.toml").read_text())["env"]
        self.env.pop("PIP_NO_CACHE_DIR", None)
        git = ("git", "-C", self.repo, "-c", "user.name=test", "-c", "user.email=test@localhost")
        self.run(*git, "init", "--quiet")
        self.run(*git, "add", "--all")
        self.run(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "snapshot")
        self.url = self.repo.as_uri()
        self.pip_url = f"git+{self.url}@{self.run(*git, 'rev-parse', 'HEAD').strip()}"

        def needless(_, names):
            return [name for name in names if "hermes_sidecar" in name.replace("-", "_")]

        for part in ("deps", "build", ".fingerprint"):
            compiled = REPO / "target/debug" / part
            shutil.copytree(compiled, folder / "target/debug" / part, ignore=needless)

    def run(self, *command):
        done = subprocess.run(command, env=self.env, cwd="/", capture_output=True, text=True)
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


def chat_through_the_sidecar(box):
    """One turn that runs our editor and lists the processes that hold state.db."""
    (box.work / "note.txt").write_text("read by the editor\n")
    holders = f"for p in /proc/[0-9]*; do ls -l $p/fd | grep -q '{box.db}$' && cat $p/comm; done"
    calls = [
        {"name": "read_relevant", "arguments": {"path": "note.txt", "query": "editor"}},
        {"name": "terminal", "arguments": {"command": f"({holders}; true) 2>/dev/null"}},
    ]
    run = box.chat([{"tool_calls": calls}, {"text": "Done."}])
    read, held = run.tool_results
    assert "read by the editor" in read
    assert '"output": "hermes-sidecar"' in held
    assert "hermes-sidecar:" not in run.stderr
    box.sidecar("stop")


def test_cargo_then_pip_then_the_wheel(own_box, source, tmp_path):
    """One test, so that the three share their builds."""
    box, bin = own_box, own_box.interpreter.parent
    with_hermes = {"PATH": f"{bin}:{box.env['PATH']}"}
    from_cargo, from_pip = tmp_path / "cargo/bin/hermes-sidecar", bin / "hermes-sidecar"

    cargo_install = ("cargo", "install", "--locked", "--debug", "--root", tmp_path / "cargo")
    source.run(*cargo_install, "--git", source.url, "hermes-sidecar")
    box.run(from_cargo, "setup", env=with_hermes)
    chat_through_the_sidecar(box)

    # Both ways at once: one plugin, one shim, and the wheel's binary.
    source.pip(box, "install", source.pip_url)
    assert box.python(COUNT_LOADS).stdout == f"1 {from_pip}\n"
    box.run(from_pip, "setup")
    box.run(from_cargo, "setup")
    assert [name for name in installed(box.interpreter) if ".pth" in name] == ["hermes_sidecar.pth"]
    assert not (site_packages(box.interpreter) / "hermes_sidecar/bin").exists()
    chat_through_the_sidecar(box)

    assert "pip uninstall hermes-sidecar" in box.run(from_pip, "uninstall").stdout
    assert from_pip.exists()
    source.pip(box, "uninstall", "--yes", "hermes-sidecar")
    assert installed(box.interpreter) == []

    source.run(PIP, "wheel", "--wheel-dir", tmp_path / "dist", source.pip_url)
    (wheel,) = (tmp_path / "dist").iterdir()
    assert "hermes_sidecar.pth" in zipfile.ZipFile(wheel).namelist()
    source.pip(box, "install", wheel)
    box.run(from_pip, "setup")
    assert load_plugins(box).stdout == "entrypoint\n"
    chat_through_the_sidecar(box)

    # With the entry point, the plugin also loads in a profile that `setup` has not seen.
    box.hermes("profile", "create", "later", "--clone", "--no-alias")
    later = {"HERMES_HOME": str(box.home / "profiles/later")}
    assert "Run `hermes-sidecar setup`" in load_plugins(box, env=later).stderr

    # Another build does not write over pip's files.
    module = site_packages(box.interpreter) / "hermes_sidecar/switch.py"
    module.write_text(module.read_text() + "# another release\n")
    refused = box.run(from_cargo, "setup", check=False)
    assert refused.returncode == 1 and "pip uninstall hermes-sidecar" in refused.stderr
    assert module.read_text().endswith("# another release\n")
