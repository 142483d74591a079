"""Faults of the machine and of other processes: a fitting error, no loss, and recovery."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.box import wait_until
from support.environments import at_least
from support.lab import Hermes, Lab
from support.mounts import SmallDisk
from support.processes import holders, is_alive, suspend, wait_for_exit


@pytest.fixture
def small(tmp_path, python):
    with closing(SmallDisk(tmp_path / "user", python, megabytes=12)) as box:
        box.setup()
        lab = Lab(box)
        lab.seed(3)
        yield lab


def recovers(lab, hermes):
    wait_until(
        lambda: hermes.append() or not hermes.error and hermes.is_proxied(), "service resumes"
    )
    lab.assert_whole()


def test_a_full_disk(small):
    hermes = Hermes(small)
    small.box.fill()
    hermes.append(30)
    assert set(small.errors) == {"OperationalError('database or disk is full')"}
    assert hermes.value("db.message_count()") == len(small.acknowledged)
    os.kill(small.box.status()["pid"], signal.SIGKILL)
    hermes.append(3)
    small.box.empty()
    recovers(small, hermes)


def test_vacuum_and_backup_check_for_space_first(small):
    (small.home / "sidecar/config.toml").write_text("[backup]\nevery_hours = 24\n")
    hermes = Hermes(small)
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * 2**21)")
    small.box.sidecar("checkpoint")
    small.box.fill(leave=1 << 20)
    hermes.run("db.vacuum()")
    assert "database or disk is full: VACUUM needs 2." in hermes.error
    for command in ("vacuum", "backup"):
        refused = small.box.sidecar(command, check=False)
        assert refused.returncode == 1 and " is free" in refused.stderr
    wait_until(
        lambda: "daily backup was skipped" in str(small.box.status()["warnings"]), "it warns"
    )
    assert not list(small.home.glob("sidecar/backups/**/*.db"))
    recovers(small, hermes)


def test_a_read_only_home_fails_as_on_stock(small):
    small.box.sidecar("stop")
    small.box.remount("ro")
    stock, hermes = Hermes(small, env={"HERMES_SIDECAR": "off"}), Hermes(small)
    assert hermes.error == stock.error and "OperationalError" in stock.error
    small.box.remount("rw")
    hermes.run("db = SessionDB()")
    recovers(small, hermes)


def test_a_damaged_state_db_fails_as_on_stock_and_shows_in_status(lab):
    (lab.home / "sidecar/config.toml").write_text("[history]\nenabled = false\n")
    good = lab.db.read_bytes()
    lab.db.write_bytes(good[:100] + b"garbage!" * 20 + good[260:])
    stock, hermes = Hermes(lab, env={"HERMES_SIDECAR": "off"}), Hermes(lab)
    assert hermes.error == stock.error == "DatabaseError('database disk image is malformed')"
    (warning,) = lab.box.status()["warnings"]
    assert "may be damaged" in warning
    lab.db.write_bytes(good)
    hermes.run("db = SessionDB()")
    recovers(lab, hermes)


def test_a_damaged_sidecar_db_is_set_aside(lab):
    box = lab.box
    box.sidecar("stop")
    (lab.home / "sidecar/sidecar.db").write_bytes(b"garbage!" * 999)
    hermes = Hermes(lab)
    assert box.sidecar("lease", "take", "s").stdout.strip() in box.sidecar("lease", "list").stdout
    (aside,) = lab.home.glob("sidecar/sidecar.db.damaged-*")
    assert aside.read_bytes() == b"garbage!" * 999 and aside.name in box.status()["warnings"][0]
    recovers(lab, hermes)


def test_a_deleted_socket_is_made_again(lab):
    first, pid = Hermes(lab), lab.box.status()["pid"]
    Path((lab.home / "sidecar/.cache/address").read_text()).unlink()
    first.append()
    recovers(lab, Hermes(lab))
    assert lab.box.status()["pid"] == pid and not lab.errors


def test_a_deleted_sidecar_folder_turns_the_sidecar_off(lab):
    first, pid = Hermes(lab), lab.box.status()["pid"]
    # The daemon may notice, and remove some of its files first.
    shutil.rmtree(lab.home / "sidecar", ignore_errors=True)
    second = Hermes(lab)
    while is_alive(pid):
        first.append()
        second.append()
        first.run("time.sleep(0.2)")
    first.append()
    assert not (lab.home / "sidecar").exists() and not lab.errors
    lab.box.setup()
    recovers(lab, first)


def test_a_client_killed_in_mid_frame_frees_the_write_lock(lab):
    victim, hermes = Hermes(lab), Hermes(lab)
    victim.run("db._conn.execute('BEGIN IMMEDIATE'); db._conn.execute('DELETE FROM messages')")
    victim.run(
        "db._conn._channel.link._socket.send(b'HS\\5\\0' + bytes([9, 0, 0, 0, 99, 0, 0, 0, 40]))"
    )
    victim.kill()
    recovers(lab, hermes)
    assert not lab.errors and lab.box.status()["writes"]["evicted"] == 0


def test_a_client_stopped_in_mid_result_does_not_pin_the_wal(lab, pauses):
    hermes, reader = Hermes(lab), Hermes(lab)
    pauses.arm("request")
    query = "SELECT zeroblob(4000000) FROM messages"
    reader.send("out = sum(len(row[0]) for row in db._conn.execute(arg))", query)
    pauses.reached("request")
    suspend(reader.process.pid)
    pauses.release("request")
    wait_until(
        lambda: "(deleted)" in subprocess.getoutput(f"ls -l /proc/{lab.box.status()['pid']}/fd"),
        "it spools",
    )
    hermes.append()
    lab.box.sidecar("checkpoint")
    assert lab.wal.stat().st_size == 0
    reader.process.send_signal(signal.SIGCONT)
    assert reader.reply() == 12_000_000


def test_a_stopped_daemon_is_gone_around_and_taken_back(lab):
    hermes, pid = Hermes(lab), lab.box.status()["pid"]
    hermes.run("time.sleep(1)")  # past the checkpoint that follows opening
    suspend(pid)
    try:
        hermes.run("db._conn.execute('UPDATE sessions SET input_tokens = input_tokens + 1')")
        hermes.append(3)
        assert not hermes.is_proxied() and not lab.errors
        assert "does not answer" in lab.box.status()["warnings"][0]
    finally:
        os.kill(pid, signal.SIGCONT)
    recovers(lab, hermes)
    assert hermes.value("db._conn._channel.link.patience") > 1
    # The daemon found the abandoned request when it woke, and must not have run it too.
    assert hermes.value("db.get_session('s')['input_tokens']") == 1


@pytest.mark.parametrize("point", ["commit-before", "commit-after"])
def test_a_daemon_stopped_inside_a_commit_is_ended_before_settling(lab, pauses, point):
    hermes = Hermes(lab)
    pauses.arm(point)
    hermes.start_append()
    pid = pauses.reached(point)
    suspend(pid)
    hermes.finish_append()
    wait_for_exit(pid)
    assert not lab.errors
    recovers(lab, hermes)


def test_a_panic_costs_one_connection_its_transaction(lab, pauses):
    victim, hermes = Hermes(lab), Hermes(lab)
    pid = lab.box.status()["pid"]
    victim.run("db._conn.execute('BEGIN IMMEDIATE'); db._conn.execute('DELETE FROM messages')")
    pauses.arm("request", "panic")
    victim.run("db._conn.execute('SELECT 1')")
    assert victim.error == "OperationalError('database is locked')"
    victim.run("db._conn.rollback()")
    recovers(lab, hermes)
    recovers(lab, victim)
    assert lab.box.status()["pid"] == pid
    assert "a panic at request" in lab.box.log()


def test_running_out_of_descriptors(lab):
    first, pid = Hermes(lab), lab.box.status()["pid"]
    first.append()
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    late = []
    descriptors = Path(f"/proc/{pid}/fd").iterdir()
    spare = max(int(fd.name) for fd in descriptors if fd.resolve() == Path(os.devnull))
    # With the first the daemon refuses a client, and with the second it cannot even accept one.
    for allowed in (40, spare + 1):
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (allowed, limits[1]))
        late.append(Hermes(lab))
        for hermes in (first, late[-1]):
            hermes.append(2)
        assert not lab.errors and first.is_proxied() and not late[-1].is_proxied()
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    for hermes in late:
        # Or it would wait ten times as long as its last try took.
        hermes.run("sys.modules['hermes_sidecar.shim.outages']._outages.clear()")
        recovers(lab, hermes)
    assert holders(lab.db) == {pid}


def test_an_outside_process_that_holds_the_write_lock(lab):
    hermes = Hermes(lab)
    with closing(sqlite3.connect(lab.db, isolation_level=None)) as outside:
        outside.execute("BEGIN IMMEDIATE")
        hermes.run("db._conn.execute('BEGIN IMMEDIATE')")
        assert hermes.error == "OperationalError('database is locked')"
        assert hermes.value("[SessionDB().close(), db.message_count()]") == [None, 3]
        hermes.start_append()
        outside.execute("INSERT INTO state_meta VALUES ('outside', 'kept')")
        outside.execute("COMMIT")
    hermes.finish_append()
    assert not hermes.error and hermes.value("db.get_meta('outside')") == "kept"
    lab.assert_whole()


def test_a_database_moved_aside_keeps_its_last_messages(lab):
    hermes = Hermes(lab)
    hermes.append(5)
    aside = lab.db.rename(lab.home / "old.db")
    hermes.append()
    said = "was replaced underneath" if at_least(20) else "unable to open database file"
    assert said in hermes.error and not lab.db.exists()
    aside.rename(lab.db)
    hermes = Hermes(lab) if at_least(20) else hermes
    recovers(lab, hermes)
