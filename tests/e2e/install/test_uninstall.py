"""`uninstall` leaves stock Hermes, every message, and other roots working."""

from pathlib import Path

from install.venvs import installed, is_proxied, load_plugins
from install.writer import Writer, stored
from support.lab import Hermes, Lab


def test_stock_hermes_has_every_message_afterwards(own_box):
    box = own_box
    box.setup()
    box.chat([{"text": "The heron left at dawn."}], prompt="Where is the heron?")
    snapshot = box.sidecar("backup").stdout.strip()

    said = box.sidecar("uninstall").stdout

    assert str(box.home / "sidecar/backups") in said
    assert Path(snapshot).is_file()
    assert installed(box.interpreter) == []
    assert not box.status()["running"]
    assert not box.wal.exists()
    assert load_plugins(box).stdout == ""
    exported = box.hermes("sessions", "export", "-").stdout
    assert "Where is the heron?" in exported and "The heron left at dawn." in exported


def test_an_unused_home_is_left_as_it_was_found(own_box):
    box = own_box
    (box.home / "profiles/coder").mkdir(parents=True)
    box.setup()

    box.sidecar("uninstall")

    assert sorted(path.name for path in box.home.rglob("*")) == ["coder", "profiles"]
    assert "not set up" in box.sidecar("uninstall").stdout


def test_the_package_stays_until_the_last_root_leaves(own_box, tmp_path):
    box, other = own_box, {"HERMES_HOME": str(tmp_path / "other root")}
    box.setup()
    box.sidecar("setup", "--python", box.interpreter, env=other)

    assert str(box.home) in box.sidecar("uninstall", env=other).stdout
    assert is_proxied(box)

    box.sidecar("uninstall")
    assert installed(box.interpreter) == []


def test_a_running_hermes_loses_no_write(own_box):
    box = own_box
    box.setup()
    writer = Writer(box)

    box.sidecar("uninstall")

    written = writer.finish()
    assert not box.status()["running"]
    assert stored(box) == written


def test_a_hermes_that_was_idle_meanwhile_writes_on_without_the_package(own_box):
    own_box.setup()
    lab = Lab(own_box)
    lab.seed(1)
    hermes = Hermes(lab)
    hermes.append()
    own_box.sidecar("backup")

    own_box.sidecar("uninstall")

    hermes.append()
    assert not lab.errors
    assert [path.name for path in (own_box.home / "sidecar").iterdir()] == ["backups"]
    lab.assert_whole()
