"""Work that is kept off the writers' path. How long it takes is for the benchmark to say."""

import pytest
from support.box import wait_until
from support.environments import at_least
from support.lab import Hermes

SEGMENTS = "[db._conn.execute(f'SELECT count(DISTINCT segid) FROM {t}_idx').fetchone()[0] for t in ('messages_fts', 'messages_fts_trigram')]"  # noqa: E501
SEARCH = "[(m['id'], m['snippet']) for m in db.search_messages(arg, limit=999)]"
optimises = pytest.mark.skipif(at_least(20), reason="Hermes no longer optimises by itself")


@optimises
def test_the_thousandth_write_leaves_optimising_to_the_background(lab, pauses):
    hermes = Hermes(lab)
    hermes.append(300)
    found = hermes.value(SEARCH, lab.words[0])
    assert found and min(hermes.value(SEGMENTS)) > 1
    pauses.arm("merge")
    hermes.run("db._write_count = 999; db.set_meta('key', 'value')")
    pauses.reached("merge")
    hermes.run("db._write_count = 999; db.set_meta('key', 'again')")
    assert lab.box.status()["merges_pending"] == 2 and min(hermes.value(SEGMENTS)) > 1
    pauses.release("merge")
    wait_until(lambda: not lab.box.status()["merges_pending"], "merging has ended")
    assert hermes.value(SEGMENTS) == [1, 1] and lab.box.status()["merge_slices"] > 3
    assert hermes.value(SEARCH, lab.words[0]) == found
    lab.assert_whole()


@pytest.mark.skipif(not at_least(20), reason="Hermes does not yet merge in steps")
def test_the_thousandth_write_leaves_merging_to_the_background(lab, pauses):
    hermes = Hermes(lab)
    hermes.append(300)
    found, segments = hermes.value(SEARCH, lab.words[0]), hermes.value(SEGMENTS)
    assert found
    pauses.arm("merge")
    hermes.run("db._write_count = 999; db.set_meta('key', 'value')")
    pauses.reached("merge")
    assert lab.box.status()["merges_pending"] == 2 and hermes.value(SEGMENTS) == segments
    pauses.release("merge")
    wait_until(lambda: not lab.box.status()["merges_pending"], "merging has ended")
    assert sum(hermes.value(SEGMENTS)) < sum(segments)
    assert hermes.value(SEARCH, lab.words[0]) == found
    lab.assert_whole()


@optimises
def test_merging_ends_although_a_chat_goes_on(lab):
    hermes = Hermes(lab)
    hermes.append(200)
    hermes.run("db._try_optimize_fts()")

    def write_and_look():
        hermes.run("db.append_message('bulk', 'user', 'a few words'); time.sleep(0.4)")
        return not lab.box.status()["merges_pending"]

    wait_until(write_and_look, "merging has ended")


def test_an_explicit_optimise_is_done_when_it_returns_and_lets_writers_in(lab, pauses):
    admin, hermes = Hermes(lab), Hermes(lab)
    hermes.append(200)
    pauses.arm("merge")
    admin.send("out = db.optimize_fts()")
    pauses.reached("merge")
    hermes.append()
    pauses.release("merge")
    assert admin.reply() == 2 and admin.value(SEGMENTS) == [1, 1] and not lab.errors


def test_the_wal_stays_small_even_if_maintenance_falls_behind(lab, pauses):
    pauses.arm("checkpoint-background")
    hermes = Hermes(lab)
    hermes.append()
    pauses.reached("checkpoint-background")
    hermes.run("db._CHECKPOINT_EVERY_N_WRITES = 10**6")
    hermes.run("for _ in range(100): db.append_message('bulk', 'user', 'x', reasoning='y' * 2**20)")
    assert 20 < lab.wal_mb() < 64
    pauses.release("checkpoint-background")


def test_a_wal_that_one_transaction_blew_up_is_cut_back(lab):
    hermes = Hermes(lab)
    hermes.run("db.append_message('bulk', 'user', 'x', reasoning='y' * 70 * 2**20)")
    wait_until(lambda: lab.wal_mb() < 64, "the WAL is cut back")
    assert lab.db.stat().st_size > 70 << 20 and not lab.errors


def test_one_message_is_enough_to_change_the_mtime_that_mcp_serve_watches(lab):
    hermes = Hermes(lab)
    lab.box.sidecar("checkpoint")
    before = lab.db.stat().st_mtime_ns
    hermes.append()
    wait_until(lambda: lab.db.stat().st_mtime_ns != before, "state.db has changed")


def test_a_commit_waits_for_its_sync_and_the_next_writer_does_not(lab, pauses):
    """That the sync itself happens is for tests/durability.rs to show."""
    hermes = Hermes(lab)
    hermes.append()
    assert hermes.value("db._conn.execute('PRAGMA synchronous').fetchone()[0]") == 2
    hermes.append()
    other = Hermes(lab)
    pauses.arm("commit-sync")
    hermes.start_append()
    pauses.reached("commit-sync")
    other.append()
    assert not hermes.has_replied()
    pauses.release("commit-sync")
    hermes.finish_append()
    lab.assert_whole()
