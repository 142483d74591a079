import os
import shutil
import warnings
from contextlib import closing

import pytest
from support.box import Box
from support.environments import BINARY, hermes_python
from support.network import go_offline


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
    return box.home


@pytest.fixture
def box(bare_box, set_up_home):
    """A scratch user with the sidecar set up."""

    def copy(source, target):
        return (os.link if source.endswith(BINARY.name) else shutil.copy2)(source, target)

    shutil.copytree(set_up_home, bare_box.home, copy_function=copy, dirs_exist_ok=True)
    return bare_box
