import os
import shutil
import warnings
from contextlib import closing

import pytest
from support.box import Box
from support.environments import BINARY, hermes_python
from support.network import go_offline

LOAD_PLUGINS = "import hermes_cli.plugins as plugins; plugins.discover_plugins()"


def pytest_collection_modifyitems(items):
    """A long test that starts last would leave the other workers idle."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session", autouse=True)
def offline():
    if not go_offline():
        warnings.warn("cannot make a network namespace, so Hermes has the network", stacklevel=1)


@pytest.fixture(scope="session")
def python():
    """The Python of a real Hermes installation."""
    return hermes_python()


@pytest.fixture
def bare_box(tmp_path, python):
    """A scratch user for whom `setup` has not run, so Hermes is stock."""
    box = Box(tmp_path / "user", python)
    yield box
    box.close()


@pytest.fixture(scope="session")
def set_up_home(tmp_path_factory, python):
    """A home that `setup` has covered. Copying it takes far less time than another `setup`."""
    with closing(Box(tmp_path_factory.mktemp("set-up"), python)) as box:
        box.setup()
    keep_manifests(box.home, Box(tmp_path_factory.mktemp("first-start"), python))
    return box.home


def keep_manifests(home, other):
    """Give the home what a first start of Hermes keeps, which spares every chat half a second."""
    with closing(other):
        (other.home / "sidecar").mkdir()
        (other.home / "sidecar/enabled").touch()
        other.run(other.interpreter, "-c", LOAD_PLUGINS, check=False)
    for kept in other.home.glob("sidecar/.cache/manifests"):
        shutil.copy(kept, home / "sidecar/.cache")


@pytest.fixture
def box(bare_box, set_up_home):
    """A scratch user with the sidecar set up."""

    def copy(source, target):
        return (os.link if source.endswith(BINARY.name) else shutil.copy2)(source, target)

    shutil.copytree(set_up_home, bare_box.home, copy_function=copy, dirs_exist_ok=True)
    return bare_box
