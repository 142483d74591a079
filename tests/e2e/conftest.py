import warnings

import pytest
from support.box import Box
from support.environments import hermes_python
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


@pytest.fixture
def box(bare_box):
    """A scratch user with the sidecar set up."""
    bare_box.setup()
    return bare_box
