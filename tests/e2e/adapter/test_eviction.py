"""The plugin loads even if another thread imports a module at the wrong moment."""

import pytest
from support.environments import at_least

pytestmark = pytest.mark.skipif(not at_least(21), reason="it has no such step")

LOAD = """
    import sys
    from hermes_cli import plugins

    class Intruder(str):
        # Hermes asks this of each name as it goes through the modules.
        def startswith(self, prefix):
            if "hermes_sidecar" in prefix:
                sys.modules.setdefault("imported_meanwhile", sys)
            return False

    sys.modules[Intruder("intruder")] = sys.modules["after_it"] = sys
    plugins.discover_plugins()
    found = {each["name"]: each for each in plugins.get_plugin_manager().list_plugins()}
    print(found["hermes-sidecar"]["error"])
"""


def test_an_import_in_another_thread_does_not_drop_the_plugin(box):
    assert "changed size" in box.python(LOAD, env={"HERMES_SIDECAR": "off"}).stdout
    assert box.python(LOAD).stdout == "None\n"
