"""Garbage collection waits while Hermes starts, and then catches up."""

import pytest
from support.environments import python_minor

pytestmark = pytest.mark.skipif(python_minor() == "3.11", reason="there it is not put off")

START = """
import gc, os, sys, time, weakref
settings, hidden = (gc.isenabled(), gc.get_threshold()), gc.get_freeze_count()
import hermes_constants

class Cycle:
    def __init__(self):
        self.me = self

def allocate(count):
    return [[] for _ in range(count)]

def is_put_off():
    garbage = weakref.ref(Cycle())
    allocate(30_000)
    return garbage() is not None

assert settings == (gc.isenabled(), gc.get_threshold())
"""
# A busy machine must not decide when the start is over.
PATIENT = "from hermes_sidecar import collector; collector._LONGEST_SECONDS = 600\n"


@pytest.mark.parametrize(
    "ending",
    ["allocate(600_000)", "gc.collect()", "time.monotonic = lambda: 1e18; allocate(30_000)"],
)
def test_it_ends_and_leaves_nothing_behind(box, ending):
    code = f"""
assert is_put_off()
early = weakref.ref(Cycle())
allocate(30_000)
{ending}
assert gc.callbacks == [] and gc.get_freeze_count() <= hidden
assert not is_put_off()
gc.collect()
assert early() is None
"""
    box.python(PATIENT + START + code)


def test_a_file_that_only_garbage_holds_is_closed_at_exit(box):
    code = """
class Writer(Cycle):
    def __del__(self, write=os.write):
        write(1, b"closed")
Writer()
assert is_put_off()
"""
    assert box.python(PATIENT + START + code).stdout == "closed"


def test_a_home_without_the_sidecar_is_left_alone(box):
    (box.home / "sidecar/enabled").unlink()
    box.python(START + "assert not is_put_off()")
