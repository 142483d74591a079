import pytest
from support.environments import at_least
from support.lab import Lab
from support.scenarios import SCENARIOS, play


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_holds(box, name):
    figures = play(name, Lab(box))
    assert figures["holds"], figures
    assert not figures["errors"] or name == "suspended_writer", figures


# Newer versions guard their own locks.
@pytest.mark.parametrize("name", ["stray_write", *([] if at_least(20) else ["lock_cancel"])])
def test_scenario_does_harm_stock_hermes(bare_box, name):
    assert not play(name, Lab(bare_box))["holds"]
