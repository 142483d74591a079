"""`setup` without `--python` finds Hermes, however it was installed."""

import os
import signal
import subprocess

import pytest
from install.venvs import copy_hermes, installed, write_script
from support.box import Box, wait_until
from support.environments import BINARY, REPACKAGED, UV, VERSION, base_python, requirement
from support.network import online
from support.processes import wait_for_exit


@pytest.fixture
def user(tmp_path, python):
    """A user, with a space in the home's path, on whose PATH there is only ~/bin."""
    box = Box(tmp_path / "a user", python)
    box.env["PATH"] = str(box.root / "bin")
    yield box
    box.close()


LAUNCHERS = {
    "installer": '#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{venv}/bin/hermes" "$@"\n',
    "variable": '#!/bin/sh\nPY="$HOME/some env/bin/python"\nexec "$PY" -m hermes_cli.main "$@"\n',
    "activate": "#!/bin/sh\n. ~/'some env'/bin/activate\nhermes \"$@\"\n",
    "pip": "#!/bin/sh\n'''exec' \"{venv}/bin/python\" \"$0\" \"$@\"\n' '''\nimport hermes_cli\n",
    "link": None,
}


@pytest.mark.parametrize("kind", LAUNCHERS)
def test_through_the_hermes_command(user, python, kind):
    venv, command = user.root / "some env", user.root / "bin/hermes"
    found = copy_hermes(python, venv)
    command.parent.mkdir()
    if kind == "link":
        command.symlink_to(venv / "bin/hermes")
    else:
        write_script(command, LAUNCHERS[kind].format(venv=venv))
    write_script(user.root / "first/hermes", "#!/bin/sh\necho a JavaScript engine\n")

    user.sidecar("setup", env={"PATH": f"{user.root}/first:{command.parent}"})

    assert "hermes_sidecar.pth" in installed(found)


@pytest.mark.parametrize(
    "place", [".hermes/hermes-agent/venv", ".local/share/pipx/venvs/hermes-agent"]
)
def test_in_a_usual_place_when_not_on_the_path(user, python, place):
    found = copy_hermes(python, user.root / place)
    user.sidecar("setup")
    assert "hermes_sidecar.pth" in installed(found)


def test_installed_by_uv_tool(user):
    tools = user.root / ".local/share/uv/tools"
    folders = {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(user.root / "not on PATH")}
    wheels_only = ["--no-build"] if VERSION in REPACKAGED else []
    command = [UV, "tool", "install", "--quiet", "--python", base_python(), requirement()]
    with online():
        subprocess.run([*command, *wheels_only], env=os.environ | folders, check=True)

    user.sidecar("setup")

    (python,) = tools.glob("*/bin/python")
    assert "hermes_sidecar.pth" in installed(python)


def test_a_python_that_was_named_once_is_remembered(own_box):
    own_box.sidecar("setup", "--python", own_box.interpreter.parents[1])
    assert str(own_box.interpreter) in own_box.sidecar("setup").stdout


def test_without_hermes_it_says_how_to_get_one_and_changes_nothing(user):
    write_script(user.work / "hermes_cli.py", "raise SystemExit('the current folder was used')")
    (user.root / "bin").mkdir()
    (user.root / "bin/python3").symlink_to(os.path.realpath(base_python()))

    done = user.sidecar("setup", check=False)
    assert done.returncode == 1
    assert "To get Hermes" in done.stderr and "hermes-sidecar demo" in done.stderr

    for wrong, cause in [
        (user.root / "bin/python3", "cannot import Hermes"),
        (user.root / "nowhere", "No such file"),
        ("/bin/echo", "did not answer as Python"),
    ]:
        done = user.sidecar("setup", "--python", wrong, check=False)
        assert done.returncode == 1
        assert cause in done.stderr and "hermes-sidecar demo" in done.stderr
    assert not any(user.home.iterdir())


def test_a_noisy_python_is_quoted_by_its_last_line(user):
    noisy = user.root / "noisy"
    write_script(
        noisy, "#!/bin/sh\nPATH=/usr/bin:/bin\nseq 400000 >&2; echo the cause >&2; exit 1\n"
    )
    assert "the cause" in user.sidecar("setup", "--python", noisy, check=False).stderr


def test_ctrl_c_also_ends_a_python_that_hangs(user):
    hangs, pid = user.root / "hangs", user.work / "pid"
    write_script(hangs, "#!/bin/sh\necho $$ >pid\nexec /bin/sleep 100\n")
    setup = user.spawn(BINARY, "setup", "--python", hangs, process_group=0, preexec_fn=allow_ctrl_c)
    child = int(wait_until(lambda: pid.exists() and pid.read_text(), "it has started"))
    os.killpg(setup.pid, signal.SIGINT)
    wait_for_exit(child)


def allow_ctrl_c():
    """A shell starts background jobs, and so maybe these tests, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
