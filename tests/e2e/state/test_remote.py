"""Copies off the machine, with real restic."""

import json
import os
import pty
import shutil
import socket
import subprocess
import termios

import pytest
from support.box import wait_until
from support.environments import BINARY
from support.lab import Hermes
from support.mounts import with_mounts
from support.restic import restic_path

PASSWORD = "pa$$ word"


@pytest.fixture(scope="module")
def programs():
    return restic_path()


def configure(lab, programs, repository):
    variables = f'RESTIC_PASSWORD = "{PASSWORD}"\nPATH = "{programs}"\n'
    settings = f'[backup]\nremote = "{repository}"\n[backup.remote_env]\n{variables}'
    (lab.home / "sidecar/config.toml").write_text(settings)


def remote(box):
    return json.loads(box.sidecar("history", "--json").stdout)["remote"]


def serve(box, programs, protocol, *options):
    """Serve a folder with rclone on loopback, and return the port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    rclone, folder = shutil.which("rclone", path=programs), box.root / "served"
    folder.mkdir()
    box.spawn(rclone, "serve", protocol, "--addr", "{}:{}".format(*address), *options, folder)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    wait_until(listens, "the repository is served")
    return address[1]


def lose_the_home(lab):
    lab.box.sidecar("stop")
    shutil.rmtree(lab.home)


def test_a_home_is_deleted_whole_and_comes_back(lab, programs):
    box = lab.box
    # The daemon outlives temporary folders, such as the one that Hermes gives its tools.
    box.env["TMPDIR"] = str(box.root / "gone")
    repository = f"rest:http://127.0.0.1:{serve(box, programs, 'restic')}/"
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

    env = {"PATH": programs, "RESTIC_REPOSITORY": repository}
    for typed, cause in [("", "needs the repository's password"), ("no\n", "wrong password")]:
        refused = box.sidecar("restore", "--from-remote", env=env, input=typed, check=False)
        assert refused.returncode == 1 and cause in refused.stderr
    done = box.sidecar("restore", "--from-remote", env=env, input=f"{PASSWORD}\r\ny\n")
    assert "after:  2 sessions, 8 messages" in done.stdout
    assert not (lab.home / "sidecar/backups/fetched").exists()
    lab.assert_whole()


def test_a_lock_holds_up_shipping_only_while_its_owner_lives_and_never_a_restore(lab, programs):
    box, repository = lab.box, lab.box.work / "repository"
    configure(lab, programs, repository)
    box.sidecar("history", "--wait")
    # `forget` takes the repository for itself, and then waits to print to a pipe that is full.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    restic = shutil.which("restic", path=programs), "-r", repository
    env = {"RESTIC_PASSWORD": PASSWORD}
    owner = box.spawn(*restic, "forget", "--keep-last", "9", env=env, stdout=writer)
    wait_until(lambda: list(repository.glob("locks/" + "?" * 64)), "the repository is locked")
    hermes = Hermes(lab)
    hermes.append()
    assert "already locked" in box.sidecar("history", "--wait", check=False).stderr
    owner.kill()
    owner.wait()
    os.close(reader)
    os.close(writer)
    (lock,) = repository.glob("locks/*")
    stale = lock.read_bytes()
    box.sidecar("history", "--wait")
    hermes.kill()
    lose_the_home(lab)

    lock.write_bytes(stale)
    (box.work / "password").write_text(PASSWORD)
    script = """mount -o bind,ro repository repository; trap '"$1" stop' EXIT
                export PATH="$2" RESTIC_REPOSITORY=repository RESTIC_PASSWORD_FILE=password
                "$1" restore --from-remote --yes"""
    box.run(*with_mounts(script, BINARY, programs), env={"XDG_RUNTIME_DIR": str(box.work)})
    lab.assert_whole()


def test_sftp_takes_the_agent_of_a_later_login_and_a_typed_password(lab, programs):
    box, folder = lab.box, lab.box.root
    box.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / "key")
    keys = "--authorized-keys", folder / "key.pub", "--key", folder / "key"
    port = serve(box, programs, "sftp", *keys)
    # ssh looks for its settings in the real home, whatever HOME says.
    options = f"-F none -p {port} -o IdentityFile=none -o BatchMode=yes"
    options += " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n')
    (folder / "ssh").chmod(0o700)
    programs, repository = f"{folder}:{programs}", "sftp:127.0.0.1:/repository"
    configure(lab, programs, repository)
    # Not ssh's own "Permission denied": restic may exit before it has passed that on.
    assert (
        "unable to start the sftp session" in box.sidecar("history", "--wait", check=False).stderr
    )

    agent = {"SSH_AUTH_SOCK": str(folder / "agent")}
    box.spawn("ssh-agent", "-Da", folder / "agent", stdout=subprocess.DEVNULL)
    wait_until(
        lambda: not box.run("ssh-add", folder / "key", env=agent, check=False).returncode,
        "the agent has the key",
    )
    box.sidecar("history", env=agent)
    box.sidecar("history", "--wait", env={"SSH_AUTH_SOCK": str(folder / "logged out")})
    lose_the_home(lab)

    keyboard, terminal = pty.openpty()
    env = agent | {"PATH": f"{programs}:{box.env['PATH']}", "RESTIC_REPOSITORY": repository}
    command = "setsid", "--ctty", "--wait", BINARY, "restore", "--from-remote", "--yes"
    restore = box.spawn(*command, env=env, stdin=terminal)
    wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO, "typing is hidden")
    os.write(keyboard, f"{PASSWORD}\n".encode())
    assert restore.wait(120) == 0
    os.close(keyboard)
    os.close(terminal)
    lab.assert_whole()


@pytest.mark.parametrize("lost", ["home", "database"])
def test_a_new_database_that_ships_first_does_not_hide_the_old_one(lab, programs, lost):
    box = lab.box
    configure(lab, programs, "~/repository")
    box.sidecar("history", "--wait")
    if lost == "home":
        lose_the_home(lab)
        box.setup()
        configure(lab, programs, "~/repository")
    else:
        box.sidecar("stop")
        lab.db.unlink()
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
