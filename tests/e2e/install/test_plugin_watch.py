"""The gates stay on when the environment goes, and a chat that lacks them says so."""

import pytest

LOAD = (
    "import hermes_cli.plugins as plugins; plugins.discover_plugins(); plugins.discover_plugins()"
)


@pytest.mark.parametrize(
    ("plugins", "env", "warnings"),
    [
        ({"enabled": []}, {}, 1),
        ({"enabled": []}, {"HERMES_SIDECAR": "off"}, 0),
        ({"enabled": [], "disabled": ["hermes-sidecar"]}, {}, 0),
        ({"enabled": ["hermes-sidecar"]}, {}, 0),
    ],
)
def test_a_plugin_that_dropped_out_of_the_config_is_missed_aloud(box, plugins, env, warnings):
    box.write_offline_config("http://127.0.0.1:9/v1", {"plugins": plugins})
    said = box.python(LOAD, env=env).stderr
    assert said.count("gates, editor and alerts are off") == warnings


def test_a_running_hermes_whose_package_is_gone_is_gated_by_the_spare(box):
    code = """
        from hermes_sidecar import locate
        from hermes_sidecar.plugin.gates import binary
        locate._PACKAGE = "/nonexistent/hermes_sidecar"
        call = {"tool_name": "terminal", "tool_input": {"command": "rm ~/.hermes/state.db"}}
        print(binary.ask("pre_tool_call", call | {"extra": {}})["action"])
    """
    assert box.python(code).stdout == "block\n"


def test_a_project_on_the_python_path_does_not_fail_the_examination(box):
    (box.work / "utils.py").write_text("")
    code = "from hermes_sidecar.hermes import loader; print(loader.load_plugins())"
    assert box.python(code, env={"PYTHONPATH": str(box.work)}).stdout == "None\n"
