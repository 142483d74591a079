import shutil
from contextlib import closing

import pytest
from support.box import Box
from support.lab import Lab
from support.processes import Pauses


@pytest.fixture(scope="session")
def seeded(tmp_path_factory, python):
    with closing(Box(tmp_path_factory.mktemp("seeded"), python)) as box:
        lab = Lab(box)
        lab.seed(3)
    return lab


@pytest.fixture
def lab(box, seeded):
    """A home with the sidecar on and the sessions `s` and `bulk`, which nobody has open."""
    box.env["HERMES_SIDECAR_LOG"] = "debug"
    lab = Lab(box)
    shutil.copy(seeded.db, lab.db)
    lab.acknowledged += seeded.acknowledged
    lab.rng.setstate(seeded.rng.getstate())
    return lab


@pytest.fixture
def pauses(lab):
    return Pauses(lab.box)
