import pytest
from install.venvs import copy_hermes
from support.box import Box


@pytest.fixture
def own_box(tmp_path, python):
    """A scratch user with a Hermes of their own, which a test may change or break."""
    box = Box(tmp_path / "user", copy_hermes(python, tmp_path / "venv"))
    box.env["PATH"] = "/usr/bin:/bin"
    yield box
    box.close()
