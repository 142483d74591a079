"""A damaged state.db is rebuilt with nothing lost, or else left alone and reported."""

import json
import os
import random
import signal
import sqlite3
from contextlib import closing

import pytest
from support import damage
from support.box import wait_until
from support.environments import at_least
from support.lab import Hermes
from support.processes import wait_for_exit

BLOT = b"\xff" * 4096
LAST_LEAF = "SELECT max(pageno) FROM dbstat WHERE name = 'messages' AND pagetype = 'leaf'"
STOCK = {"HERMES_SIDECAR": "off"}


def kept(lab):
    return list(lab.home.glob("sidecar/backups/*-damaged.db"))


def warnings(lab):
    return " ".join(lab.box.status()["warnings"])


def blot(lab, table):
    """Overwrite the root page of a table, while nobody has the file open."""
    with closing(sqlite3.connect(lab.db)) as conn:
        sql = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        (page,) = conn.execute(sql, [table]).fetchone()
    with open(lab.db, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(BLOT)


def test_each_fault_under_writers_loses_nothing(lab):
    writers = [Hermes(lab), Hermes(lab)]
    for seed in range(len(damage.FAULTS)):
        figures = damage.trial(lab, writers, seed)
        fault, _ = figures.pop("fault"), figures.pop("found_late")
        assert not any(figures.values()), (fault, figures, lab.errors[:1], lab.box.log())
    assert kept(lab) and "was healed" in warnings(lab)


def test_a_wal_that_is_cut_soon_after_another_programs_write_loses_nothing(lab):
    hermes = Hermes(lab)
    lab.box.sidecar("history", "--wait")
    hermes.append()
    lab.box.stored("INSERT INTO state_meta VALUES ('outside', '')")
    lab.box.sidecar("history", "--wait")
    hermes.append(20)
    os.truncate(lab.wal, 20_000)
    hermes.append(5)
    lab.box.sidecar("history", "--wait", check=False)
    lab.assert_whole()
    assert not lab.errors and lab.box.stored("SELECT 1 FROM state_meta WHERE key = 'outside'")


def delete_during_a_commit(lab, pauses, writer, suffixes):
    """The daemon notices the deletion when the commit can no longer be called off."""
    other = Hermes(lab, connect=False)
    lab.box.sidecar("history", "--wait")
    pauses.arm("commit-decided")
    writer.start_append()
    pauses.reached("commit-decided")
    for suffix in suffixes:
        lab.db.with_name(f"state.db{suffix}").unlink()
    other.send("db = SessionDB()")
    wait_until(lambda: "replaced or removed" in lab.box.log(), "the daemon has noticed")
    pauses.release("commit-decided")
    writer.finish_append()
    other.reply()
    assert "was healed" in lab.box.log()
    writer.append()
    assert not writer.error
    lab.box.sidecar("history", "--wait")
    assert "compared" not in lab.box.log().partition("was healed")[2], "a gap was suspected"
    lab.assert_whole()


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal", "-shm"]], ids=["alone", "with its WAL"])
@pytest.mark.parametrize("earlier_commits", [0, 1])
def test_a_file_that_is_deleted_during_a_commit_is_healed(lab, pauses, earlier_commits, suffixes):
    writer = Hermes(lab)
    writer.append(earlier_commits)
    delete_during_a_commit(lab, pauses, writer, suffixes)


@pytest.mark.skipif(not at_least(22), reason="Hermes has no setting for the journal mode")
def test_a_file_without_a_wal_is_healed_and_does_not_get_one(lab, pauses):
    with closing(sqlite3.connect(lab.db)) as conn:
        conn.execute("PRAGMA journal_mode = DELETE")
    lab.box.write_offline_config("http://127.0.0.1:9/v1", {"database": {"journal_mode": "delete"}})
    writer = Hermes(lab)
    writer.append()
    delete_during_a_commit(lab, pauses, writer, [""])
    assert writer.value("db._conn.execute('PRAGMA journal_mode').fetchone()[0]") == "delete"


def test_a_restore_over_a_damaged_file_without_a_wal_does_not_give_it_one(lab):
    with closing(sqlite3.connect(lab.db)) as conn:
        conn.execute("PRAGMA journal_mode = DELETE")
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("stop")
    (lab.home / "sidecar/config.toml").write_text("[history]\nheal = false\n")
    inode = lab.db.stat().st_ino
    os.truncate(lab.db, 4096)
    lab.box.sidecar("restore", "--yes")
    assert lab.db.stat().st_ino != inode
    with closing(sqlite3.connect(lab.db)) as conn:
        assert conn.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    lab.assert_whole()


def test_the_wal_of_a_file_that_stays_damaged_outlives_its_last_client(lab):
    (lab.home / "sidecar/config.toml").write_text("[history]\nheal = false\n")
    lab.box.sidecar("stop")
    writer = Hermes(lab)
    lab.box.sidecar("history", "--wait")
    writer.append()
    os.truncate(lab.db, 0)
    writer.kill()
    wait_until(lambda: "not healed" in lab.box.log(), "the daemon has looked")
    lab.box.sidecar("stop")
    assert lab.acknowledged[-1].encode() in lab.wal.read_bytes()


def test_damage_at_rest_is_healed_when_hermes_meets_it(lab):
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("stop")
    blot(lab, "messages")
    Hermes(lab).append(2)
    (file,) = kept(lab)
    assert not lab.errors and BLOT in file.read_bytes()
    assert str(file) in warnings(lab) and str(file) in lab.box.log()
    report = json.loads(lab.box.sidecar("doctor", "--json", check=False).stdout)
    levels = {each["check"]: each["level"] for each in report["homes"][0]["findings"]}
    assert (levels["integrity"], levels["history"], levels["healing"]) == ("ok", "ok", "note")
    lab.assert_whole()


@pytest.mark.parametrize("is_open", [True, False])
def test_text_that_was_zeroed_is_healed_although_every_check_passes(lab, is_open):
    hermes, thought = Hermes(lab), "thought " * 300
    lab.box.sidecar("history", "--wait")
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning=arg)", thought)
    lab.box.sidecar("checkpoint" if is_open else "stop")
    with open(lab.db, "r+b") as file:
        file.seek(file.read().index(b"thought " * 100))
        file.write(bytes(512))
    assert hermes.value("db.message_count()") == 4
    wait_until(lambda: "was healed" in warnings(lab), "it is healed")
    assert lab.box.stored("SELECT reasoning FROM messages WHERE content = 'x'") == [thought]


@pytest.mark.parametrize(
    ("heals", "is_open", "patch"),
    [(False, False, bytes(512)), (False, True, bytes(512)), (True, True, b"TH")],
    ids=["zeroed at rest", "zeroed unseen", "changed unseen"],
)
def test_text_that_is_not_healed_is_kept_and_reported(lab, heals, is_open, patch):
    (lab.home / "sidecar/config.toml").write_text(f"[history]\nheal = {json.dumps(heals)}\n")
    hermes, thought = Hermes(lab), "thought " * 300
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning=arg)", thought)
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("checkpoint" if is_open else "stop")
    before = lab.db.stat()
    with open(lab.db, "r+b") as file:
        file.seek(file.read().index(b"thought " * 100))
        file.write(patch)
    if is_open:
        os.utime(lab.db, ns=(before.st_atime_ns, before.st_mtime_ns))
    report = json.loads(lab.box.sidecar("doctor", "--json", check=False).stdout)
    (loss,) = (each for each in report["homes"][0]["findings"] if each["check"] == "loss")
    (way_back,) = lab.home.glob("sidecar/backups/*-before-loss.db")
    assert way_back.name in loss["remedy"] and way_back.name in warnings(lab)
    lab.box.sidecar("restore", way_back.name, "--yes")
    assert lab.box.stored("SELECT reasoning FROM messages WHERE content = 'x'") == [thought]


def test_damage_that_nobody_saw_happen_is_healed_when_it_is_read_or_checked(lab):
    """Its time is put back, as if it had come during a checkpoint."""
    hermes = Hermes(lab)
    hermes.append(60)
    for where, size, find in [
        (0, 4096, lambda: hermes.value("len(db.get_messages('s'))")),
        (3800, 90, lambda: lab.box.sidecar("history", "--wait")),
    ]:
        lab.box.sidecar("history", "--wait")
        lab.box.sidecar("checkpoint")
        before, count = lab.db.stat(), len(kept(lab))
        (page,) = lab.box.stored(LAST_LEAF)
        with open(lab.db, "r+b") as file:
            file.seek((page - 1) * 4096 + where)
            file.write(bytes(size))
        os.utime(lab.db, ns=(before.st_atime_ns, before.st_mtime_ns))
        hermes.run("db.close(); db = SessionDB()")
        find()
        assert len(kept(lab)) == count + 1
    lab.assert_whole()


@pytest.mark.parametrize("table", ["messages_fts_data", "messages_fts_trigram_idx"])
def test_a_damaged_search_index_is_rebuilt_even_without_a_history(lab, table):
    (lab.home / "sidecar/config.toml").write_text("[history]\nenabled = false\n")
    lab.box.sidecar("stop")
    blot(lab, table)
    hermes = Hermes(lab)
    hermes.append(2)
    assert not lab.errors and "rebuilt its search indexes" in warnings(lab)
    assert [hermes.value("len(db.search_messages(arg))", tag) for tag in lab.acknowledged] == [
        1
    ] * 5
    lab.assert_whole()


def test_a_damaged_search_index_does_not_undo_a_stock_hermess_change(lab):
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("stop")
    lab.box.stored("UPDATE sessions SET title = 'by stock' WHERE id = 's'")
    blot(lab, "messages_fts_data")
    write = """
        import sqlite3, sys
        with sqlite3.connect(sys.argv[1]) as conn:
            conn.execute("INSERT INTO messages (session_id, role, timestamp) VALUES ('s', '', 0)")
    """
    lab.box.python(write, lab.db)
    assert "was healed" in warnings(lab)
    assert lab.box.stored("SELECT title FROM sessions WHERE id = 's'") == ["by stock"]


@pytest.mark.parametrize(
    "why", ["healing is turned off", "messages that the history lacks", "has it open"]
)
def test_it_is_left_alone_and_reported_if_healing_could_do_harm(lab, why):
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("stop")
    if "turned off" in why:
        (lab.home / "sidecar/config.toml").write_text("[history]\nheal = false\n")
    if "lacks" in why:
        stock = Hermes(lab, env=STOCK)
        stock.append()
        stock.close()
    blot(lab, "messages" if "lacks" in why else "sessions")
    inode = lab.db.stat().st_ino
    with open(lab.db if "open" in why else "/dev/null"):
        Hermes(lab).append()
    assert lab.errors and not kept(lab) and lab.db.stat().st_ino == inode
    assert BLOT in lab.db.read_bytes() and "may be damaged" in warnings(lab)
    assert "turned off" in why or why in warnings(lab)


@pytest.mark.parametrize("fault", [damage.truncate, damage.delete])
def test_a_write_past_the_daemon_is_never_healed_away(lab, fault):
    hermes = Hermes(lab)
    lab.box.sidecar("history", "--wait")
    hermes.append()
    os.kill(pid := lab.box.status()["pid"], signal.SIGSTOP)
    lab.box.stored("INSERT INTO state_meta VALUES ('outside', 'kept')")
    fault(lab.db, random.Random(1))
    os.kill(pid, signal.SIGCONT)
    hermes.append()
    if hermes.error:
        assert not kept(lab) and "not seen by the daemon" in warnings(lab)
    else:
        assert lab.box.stored("SELECT value FROM state_meta WHERE key = 'outside'") == ["kept"]


@pytest.mark.parametrize("table", ["compression_locks", "sqlite_master"])
def test_a_stock_hermess_messages_are_never_healed_away(lab, table):
    """With the first, a later message is logged. With the second, no table can be found."""
    lab.box.sidecar("history", "--wait")
    lab.box.sidecar("stop")
    stock = Hermes(lab, env=STOCK)
    stock.append(2)
    stock.close()
    if table == "sqlite_master":
        lab.db.write_bytes(lab.db.read_bytes()[:100] + BLOT[100:] + lab.db.read_bytes()[4096:])
    else:
        blot(lab, table)
    write = f"""
        import contextlib, sqlite3, sys
        conn = sqlite3.connect(sys.argv[1], isolation_level=None)
        with contextlib.suppress(sqlite3.DatabaseError):
            conn.execute("INSERT INTO messages (session_id, role, timestamp) VALUES ('s', '', 0)")
            conn.execute("SELECT * FROM {table}").fetchall()
    """
    lab.box.python(write, lab.db)
    if table == "sqlite_master":
        assert not kept(lab) and "messages that the history lacks" in warnings(lab)
    else:
        assert kept(lab) and len(lab.box.stored("SELECT id FROM messages")) == 6


def test_a_wal_that_is_lost_while_no_daemon_runs_is_reported(lab, pauses):
    hermes = Hermes(lab)
    lab.box.sidecar("history", "--wait")
    pauses.arm("checkpoint-background")
    hermes.append()
    pid = pauses.reached("checkpoint-background")
    os.kill(pid, signal.SIGKILL)
    wait_for_exit(pid)
    os.truncate(lab.wal, 0)
    hermes.run("db.append_message('bulk', 'user', 'takes the lost id')")
    lab.box.sidecar("history", "--wait")
    (way_back,) = lab.home.glob("sidecar/backups/*-before-loss.db")
    assert f"restore {way_back.name}" in warnings(lab)
    lab.box.sidecar("restore", way_back.name, "--yes")
    lab.assert_whole()
