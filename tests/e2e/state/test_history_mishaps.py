"""Slips of the user, of the clock and of other programs lose nothing."""

import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.clock import Clock
from support.environments import BINARY
from support.lab import Hermes
from support.rows import assert_same, rows

COUNTER = "SELECT seq FROM sqlite_sequence WHERE name = 'messages'"


def catch_up(box):
    box.sidecar("history", "--wait")


def lose_the_database(box):
    box.sidecar("stop")
    for file in box.home.glob("state.db*"):
        file.unlink()


def test_forget_with_a_wrong_id_changes_no_file(lab):
    box = lab.box
    catch_up(box)

    def files():
        paths = [box.db, *box.home.glob("sidecar/backups/**/*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = files()
    for answer in (["--yes"], []):
        done = box.sidecar("forget", "never", *answer, check=False)
        assert done.returncode == 1 and "never" in done.stderr and "Go on?" not in done.stderr
    assert files() == before


@pytest.mark.parametrize("source", ["history", "snapshot"])
def test_ctrl_c_calls_a_restore_off_and_says_so(lab, pauses, source):
    box, hermes = lab.box, Hermes(lab)
    catch_up(box)
    at, snapshot = datetime.now(UTC).isoformat(), box.sidecar("backup").stdout.strip()
    hermes.append(2)
    pauses.arm("restore-copy")
    wanted = ["--at", at] if source == "history" else [snapshot]
    command = box.spawn(BINARY, "restore", *wanted, "--yes", stderr=subprocess.PIPE, text=True)
    pauses.reached("restore-copy")
    command.send_signal(signal.SIGINT)
    said = command.stderr.readline()
    pauses.release("restore-copy")
    said += command.communicate()[1]
    assert command.returncode != 0 and "nothing was changed" in said.lower()
    hermes.append()
    lab.assert_whole()


@pytest.mark.parametrize("has_history", [True, False])
def test_a_clock_that_was_a_month_ahead_costs_no_copy_and_misleads_no_restore(lab, has_history):
    box = lab.box
    if not has_history:
        (lab.home / "sidecar/config.toml").write_text("[history]\nenabled = false\n")
    keep = ("history", "--wait") if has_history else ("backup",)
    clock, hermes, moments = Clock(box), Hermes(lab), []
    for days in (0, 30, 0, 0):
        clock.set(days=days)
        hermes.append()
        box.sidecar(*keep)
        moments.append((clock.now(), rows(box.db)))
    hermes.close()
    lose_the_database(box)
    box.sidecar("restore", "--yes")
    lab.assert_whole()
    for at, then in [moments[0], *moments[2:]] * has_history:
        box.sidecar("restore", "--at", at, "--yes")
        assert_same(rows(box.db), then, at)


def test_after_the_clock_steps_back_a_restore_gives_nothing_later_than_was_asked(lab):
    box, clock = lab.box, Clock(lab.box)
    hermes, moments = Hermes(lab), []
    catch_up(box)
    for minutes in (0, 60, 120, 30, 31, 180):
        clock.set(minutes=minutes)
        hermes.append()
        moments.append((clock.now(), rows(box.db)))
    # A time that the clock passed twice means the first of the two.
    for at, then in [*moments[:3], moments[-1]]:
        box.sidecar("restore", "--at", at, "--yes")
        assert_same(rows(box.db), then, at)


def test_a_stock_hermess_changes_stay_although_they_hold_nuls(lab):
    box = lab.box
    catch_up(box)
    box.sidecar("stop")
    stock = Hermes(lab, env={"HERMES_SIDECAR": "off"})
    stock.value("db.delete_session('bulk')")
    stock.value("db.set_session_title('s', 'Renamed')")
    stock.value("db.update_system_prompt('s', arg)", "Be brief." + "\0" * 8 + "Be kind.")
    stock.close()
    then = rows(box.db)
    catch_up(box)
    assert_same(rows(box.db), then)
    assert box.status()["warnings"] == []
    lose_the_database(box)
    box.sidecar("restore", "--yes")
    assert_same(rows(box.db), then)


def test_another_page_size_is_no_obstacle(lab):
    box, other = lab.box, lab.box.work / "other.db"
    then = rows(box.db)
    with closing(sqlite3.connect(box.db)) as conn:
        conn.execute("PRAGMA page_size = 8192")
        conn.execute("VACUUM INTO ?", [str(other)])
    assert other.read_bytes()[16:18] == (8192).to_bytes(2)
    hermes = Hermes(lab)
    hermes.append()
    catch_up(box)
    at, later = datetime.now(UTC).isoformat(), rows(box.db)
    box.sidecar("restore", other, "--yes")
    assert rows(box.db)["messages"] == then["messages"]
    box.sidecar("restore", "--at", at, "--yes")
    assert_same(rows(box.db), later)
    hermes.append()
    lab.assert_whole()


def test_the_id_of_a_message_that_is_gone_is_not_given_out_again(lab):
    box, hermes = lab.box, Hermes(lab)
    catch_up(box)
    briefly = """BEGIN; INSERT INTO messages (session_id, role, timestamp) VALUES ('bulk', '', 0);
                 DELETE FROM messages WHERE session_id = 'bulk'; COMMIT"""

    def in_one_transaction():
        hermes.value("db._conn.executescript(arg) and None", briefly)

    def by_a_stock_hermes():
        stock = Hermes(lab, env={"HERMES_SIDECAR": "off"})
        stock.value("db.append_message('bulk', 'user', 'x'), db.clear_messages('bulk')")
        stock.close()

    def forgotten():
        hermes.value("db.append_message('bulk', 'user', 'x'), db.delete_session('bulk')")
        box.sidecar("forget", "bulk", "--yes")

    for number, use_an_id in enumerate([in_one_transaction, by_a_stock_hermes, forgotten], 4):
        use_an_id()
        catch_up(box)
        assert box.stored(COUNTER) == [number]
        hermes.close()
        lose_the_database(box)
        box.sidecar("restore", "--yes")
        assert box.stored(COUNTER) == [number], use_an_id.__name__
        hermes = Hermes(lab)
