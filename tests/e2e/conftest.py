import pytest
from support.box import Box
from support.environments import hermes_python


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
