import pytest
from support.lab import Lab
from support.processes import Pauses


@pytest.fixture
def lab(box):
    """A home with the sidecar on and the sessions `s` and `bulk`, which nobody has open."""
    box.env["HERMES_SIDECAR_LOG"] = "debug"
    box.sidecar("stop")
    lab = Lab(box)
    lab.seed(3)
    return lab


@pytest.fixture
def pauses(lab):
    return Pauses(lab.box)
