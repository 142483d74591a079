"""`setup`: what it installs, what it says, and that repeating it is safe."""

import json
import shutil
import stat
import subprocess

import pytest
from install.venvs import installed, is_proxied, load_plugins, site_packages, snapshot
from support.environments import BINARY, REPO


def test_setup_outlives_its_binary_and_says_what_it_did(own_box, tmp_path):
    box, build = own_box, tmp_path / "build/hermes-sidecar"
    build.parent.mkdir()
    shutil.copy(BINARY, build)
    box.home.rmdir()

    said = box.run(build, "setup", "--python", box.interpreter).stdout
    shutil.rmtree(build.parent)

    for fact in ("hermes_sidecar.pth", "sidecar/enabled", "plugins.enabled", "Restart", "daemon"):
        assert fact in said
    assert not box.db.exists()
    assert not box.status()["running"]
    assert stat.S_IMODE((box.home / "sidecar").stat().st_mode) == 0o700
    assert is_proxied(box)
    loaded = load_plugins(box)
    assert (loaded.stdout, loaded.stderr) == ("user\n", "")


def test_the_installed_package_is_the_one_in_the_source_tree(box):
    def contents(package):
        files = package.rglob("*.py")
        return {path.relative_to(package): path.read_bytes() for path in files}

    package = site_packages(box.interpreter) / "hermes_sidecar"
    assert contents(package) == contents(REPO / "python/hermes_sidecar")


def test_a_repeat_writes_nothing_and_mends_what_changed(own_box):
    box, site = own_box, site_packages(own_box.interpreter)
    package = site / "hermes_sidecar"
    box.setup()
    before = snapshot(package, box.home)

    said = box.setup().stdout
    assert snapshot(package, box.home) == before
    assert "Restart" not in said

    (package / "switch.py").write_text("raise SystemExit")
    (package / "left_by_an_older_release.py").touch()
    (site / "hermes_sidecar.pth").unlink()
    assert "refreshed" in box.setup().stdout
    assert not (package / "left_by_an_older_release.py").exists()
    assert is_proxied(box)


def test_many_at_once_on_one_environment(own_box, tmp_path):
    box = own_box
    homes = [tmp_path / f"home {number % 4}" for number in range(8)]
    command = (BINARY, "setup", "--python", box.interpreter)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    runs = [box.spawn(*command, env={"HERMES_HOME": str(home)}, **options) for home in homes]
    outputs = [run.communicate()[0] for run in runs]
    for home in set(homes):
        box.sidecar("stop", env={"HERMES_HOME": str(home)})

    assert [run.returncode for run in runs] == [0] * 8, outputs
    assert sum("installed the Python package" in output for output in outputs) == 1
    assert not any(name.startswith(".") for name in installed(box.interpreter))
    assert all((home / "config.yaml").read_text().count("hermes-sidecar") == 1 for home in homes)


def test_every_profile_is_covered_from_any_of_them(bare_box):
    box = bare_box
    profiles = [box.home / "profiles" / name for name in ("coder", "writer")]
    for profile in profiles:
        profile.mkdir(parents=True)

    box.sidecar("setup", "--python", box.interpreter, env={"HERMES_HOME": str(profiles[0])})

    assert all(is_proxied(box, home) for home in [box.home, *profiles])
    assert load_plugins(box, env={"HERMES_HOME": str(profiles[1])}).stdout == "user\n"


def test_setup_fails_when_the_connection_does_not_go_through_the_daemon(own_box):
    box = own_box
    undo = "import sqlite3, _sqlite3; sqlite3.connect = _sqlite3.connect\n"
    (site_packages(box.interpreter) / "zz_another_tool.pth").write_text(undo)

    done = box.sidecar("setup", "--python", box.interpreter, check=False)

    assert done.returncode == 1
    assert "does not go through the daemon" in done.stderr


@pytest.mark.parametrize("damage", ["missing", "broken"])
def test_the_pth_file_never_disturbs_python(own_box, damage):
    box, package = own_box, site_packages(own_box.interpreter) / "hermes_sidecar"
    box.setup()
    if damage == "missing":
        shutil.rmtree(package)
    else:
        (package / "__init__.py").write_text("def (")

    done = box.python("import json, sqlite3; print(json.dumps(sqlite3.connect.__module__))")

    assert (json.loads(done.stdout), done.stderr) == ("_sqlite3", "")
