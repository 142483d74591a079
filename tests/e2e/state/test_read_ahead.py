"""Lookups that travel with a BEGIN save round trips, and give what they would have given later."""

from textwrap import dedent

START = """
import os, sqlite3, time
from hermes_sidecar.shim import read_ahead

# A busy machine must not decide what is guessed.
read_ahead._QUICK_SECONDS = read_ahead._FRESH_SECONDS = 60
one, other = (sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db", isolation_level=None)
              for _ in range(2))
one.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (k, v); INSERT INTO t VALUES ('a', 1)")

def value(key="a"):
    return one.execute("SELECT v FROM t WHERE k = ?", [key]).fetchall()

def in_a_transaction(work):
    assert one.execute("BEGIN IMMEDIATE").fetchall() == []
    try:
        return work()
    finally:
        one.commit()

def trips(work):
    before = one._channel.link.number
    work()
    return one._channel.link.number - before

assert [in_a_transaction(lambda: trips(value)) for _ in range(2)] == [1, 0]
"""


def check(box, code):
    box.python(START + dedent(code))


def test_a_result_is_never_older_than_its_statement(box):
    check(
        box,
        """
        other.execute("UPDATE t SET v = 2")
        assert in_a_transaction(value) == [(2,)]
        assert in_a_transaction(lambda: one.execute("UPDATE t SET v = 3") and value()) == [(3,)]
        in_a_transaction(lambda: None)
        other.execute("UPDATE t SET v = 4")
        assert value() == [(4,)]
        read_ahead._FRESH_SECONDS = 0
        assert in_a_transaction(lambda: trips(value)) == 1
        """,
    )


def test_a_guess_that_is_long_or_fails_is_left_to_its_statement(box):
    check(
        box,
        """
        other.execute("UPDATE t SET v = zeroblob(100000)")
        assert in_a_transaction(value) == [(bytes(100000),)]
        other.execute("DROP TABLE t")
        in_a_transaction(lambda: one.execute("CREATE TABLE u (x)"))
        try:
            in_a_transaction(value)
        except sqlite3.OperationalError as error:
            assert str(error) == "no such table: t"
        else:
            raise AssertionError("it read a table that is gone")
        """,
    )


def test_a_lookup_that_stops_coming_is_no_longer_guessed(box):
    check(
        box,
        """
        for _ in range(4):
            in_a_transaction(lambda: None)
        assert in_a_transaction(lambda: trips(value)) == 1
        """,
    )
