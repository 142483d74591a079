"""Starting, finding and stopping the daemon, and what it makes of bad input."""

import json
import os
import signal
import socket
import sqlite3
import stat
import struct
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.box import Box, wait_until
from support.environments import BINARY
from support.lab import Hermes, Lab
from support.processes import holders, is_alive, wait_for_exit

CONNECT = """
import sqlite3, sys
from hermes_sidecar.shim import is_proxied
print(flush=True); input()
conn = sqlite3.connect(sys.argv[1])
print(is_proxied(conn) and conn._channel.link.pid, flush=True); input()
"""


def cache(box, name):
    return box.home / "sidecar/.cache" / name


def frame(kind, body, length=None):
    return struct.pack("<2sBxII", b"HS", kind, 1, len(body) if length is None else length) + body


def frames_in(data):
    """Follows the lengths, since a body has random names that may look like a header."""
    count = 0
    while data:
        magic, length = struct.unpack_from("<2s6xI", data)
        assert magic == b"HS"
        count, data = count + 1, data[12 + length :]
    return count


def hello(box, **fields):
    home = box.home.stat()
    return frame(
        1, json.dumps({"protocol": 2, "home": [home.st_dev, home.st_ino]} | fields).encode()
    )


SQL = {"access": "read_write", "timeout_ms": 0, "settings": [], "nul_ends_trigrams": False}


def send(box, data):
    """Send bytes to the box's daemon, and return all that it says until it hangs up."""
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(cache(box, "address").read_bytes())
        client.sendall(data)
        said = b""
        with suppress(ConnectionResetError):
            while more := client.recv(4096):
                said += more
        return said


def test_status_starts_nothing_and_stop_needs_nothing(bare_box):
    status = bare_box.status()
    assert (status["running"], status["pid"], status["clients"]) == (False, None, 0)
    assert status["checkpoints"]["truncate"] == 0 and not any(bare_box.home.iterdir())
    assert "No daemon" in bare_box.sidecar("stop").stdout


def test_twenty_clients_at_once_get_one_daemon(box):
    box.sidecar("stop")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    clients = [box.spawn(box.interpreter, "-c", CONNECT, box.db, **pipes) for _ in range(20)]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        client.stdin.write("\n")
    answers = {client.stdout.readline().strip() for client in clients}
    status = box.status()
    assert answers == {str(status["pid"])} and status["clients"] == 20
    assert "will start another" in box.sidecar("stop").stdout


def test_the_daemon_is_private_and_detached(lab):
    box = lab.box
    box.sidecar("stop")
    leak = "os.set_inheritable(os.open(arg, os.O_RDONLY), True); db = SessionDB()"
    Hermes(lab, connect=False, env={"SECRET_KEY": "hunter2"}).run(leak, str(box.work))
    box.sidecar("lease", "take", "s")
    process = Path("/proc", str(box.status()["pid"]))
    assert os.getsid(int(process.name)) == int(process.name) and os.readlink(process / "cwd") == "/"
    assert b"hunter2" not in (process / "environ").read_bytes()
    assert str(box.work) not in [os.path.realpath(fd) for fd in (process / "fd").iterdir()]
    address = Path(cache(box, "address").read_text())
    for path in [address, address.parent, box.home / "sidecar", *(box.home / "sidecar").rglob("*")]:
        with suppress(FileNotFoundError):
            # The spare copy of the program is a hard link, and has the original's mode.
            is_a_hard_link = path.name in (BINARY.name, "spare-wal", "spare-shm")
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 or is_a_hard_link, path


def test_a_socket_folder_that_others_can_enter_is_not_used(box, tmp_path_factory):
    runtime = tmp_path_factory.mktemp("run")
    (runtime / "hermes-sidecar").mkdir(mode=0o755)
    box.sidecar("stop")
    box.sidecar("lease", "list", env={"XDG_RUNTIME_DIR": str(runtime)})
    assert not cache(box, "address").read_text().startswith(str(runtime))


def test_a_stale_socket_and_lock_are_taken_over(lab):
    lab.box.sidecar("serve", "--ensure")
    pid, old = lab.box.status()["pid"], Path(cache(lab.box, "address").read_text())
    os.kill(pid, signal.SIGKILL)
    wait_for_exit(pid)
    assert old.exists() and lab.box.status()["pid"] is None
    assert Hermes(lab).is_proxied() and not old.exists()


@pytest.mark.parametrize("name", ["é ü/with spaces & 100% 'quotes'", "/".join(["long" * 20] * 4)])
def test_awkward_home_paths(tmp_path, python, name):
    with closing(Box(tmp_path / name, python)) as box:
        box.setup()
        lab = Lab(box)
        lab.seed(2)
        hermes = Hermes(lab)
        assert hermes.value("SessionDB(read_only=True).message_count()") == 2
        assert holders(box.db) == {box.status()["pid"]}


OTHER_DAEMON = """
import fcntl, json, os, socket, struct, sys
cache, protocol = sys.argv[1], int(sys.argv[2])
lock = open(cache + "/lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
print(os.getpid(), file=lock, flush=True)
listener = socket.socket(socket.AF_UNIX)
listener.bind(f"/proc/{os.getpid()}/cwd/other.sock")
listener.listen()
with open(cache + "/address", "w") as address:
    address.write(f"/proc/{os.getpid()}/cwd/other.sock")
print(flush=True)
while True:
    client = listener.accept()[0]
    stop = json.loads(client.recv(9999)[12:]).get("stop")
    refusal = {"kind": "protocol", "message": f"it speaks protocol {protocol}", "code": protocol}
    body = json.dumps({"ok": {"pid": os.getpid()}} if stop else {"error": refusal}).encode()
    client.sendall(struct.pack("<2sBxII", b"HS", 3, 1, len(body)) + body)
    if stop:
        break
"""


@pytest.mark.parametrize("protocol", [1, 3])
def test_an_older_daemon_is_replaced_and_a_newer_one_left_alone(lab, protocol):
    box = lab.box
    box.sidecar("serve", "--ensure")
    assert b"speaks protocol 2, not 9" in send(box, hello(box, protocol=9, sql="anything"))
    box.sidecar("stop")
    other = box.spawn(
        sys.executable, "-c", OTHER_DAEMON, cache(box, ""), protocol, stdout=subprocess.PIPE
    )
    other.stdout.readline()
    hermes = Hermes(lab)
    hermes.append()
    assert hermes.is_proxied() == (protocol == 1) and is_alive(other.pid) == (protocol == 3)
    lab.assert_whole()
    assert not lab.errors


def test_bad_frames_cost_only_their_own_connection(lab):
    box, hermes = lab.box, Hermes(lab)
    pid, sql = box.status()["pid"], hello(box, sql=SQL)
    for data in [
        b"GET / HTTP/1.1\r\n\r\n",
        frame(1, b"{not json"),
        frame(1, b"", length=1 << 20),
        frame(99, b""),
        hello(box) + frame(2, b'{"op": "unheard of"}'),
        sql + frame(5, b"", length=0xFFFFFFFF),
        sql + frame(5, b"(\xff\xff\xff\x7f" * 1000),
    ]:
        assert frames_in(send(box, data)) <= 1
        hermes.append()
    assert (box.status()["pid"], box.status()["clients"]) == (pid, 1) and not lab.errors
    assert "above the limit" in box.log()


def test_a_bad_config_is_named_with_its_line_and_hermes_runs(lab):
    config = lab.home / "sidecar/config.toml"
    config.write_text('# mine\n[checkpoint]\non_close = "FULL"\n')
    done = lab.box.python("from hermes_state import SessionDB; print(SessionDB().message_count())")
    assert done.stdout == "3\n" and f"{config}, line 3: unknown variant `FULL`" in done.stderr
    assert f"{config}, line 3" in lab.box.status()["warnings"][0]


def test_it_exits_when_idle_but_not_under_a_client(lab):
    (lab.home / "sidecar/config.toml").write_text("[daemon]\nidle_exit_seconds = 1\n")
    lab.box.sidecar("stop")
    hermes = Hermes(lab)
    pid = lab.box.status()["pid"]
    hermes.run("time.sleep(2.5)")
    assert is_alive(pid)
    hermes.close()
    wait_until(lambda: not lab.box.status()["running"], "it exits")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_serve_runs_once_and_exits_cleanly(box, number):
    box.sidecar("stop")
    served = box.spawn(BINARY, "serve")
    wait_until(lambda: box.status()["version"], "it serves")
    second = box.sidecar("serve", check=False)
    assert (
        second.returncode == 1
        and f"already runs for {box.home} (pid {served.pid})" in second.stderr
    )
    served.send_signal(number)
    assert served.wait() == 0 and not cache(box, "address").exists()


def test_a_sidecar_db_from_a_newer_release_is_refused_untouched(lab):
    box, path = lab.box, lab.home / "sidecar/sidecar.db"
    box.sidecar("lease", "take", "s")
    box.sidecar("stop")
    with closing(sqlite3.connect(path)) as conn:
        conn.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    refused = box.sidecar("lease", "list", check=False)
    assert refused.returncode == 1 and "format 99, from a newer release" in refused.stderr
    assert Hermes(lab).is_proxied() and "newer release" in box.status()["warnings"][0]
    box.sidecar("stop")
    assert path.read_bytes() == before


def test_sidecar_db_is_closed_when_quiet(box):
    box.sidecar("lease", "take", "s")
    wait_until(lambda: not holders(box.home / "sidecar/sidecar.db"), "it is closed")
