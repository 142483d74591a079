"""A profile that is made after `setup` is covered, unless the user has said otherwise."""

import pytest
from install.covered import assert_covered
from install.venvs import is_proxied, load_plugins


def make(box, name, config=None):
    """A profile that Hermes did not make, as if it were copied in."""
    profile = box.home / "profiles" / name
    profile.mkdir(parents=True)
    if config:
        (profile / "config.yaml").write_text(config)
    return profile


def inside(profile):
    return {"env": {"HERMES_HOME": str(profile)}}


@pytest.mark.parametrize("how", ["", "--clone", "--clone-all"])
def test_hermes_creates_one(box, how):
    made = box.hermes("profile", "create", "later", "--no-alias", *(how or "--no-skills").split())

    assert "hermes-sidecar:" not in made.stderr
    assert (box.home / "profiles/later/sidecar/enabled").exists()
    assert_covered(box, "later")


def test_one_from_elsewhere_is_covered_by_whatever_uses_it_first(box):
    assert is_proxied(box, make(box, "connects"))

    loaded = load_plugins(box, **inside(make(box, "loads")))
    assert (loaded.stdout, loaded.stderr) == ("user\n", "")


def test_what_the_user_turned_off_or_deleted_stays_so(box):
    config = "plugins:\n  disabled: [hermes-sidecar]\n"
    profile = make(box, "ungated", config)
    assert is_proxied(box, profile)
    assert (profile / "config.yaml").read_text() == config

    remains = make(box, "gone")
    (make(box, ".deleted") / "gone").write_text("deleted\n")
    box.setup()
    assert not is_proxied(box, remains)
    assert {path.name for path in remains.iterdir()} <= {"state.db"}


def test_one_is_left_out_until_it_is_asked_back(box):
    profile = make(box, "plain")
    assert is_proxied(box, profile)

    assert "stopped the daemon" in box.sidecar("uninstall", "--profile", "Plain").stdout

    assert "left out" in box.setup().stdout
    assert is_proxied(box) and not is_proxied(box, profile)
    loaded = load_plugins(box, **inside(profile))
    assert (loaded.stdout, loaded.stderr) == ("", "")

    box.sidecar("setup", "--profile", "plain")
    assert is_proxied(box, profile)


@pytest.mark.parametrize("name", ["nobody", "default", "..", ""])
def test_only_a_profile_can_be_left_out(bare_box, name):
    make(bare_box, "other")
    done = bare_box.sidecar("uninstall", "--profile", name, check=False)
    assert done.returncode == 1 and "no profile named" in done.stderr
    assert not list(bare_box.home.rglob("sidecar"))


def test_none_is_covered_after_uninstall(own_box, tmp_path):
    box = own_box
    box.setup()
    # Another root keeps the package in the environment.
    box.sidecar("setup", "--python", box.interpreter, **inside(tmp_path / "other root"))
    box.sidecar("uninstall")
    profile = make(box, "later")

    assert not is_proxied(box, profile)
    # A process that saw the switch a moment earlier would ask for these.
    box.sidecar("plugin", "adopt", box.interpreter, **inside(profile))
    assert box.sidecar("plugin", "mend", box.interpreter, check=False).returncode == 1
    assert not list(box.home.rglob("*sidecar"))
