"""After an update of Hermes the sidecar is back by itself, or says why it is not."""

import json
import shlex
import shutil

import pytest
from install.covered import assert_covered
from install.managed import ManagedBox
from install.venvs import (
    copy_hermes,
    installed,
    is_proxied,
    load_plugins,
    site_packages,
    write_script,
)
from support.box import Box
from support.environments import BINARY, at_least

PTH = "hermes_sidecar.pth"
ASK_PM = """
    from pm import install
    from pm.registry import get_package
    from pm.store import current_target
    python = get_package("python")
    intact = install._installed_location(python, install._lockfile(), current_target(), verify=True)
    print(install.venv_is_current(), bool(intact))
"""


@pytest.fixture
def managed(tmp_path, compiled_python):
    if not at_least(22):
        pytest.skip("Hermes has no package manager of its own yet")
    box = ManagedBox(tmp_path / "user", compiled_python)
    yield box
    box.close()


def test_the_layout_of_todays_installer(managed):
    """One test, since the layout takes long to build."""
    box, generations = managed, [managed.generation()]
    assert str(box.generation()) in box.sidecar("setup").stdout
    assert box.python(ASK_PM).stdout == "True True\n", "Hermes would rebuild something"

    # The process that updates covers the new generation as it ends.
    assert "hermes-sidecar" not in box.update(from_hermes=True).stderr
    generations.append(box.generation())
    assert PTH in installed(box.generation())

    # Otherwise the plugin does, in time for the chat that loads it.
    box.update(from_hermes=False)
    generations.append(box.generation())
    assert installed(box.generation()) == []
    assert_covered(box)
    assert PTH in installed(box.generation())

    # From here on the .pth file starts the shim, also in a process that loads no plugin.
    (box.checkout / "probe.py").write_text(
        "import sys; print('hermes_sidecar.boot' in sys.modules)"
    )
    assert box.hermes("--run-module", "probe").stdout == "True\n"

    # Off the PATH too, only the selected generation counts.
    said = box.sidecar("setup", env={"PATH": "/usr/bin:/bin"}).stdout
    assert [str(python) in said for python in generations] == [False, False, True]
    assert "already in place" in said

    box.sidecar("uninstall")
    box.update(from_hermes=True)
    assert not any(map(installed, [*generations, box.generation()]))
    assert not (box.home / "sidecar/enabled").exists()


@pytest.mark.parametrize(
    "place", [".hermes/hermes-agent/venv", ".local/share/uv/tools/hermes-agent"]
)
def test_an_older_layout_is_built_again(tmp_path, compiled_python, request, place):
    venv = tmp_path / "user" / place
    box = Box(tmp_path / "user", venv / "bin/python")
    request.addfinalizer(box.close)
    box.env["PATH"] = "/usr/bin:/bin"
    copy_hermes(compiled_python, venv)
    box.sidecar("setup")

    shutil.rmtree(venv)
    copy_hermes(compiled_python, venv)

    assert load_plugins(box, env={"HERMES_SIDECAR": "off"}).stderr == ""
    assert installed(box.interpreter) == []
    assert_covered(box)
    assert is_proxied(box)
    box.sidecar("uninstall")
    assert installed(box.interpreter) == []


def test_the_plugin_mends_what_is_missing_or_says_that_it_cannot(own_box):
    box, site = own_box, site_packages(own_box.interpreter)
    spare = box.home / "sidecar/.cache/spare"
    box.setup()

    (site / PTH).unlink()
    shutil.rmtree(spare)
    assert load_plugins(box).stderr == ""
    assert is_proxied(box)

    (site / "hermes_sidecar/plugin/__init__.py").write_text("def (")
    loaded = load_plugins(box)
    assert (loaded.stdout, loaded.stderr) == ("user\n", "")

    shutil.rmtree(site / "hermes_sidecar")
    shutil.rmtree(spare)
    assert "hermes-sidecar setup" in load_plugins(box).stderr


@pytest.mark.parametrize("first", ["", "import hermes_state"])
def test_a_chat_that_loads_plugins_in_the_background_waits_for_the_mend(own_box, first):
    box, site = own_box, site_packages(own_box.interpreter)
    box.setup()
    shutil.rmtree(site / "hermes_sidecar")
    spare = box.home / "sidecar/.cache/spare/hermes-sidecar"
    spare.unlink()
    write_script(spare, f'#!/bin/sh\ntouch mending; sleep 2; exec {shlex.quote(str(BINARY))} "$@"')
    code = f"""
        import os, threading, time
        {first}
        from hermes_cli import plugins
        loading = threading.Thread(target=plugins.discover_plugins)
        loading.start()
        while loading.is_alive() and not os.path.exists("mending"):
            time.sleep(0.01)
        from hermes_state import SessionDB
        db = SessionDB()
        loading.join()
        from hermes_sidecar import shim
        print(shim.why_not_proxied(db._conn))
    """

    assert box.python(code).stdout == "None\n"


def test_a_read_only_environment_gets_the_package_from_the_home(own_box):
    box, site = own_box, site_packages(own_box.interpreter)
    box.setup()
    shutil.rmtree(site / "hermes_sidecar")
    (site / PTH).unlink()
    code = """if True:
        import json, sqlite3, sys
        from hermes_cli import plugins
        plugins.discover_plugins()
        from hermes_sidecar import shim
        connection = sqlite3.connect(sys.argv[1])
        print(json.dumps([shim.__file__, shim.is_proxied(connection)]))
    """
    read_only = 'mount --bind -o ro "$0" "$0" && exec "$@"'

    done = box.run(
        "unshare", "-rm", "sh", "-c", read_only, site, box.interpreter, "-c", code, box.db
    )

    file, proxied = json.loads(done.stdout)
    assert file.startswith(str(box.home)) and proxied and done.stderr == ""


def test_a_home_is_imported_on_a_machine_without_the_sidecar(own_box, python, tmp_path):
    old = Box(tmp_path / "old machine", python)
    old.setup()
    old.python("from hermes_state import SessionDB; SessionDB().create_session('moved', 'cli')")
    old.hermes("backup", "--output", tmp_path / "home.zip")
    old.close()
    box = own_box

    box.hermes("import", "--force", tmp_path / "home.zip")

    assert "hermes-sidecar setup" in load_plugins(box).stderr
    found = box.python("from hermes_state import SessionDB; print(SessionDB().session_count())")
    assert (found.stdout, found.stderr) == ("1\n", "")
    box.setup()
    assert is_proxied(box)
