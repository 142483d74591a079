"""The check that matters most for a Hermes that HERMES_TEST_PYTHON names."""

import pytest
from adapter.witness import assert_a_chat_has_every_feature, prepare
from support.environments import GIVEN


@pytest.mark.skipif(not GIVEN, reason="test_moved.py does the same with the pinned Hermes")
def test_the_hermes_under_test_has_every_feature(box):
    assert_a_chat_has_every_feature(box, prepare(box))
