"""Copies off the machine, with real restic."""

import json
import shutil
import socket
import subprocess

import pytest
from support.box import wait_until
from support.environments import once
from support.lab import Hermes
from support.network import online

PACKAGES = {"restic": "restic=0.18.1", "rclone": "rclone"}
PASSWORD = "pa$$ word"


@pytest.fixture(scope="module")
def programs():
    """A PATH with restic, and with rclone to serve a repository."""

    def install(folder):
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        with online():
            subprocess.run([*create, *PACKAGES.values()], check=True)

    if all(found := [shutil.which(name) for name in PACKAGES]):
        return ":".join(path.rpartition("/")[0] for path in found)
    return str(once("restic", install) / "bin")


def configure(lab, programs, repository):
    variables = f'RESTIC_PASSWORD = "{PASSWORD}"\nPATH = "{programs}"\n'
    settings = f'[backup]\nremote = "{repository}"\n[backup.remote_env]\n{variables}'
    (lab.home / "sidecar/config.toml").write_text(settings)


def remote(box):
    return json.loads(box.sidecar("history", "--json").stdout)["remote"]


def serve(box, programs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    rclone, folder = shutil.which("rclone", path=programs), box.root / "served"
    box.spawn(rclone, "serve", "restic", "--addr", "{}:{}".format(*address), folder)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    wait_until(listens, "the repository is served")
    return "rest:http://{}:{}/".format(*address)


def lose_the_home(lab):
    lab.box.sidecar("stop")
    shutil.rmtree(lab.home)


def restore(box, programs, repository, *options, password=PASSWORD):
    env = {"PATH": programs, "RESTIC_REPOSITORY": repository, "RESTIC_PASSWORD": password}
    return box.sidecar("restore", "--from-remote", "--yes", *options, env=env, check=False)


@pytest.mark.parametrize("is_served", [False, True])
def test_a_home_is_deleted_whole_and_comes_back(lab, programs, is_served):
    box = lab.box
    repository = serve(box, programs) if is_served else str(box.root / "repository")
    configure(lab, programs, repository)
    box.sidecar("stop")
    hermes = Hermes(lab)
    wait_until(lambda: remote(box)["shipped_at"], "the daemon has shipped by itself")
    hermes.append(5)
    assert remote(box)["lag_seconds"] > 0
    box.sidecar("history", "--wait")
    assert remote(box)["lag_seconds"] == 0
    hermes.kill()
    lose_the_home(lab)

    refused = restore(box, programs, repository, password="wrong")
    assert refused.returncode == 1 and "wrong password" in refused.stderr
    done = restore(box, programs, repository)
    assert done.returncode == 0 and "after:  2 sessions, 8 messages" in done.stdout, done.stderr
    assert not (lab.home / "sidecar/backups/fetched").exists()
    lab.assert_whole()


def test_a_new_machine_that_ships_first_does_not_hide_the_old_history(lab, programs):
    box = lab.box
    configure(lab, programs, "~/repository")
    box.sidecar("history", "--wait")
    lose_the_home(lab)
    box.setup()
    configure(lab, programs, "~/repository")
    Hermes(lab).close()
    box.sidecar("history", "--wait")
    assert "lacks most of the history" in box.sidecar("restore", "--from-remote", "--yes").stdout
    lab.assert_whole()


def test_a_remote_that_hangs_delays_no_write_and_no_shutdown(lab, programs):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        configure(lab, programs, "rest:http://{}:{}/".format(*silent.getsockname()))
        lab.box.sidecar("stop")
        hermes = Hermes(lab)
        silent.settimeout(60)
        with silent.accept()[0] as restic:
            hermes.append(20)
            assert not lab.errors and remote(lab.box)["lag_seconds"] > 0
            lab.box.sidecar("stop")
            assert "stopped at the deadline" not in lab.box.log()
            restic.settimeout(60)
            while restic.recv(4096):
                pass


def test_a_failure_shows_with_its_cause(lab, programs):
    (lab.box.root / "broken").mkdir()
    (lab.box.root / "broken/config").write_text("not restic's")
    (lab.box.root / "broken/keys").mkdir()
    for path, repository, cause in [
        ("/nowhere", "/repository", "restic is not installed"),
        (programs, "backups", "must be a full path"),
        (programs, "~/broken", "`restic cat` failed"),
    ]:
        configure(lab, path, repository)
        failed = lab.box.sidecar("history", "--wait", check=False)
        assert failed.returncode == 1 and cause in failed.stderr
        assert cause in str(lab.box.status()["warnings"])
    report = json.loads(lab.box.sidecar("doctor", "--json", check=False).stdout)
    (finding,) = (each for each in report["homes"][0]["findings"] if each["check"] == "remote")
    assert finding["level"] == "problem" and "behind" in finding["message"]
