import pytest
from install.venvs import copy_hermes
from support.box import Box
from support.environments import once


@pytest.fixture(scope="session")
def compiled_python(python):
    """Hermes's Python after one chat, so that no copy of it has to compile Hermes again."""

    def chat(root):
        Box(root, python).chat([{"text": "Compiled."}])

    once(f"{python.parents[1].name}-first-chat", chat)
    return python


@pytest.fixture
def own_box(tmp_path, compiled_python):
    """A scratch user with a Hermes of their own, which a test may change or break."""
    box = Box(tmp_path / "user", copy_hermes(compiled_python, tmp_path / "venv"))
    box.env["PATH"] = "/usr/bin:/bin"
    yield box
    box.close()
