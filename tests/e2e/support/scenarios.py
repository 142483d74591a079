"""Faults that real Hermes processes are put through, with or without the sidecar."""

import os
import select
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .lab import APPEND_UNTIL, Figures, Hermes, Lab

WAL_LIMIT_MB = 64


def control(lab: Lab) -> Figures:
    """No fault: two writers, one of them killed at the end."""
    lab.seed()
    gateway, cron = Hermes(lab), Hermes(lab)
    gateway.append(20)
    cron.append(20)
    gateway.kill()
    cron.close()
    return {"holds": not lab.errors}


def lock_cancel(lab: Lab) -> Figures:
    """Hermes reads its own database as plain files, which drops its POSIX locks."""
    lab.seed()
    gateway = Hermes(lab)
    gateway.append(10)
    for name in ("state.db", "state.db-shm", "state.db-wal"):
        gateway.run("with open(arg, 'rb') as f: f.read(100)", str(lab.home / name))
    Hermes(lab).close()
    gateway.append(30)
    cron = Hermes(lab)
    for _ in range(60):
        cron.append()
        gateway.append()
    cron.close()
    gateway.close()
    return {"holds": not lab.errors}


def stray_write(lab: Lab) -> Figures:
    """Other code writes a TLS record to a descriptor number that has been reused."""
    lab.seed(40)
    gateway = Hermes(lab, connect=False)
    gateway.run("fd = os.open(os.devnull, os.O_WRONLY); os.close(fd); db = SessionDB()")
    gateway.run("os.write(fd, bytes([23, 3, 3, 0, 19]) + bytes(19))")
    gateway.kill()
    return {}


def restore(
    lab: Lab,
    put_back: Callable[[Path, Path], object],
    live: bool,
    leave: Callable[[Hermes], None] = Hermes.close,
) -> Figures:
    """Only messages from before the backup or after the restore count."""
    lab.seed(40)
    backup = Path(shutil.copy(lab.db, lab.home / "saved"))
    gateway = Hermes(lab)
    gateway.append(120)
    del lab.acknowledged[40:]
    if not live:
        leave(gateway)
    put_back(backup, lab.db)
    if not live:
        gateway = Hermes(lab)
    gateway.append(60)
    gateway.close()
    return {"holds": live or not lab.errors}


def idle_rename(lab: Lab) -> Figures:
    """A snapshot is moved into place after Hermes has exited."""
    return restore(lab, os.replace, live=False)


def idle_overwrite(lab: Lab) -> Figures:
    """A backup is copied over the file after Hermes has exited, as `hermes import` does."""
    return restore(lab, shutil.copy, live=False)


def killed_overwrite(lab: Lab) -> Figures:
    """The same, a second after Hermes was killed: no stale WAL may be left."""

    def leave(gateway: Hermes) -> None:
        gateway.kill()
        time.sleep(1)

    return restore(lab, shutil.copy, live=False, leave=leave)


def stopped_overwrite(lab: Lab) -> Figures:
    """The same, after the daemon was stopped with a client attached."""

    def leave(gateway: Hermes) -> None:
        lab.box.sidecar("stop")
        gateway.kill()

    return restore(lab, shutil.copy, live=False, leave=leave)


def live_rename(lab: Lab) -> Figures:
    """A snapshot is moved into place under a running Hermes."""
    return restore(lab, os.replace, live=True)


def live_overwrite(lab: Lab) -> Figures:
    """A backup is copied over the file under a running Hermes."""
    return restore(lab, shutil.copy, live=True)


def quiet_overwrite(lab: Lab) -> Figures:
    """The same, while the running Hermes has not written for two seconds."""

    def later(backup: Path, database: Path) -> None:
        visitor = Hermes(lab)
        time.sleep(1)
        visitor.close()
        time.sleep(2)
        shutil.copy(backup, database)

    return restore(lab, later, live=True)


def suspended_writer(lab: Lab) -> Figures:
    """Ctrl-Z inside a transaction: others go on, and it commits whole or not at all."""
    lab.seed()
    gateway, victim = Hermes(lab), Hermes(lab)
    insert = "conn.execute('INSERT INTO state_meta VALUES (?, 1)', [arg])"
    victim.run("conn = sqlite3.connect(arg, isolation_level=None)", str(lab.db))
    victim.run("conn.execute('BEGIN IMMEDIATE');" + insert, "first")
    victim.process.send_signal(signal.SIGSTOP)
    gateway.append()
    written = not gateway.error
    victim.process.send_signal(signal.SIGCONT)
    victim.run(insert, "second")
    victim.run("conn.commit()")
    victim.kill()
    halves = gateway.run("out = [db.get_meta(k) is not None for k in ('first', 'second')]")
    gateway.close()
    return {"holds": written and halves[0] == halves[1], "written": written, "halves": halves}


def pinned_reader(lab: Lab) -> Figures:
    """A process stops in the middle of a result; the WAL must stay bounded."""
    lab.seed(200)
    gateway, reader = Hermes(lab), Hermes(lab)
    reader.run("rows = sqlite3.connect(arg).execute('SELECT * FROM messages')", str(lab.db))
    reader.run("rows.fetchone()")
    gateway.append(1500)
    wal_mb = lab.wal_mb()
    rest = reader.run("out = len(rows.fetchall())")
    reader.kill()
    gateway.close()
    return {"holds": wal_mb <= WAL_LIMIT_MB and rest == 199 and not lab.errors, "wal_mb": wal_mb}


def vacuum(lab: Lab) -> Figures:
    """One process vacuums while another writes; no write fails and the WAL shrinks after."""
    lab.seed(ballast_mb=200 * lab.scale)
    admin, gateway = Hermes(lab), Hermes(lab)
    admin.send("db.vacuum()")
    while not select.select([admin.process.stdout], [], [], 0.05)[0]:
        gateway.append()
    admin.reply()
    time.sleep(2)
    wal_mb = lab.wal_mb()
    admin.close()
    gateway.close()
    return {"holds": wal_mb <= WAL_LIMIT_MB and not lab.errors, "wal_mb": wal_mb}


def storm(lab: Lab, number: signal.Signals) -> int:
    """Signal the daemon at random instants under three writers; return the signals sent."""
    lab.seed()
    writers, stop, sent = [Hermes(lab) for _ in range(3)], lab.home / "stop", 0
    for writer in writers:
        writer.send(APPEND_UNTIL, str(stop))
    deadline = time.monotonic() + 120 * lab.scale
    while sent < 30 * lab.scale and time.monotonic() < deadline:
        time.sleep(lab.rng.uniform(0.05, 0.4))
        if pid := lab.box.status()["pid"]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
                sent += 1
    stop.touch()
    for writer in writers:
        tags, errors = writer.reply()
        lab.acknowledged += tags
        lab.errors += errors
        writer.close()
    return sent


def sigterm_storm(lab: Lab) -> Figures:
    """SIGTERM the daemon again and again; Hermes never notices."""
    sent = storm(lab, signal.SIGTERM)
    return {"holds": sent == 30 * lab.scale and not lab.errors, "signals": sent}


def sigkill_storm(lab: Lab) -> Figures:
    """SIGKILL the daemon again and again; a commit in flight is settled, so no error shows."""
    sent = storm(lab, signal.SIGKILL)
    return {"holds": sent == 30 * lab.scale and not lab.errors, "signals": sent}


NEED_DAEMON = [stopped_overwrite, sigterm_storm, sigkill_storm]
SCENARIOS: dict[str, Callable[[Lab], Figures]] = {
    scenario.__name__: scenario
    for scenario in [
        control, lock_cancel, stray_write, idle_rename, idle_overwrite, killed_overwrite,
        live_rename, live_overwrite, quiet_overwrite, suspended_writer, pinned_reader,
        vacuum, *NEED_DAEMON,
    ]
}  # fmt: skip


def play(name: str, lab: Lab) -> Figures:
    """Run a scenario, and count the acknowledged messages that were lost or doubled."""
    own = SCENARIOS[name](lab)
    figures = lab.verdict() | own
    safe = figures["intact"] and not figures["lost"] and not figures["duplicated"]
    return figures | {"holds": bool(own.get("holds", True) and safe and figures["acknowledged"])}
