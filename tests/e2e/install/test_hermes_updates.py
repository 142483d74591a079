"""When part of the sidecar goes missing, Hermes still runs and the plugin says how to mend it."""

import shutil

from install.venvs import copy_hermes, is_proxied, load_plugins, site_packages
from support.box import Box


def test_an_update_removes_the_shim(own_box):
    box = own_box
    box.setup()
    (site_packages(box.interpreter) / "hermes_sidecar.pth").unlink()

    run = box.chat([{"text": "Still here."}])

    assert "Still here." in run.stdout
    assert run.stderr.count("the shim did not start") == 1
    assert "hermes-sidecar setup" in run.stderr
    assert load_plugins(box, env={"HERMES_SIDECAR": "off"}).stderr == ""


def test_an_update_rebuilds_the_environment(own_box, python):
    box, venv = own_box, own_box.interpreter.parents[1]
    box.setup()
    shutil.rmtree(venv)
    copy_hermes(python, venv)

    assert "hermes-sidecar setup" in load_plugins(box).stderr
    assert load_plugins(box, env={"HERMES_SIDECAR": "off"}).stderr == ""

    box.sidecar("setup")
    assert load_plugins(box).stderr == ""
    assert is_proxied(box)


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
