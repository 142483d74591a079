"""The completion scripts and the example systemd unit."""

import configparser
import shlex

from install.writer import Writer, stored
from support.box import wait_until
from support.environments import BINARY, REPO

COMPLETE = """
source <("$0" completions bash)
eval "$(complete -p hermes-sidecar | sed -E 's/.*-F ([^ ]+).*/completer=\\1/')"
COMP_WORDS=(hermes-sidecar "$@"); COMP_CWORD=$#
$completer hermes-sidecar "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
echo "${COMPREPLY[@]}"
"""


def test_bash_completes_commands_and_flags(bare_box):
    assert bare_box.run("bash", "-c", COMPLETE, BINARY, "unin").stdout == "uninstall\n"
    assert bare_box.run("bash", "-c", COMPLETE, BINARY, "setup", "--py").stdout == "--python\n"


def test_other_shells_get_a_script(bare_box):
    for shell in ("zsh", "fish"):
        assert "uninstall" in bare_box.sidecar("completions", shell).stdout
    assert bare_box.sidecar("completions", "cmd", check=False).returncode == 2


def test_the_units_commands_serve_hermes(box):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(REPO / "packaging/hermes-sidecar.service")
    service = {key: value.replace("%h", str(box.root)) for key, value in unit["Service"].items()}
    assert service["environment"] == f"HERMES_HOME={box.home}"
    (box.root / ".cargo/bin").mkdir(parents=True)
    (box.root / ".cargo/bin/hermes-sidecar").symlink_to(BINARY)
    box.sidecar("lease", "take", "any")
    assert box.status()["running"]

    box.run(*shlex.split(service["execstartpre"]))
    daemon = box.spawn(*shlex.split(service["execstart"]))
    wait_until(lambda: box.status()["pid"] == daemon.pid, "the unit's daemon answers")
    written = Writer(box).finish()
    assert box.status()["writes"]["turns"] >= len(written)

    daemon.terminate()
    assert daemon.wait() == 0
    assert stored(box) == written
