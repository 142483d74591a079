import pytest
from support.lab import Lab
from support.scenarios import SCENARIOS, play

# Writing over the file in the instant that Hermes writes to it is a stated limit.
HOLDING = [name for name in SCENARIOS if name != "live_overwrite"]


@pytest.mark.parametrize("name", HOLDING)
def test_scenario_holds(box, name):
    figures = play(name, Lab(box))
    assert figures["holds"], figures
    assert not figures["errors"] or name == "suspended_writer", figures


@pytest.mark.parametrize("name", ["lock_cancel", "stray_write"])
def test_scenario_does_harm_stock_hermes(bare_box, name):
    assert not play(name, Lab(bare_box))["holds"]
