"""Two containers on one home, as in Hermes's compose file: they share nothing else."""

import copy
import subprocess

import pytest
from support.box import Box, wait_until
from support.environments import BINARY
from support.lab import Hermes

# Process 1 notes each signal with which a daemon would be asked to look at its socket.
INIT = """
mount --bind "$1" "$2" && mount -t tmpfs private /srv && trap 'echo >> signalled' URG
echo ready && while read _ || [ $? -gt 128 ]; do :; done
"""


class Container(Box):
    """The box's user, with process ids and a runtime folder of its own, and the home at `place`."""

    def __init__(self, box, place):
        vars(self).update(vars(box))
        self.env = box.env | {"HERMES_HOME": place, "XDG_RUNTIME_DIR": "/srv"}
        command = ["unshare", "-rmpf", "--mount-proc", "--kill-child", "bash", "-c", INIT]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        init = box.spawn(*command, "init", box.home, place, **pipes)
        assert init.stdout.readline(), "this test needs user namespaces (unshare -rm)"
        pids = f"--pid=/proc/{init.pid}/ns/pid_for_children"
        self.enter = ["nsenter", "-t", init.pid, "-U", "-m", pids, "--preserve-credentials"]

    def run(self, *command, **options):
        return super().run(*self.enter, *command, **options)

    def spawn(self, *command, **options):
        return super().spawn(*self.enter, *command, **options)

    def open_hermes(self, lab):
        inside = copy.copy(lab)
        inside.box = self
        return Hermes(inside)


@pytest.fixture
def first(lab):
    """A container whose daemon runs."""
    lab.box.sidecar("stop")
    container = Container(lab.box, "/media")
    container.spawn(BINARY, "serve", stderr=subprocess.DEVNULL)
    wait_until((lab.home / "sidecar/.cache/address").exists, "the daemon listens")
    return container


def test_a_second_container_is_served_by_the_daemon_of_the_first(lab, first):
    second = Container(lab.box, "/media")
    gateway, dashboard = first.open_hermes(lab), second.open_hermes(lab)
    wait_until(lambda: dashboard.append() or dashboard.is_proxied(), "it reaches the daemon")
    gateway.append()
    status = second.status()
    assert status["running"] and status["pid"] is None and status["clients"] >= 2
    assert "running, in another container" in second.sidecar("status").stdout

    # Each container has a /srv of its own.
    count = "sqlite3.connect(arg).execute('SELECT count(*) FROM messages').fetchone()[0]"
    dashboard.run("db._conn.backup(sqlite3.connect('/srv/copy.db'))")
    dashboard.run("sqlite3.connect(db.db_path).execute(\"VACUUM INTO '/srv/into.db'\")")
    for name in ("/srv/copy.db", "/srv/into.db"):
        assert dashboard.value(count, name) == len(lab.acknowledged)
        assert first.run("test", "-e", name, check=False).returncode

    # The next daemon starts in the second container, and the first follows it there.
    assert "in another container" in second.sidecar("stop").stdout
    dashboard.append()
    gateway.append()
    assert gateway.is_proxied() and second.status()["pid"] and not first.status()["pid"]
    assert not lab.errors
    for hermes in (gateway, dashboard):
        hermes.close()
    second.sidecar("stop")
    lab.assert_whole()


def test_a_daemon_out_of_reach_is_neither_waited_for_nor_signalled(lab, first):
    # The daemon's process id is 1 in the home's lock file, as when it is its container's command.
    lock = lab.home / "sidecar/.cache/lock"
    with lock.open("r+") as file:
        file.write(f"{1:<10}")
    second = Container(lab.box, "/mnt")
    dashboard = second.open_hermes(lab)
    dashboard.append(2)
    assert not dashboard.is_proxied() and not lab.errors
    # A client that waits for a daemon ends with "does not answer" instead.
    refused = second.sidecar("checkpoint", check=False)
    assert refused.returncode == 1 and "runs in another container" in refused.stderr
    status = second.status()
    assert status["running"] and status["pid"] is None
    doctor = second.sidecar("doctor", check=False).stdout
    assert "in the container that has the daemon" in doctor and "kill" not in doctor
    assert not (lab.box.work / "signalled").exists()

    notice = "a process in another container opens state.db itself"
    assert any(notice in warning for warning in first.status()["warnings"])
    dashboard.close()
    assert not any(notice in warning for warning in first.status()["warnings"])
    first.sidecar("stop")
    lab.assert_whole()
