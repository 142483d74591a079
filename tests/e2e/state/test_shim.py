"""The proxy as a sqlite3 connection."""

import signal
from pathlib import Path
from textwrap import dedent

from support.box import wait_until
from support.lab import Hermes
from support.processes import holders

PRELUDE = """
import os, sqlite3, sys, threading
from hermes_sidecar.shim import is_proxied
path = os.path.join(os.environ["HERMES_HOME"], "state.db")
conn = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
conn.executescript("PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS t (x)")
assert is_proxied(conn)
def raises(kind, text, action):
    try:
        action()
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError("no error")
"""
ENDLESS = "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"


def run(box, code, *args):
    return box.python(PRELUDE + dedent(code), *args)


def test_random_statements_match_stock(box):
    script = Path(__file__).with_name("differential.py")
    done = box.run(box.interpreter, script, box.work / "stock.db", box.db, 0, 40)
    steps, errors = map(int, done.stdout.split())
    assert steps == 6000 and 500 < errors < 4000


def test_programs_that_never_connect_load_no_shim(box):
    code = "import sys; print(sorted(m for m in sys.modules if 'sqlite' in m or 'sidecar' in m))"
    loaded = [f"hermes_sidecar{end}" for end in ("", ".boot", ".hermes", ".hermes.tree", ".switch")]
    assert box.python(code).stdout == f"{loaded}\n"


def test_only_an_enabled_home_is_served(box):
    run(box, """
        import pathlib
        home, here = os.path.dirname(path), os.getcwd()
        assert is_proxied(sqlite3.dbapi2.connect(pathlib.Path(path)))
        assert is_proxied(sqlite3.connect(os.path.relpath(path).encode()))
        for other in ("state.db", home + "/other.db", ":memory:"):
            assert not is_proxied(sqlite3.connect(other))
        reader = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
        assert is_proxied(reader) and isinstance(reader, sqlite3.Connection)
        raises(sqlite3.OperationalError, "readonly", lambda: reader.execute("DELETE FROM t"))
        class SwitchedOffMeanwhile(sqlite3.Connection):
            def __init__(self, *args, **kwargs):
                os.environ["HERMES_SIDECAR"] = "off"
                super().__init__(*args, **kwargs)
        late = sqlite3.connect(path, factory=SwitchedOffMeanwhile)
        assert late.execute("SELECT * FROM t").fetchall() == [] and not is_proxied(late)
        assert not is_proxied(sqlite3.connect(path))
    """)  # fmt: skip


def test_factories_reach_the_proxy_through_super(box):
    run(box, """
        class Counting(sqlite3.Cursor):
            def execute(self, sql, parameters=()):
                seen.append(sql)
                return super().execute(sql, parameters)
        class Custom(sqlite3.Connection):
            def cursor(self):
                return super().cursor(Counting)
        seen, traced = [], []
        custom = sqlite3.connect(path, factory=Custom)
        custom.set_trace_callback(traced.append)
        with custom:
            custom.cursor().execute("INSERT INTO t VALUES (?)", ("it",))
        assert isinstance(custom, Custom) and is_proxied(custom) and len(seen) == 1
        assert traced == ["BEGIN ", "INSERT INTO t VALUES ('it')", "COMMIT"], traced
        assert conn.execute("SELECT * FROM t").fetchall() == [("it",)]
        class ByName(sqlite3.Connection):
            def __init__(self, *args, **kwargs):
                sqlite3.Connection.__init__(self, *args, **kwargs)
        direct = sqlite3.connect(path, factory=ByName)
        assert direct.execute("SELECT * FROM t").fetchall() == [("it",)] and not is_proxied(direct)
    """)  # fmt: skip


def test_threads_share_a_connection_unless_told_not_to(box):
    run(box, """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(8) as pool:
            echo = lambda n: conn.execute("SELECT ?", (n,)).fetchone()[0]
            assert list(pool.map(echo, range(2000))) == list(range(2000))
            cursor = sqlite3.connect(path).cursor()
            call = pool.submit(cursor.execute, "SELECT 1")
            raises(sqlite3.ProgrammingError, "same thread", call.result)
    """)  # fmt: skip


def test_a_forked_child_gets_its_own_connection_and_not_the_transaction(box):
    run(box, """
        conn.execute("PRAGMA foreign_keys=ON")
        conn.execute("BEGIN IMMEDIATE")
        conn.execute("INSERT INTO t VALUES ('parent')")
        if not (child := os.fork()):
            raises(sqlite3.OperationalError, "locked", conn.commit)
            conn.rollback()
            assert conn.execute("SELECT * FROM t").fetchall() == []
            assert conn.execute("PRAGMA foreign_keys").fetchone() == (1,) and is_proxied(conn)
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        conn.commit()
        assert conn.execute("SELECT * FROM t").fetchall() == [("parent",)]
    """)  # fmt: skip


def test_ctrl_c_lets_the_statement_finish_and_keeps_replies_in_step(lab, pauses):
    hermes = Hermes(lab)
    hermes.run("db._conn.execute('BEGIN IMMEDIATE')")
    pauses.arm("request")
    hermes.send("db._conn.execute(\"INSERT INTO state_meta VALUES ('k', 'v')\")")
    pauses.reached("request")
    hermes.process.send_signal(signal.SIGINT)
    status = Path(f"/proc/{hermes.process.pid}/status")
    wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "it is delivered")
    pauses.release("request")
    hermes.reply()
    assert hermes.error == "KeyboardInterrupt()"
    assert hermes.value("[db._conn.commit(), db.get_meta('k')]") == [None, "v"]


def test_interrupts_at_random_instants_never_mix_up_replies(box):
    run(box, """
        import random, signal
        armed, rng, hits = False, random.Random(1), 0
        def interrupt(*_):
            if armed:
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        big = "SELECT ?1, zeroblob(?2) FROM (VALUES (1), (2), (3))"
        for n in range(1500):
            size = rng.choice([1, 100_000])
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 4e-4))
                rows = conn.execute(big, (n, size)).fetchall()
                armed = False
                assert rows == [(n, bytes(size))] * 3
            except KeyboardInterrupt:
                armed, hits = False, hits + 1
            assert conn.execute("SELECT ?", (-n,)).fetchall() == [(-n,)]
        assert hits > 100 and is_proxied(conn)
    """)  # fmt: skip


def test_a_long_query_can_be_stopped(box):
    run(box, """
        calls = []
        conn.set_progress_handler(lambda: calls.append(1) or len(calls) > 2, 1000)
        raises(sqlite3.OperationalError, "interrupted", lambda: conn.execute(sys.argv[1]))
        conn.set_progress_handler(lambda: threading.Thread(target=conn.interrupt).start(), 1000)
        raises(sqlite3.OperationalError, "interrupted", lambda: conn.execute(sys.argv[1]))
        conn.set_progress_handler(None, 0)
        assert conn.execute("SELECT 1").fetchone() == (1,) and is_proxied(conn)
    """, ENDLESS)  # fmt: skip


def test_backup_works_both_ways(box):
    run(box, """
        conn.execute("INSERT INTO t VALUES ('kept')")
        for name in ("copy.db", "copy.db", ":memory:"):
            copy = sqlite3.connect(name)
            conn.backup(copy)
            assert copy.execute("SELECT * FROM t").fetchall() == [("kept",)]
        with copy:
            copy.execute("UPDATE t SET x = 'restored'")
        copy.backup(conn)
        assert sqlite3.connect(path).execute("SELECT * FROM t").fetchall() == [("restored",)]
        # The C type cannot reach the proxy, and must not pretend to.
        raises(sqlite3.OperationalError, "", lambda: sqlite3.Connection("copy.db").backup(conn))
    """)  # fmt: skip


def test_long_lists_and_large_batches(box):
    run(box, """
        with conn:
            conn.execute("BEGIN")
            added = conn.executemany("INSERT INTO t VALUES (:x)", ({"x": n} for n in range(600)))
        assert added.rowcount == 600 == conn.total_changes
        marks = ", ".join("?" * 40_000)
        found = conn.execute(f"SELECT count(*) FROM t WHERE x IN ({marks})", list(range(40_000)))
        assert found.fetchone() == (600,) and is_proxied(conn)
    """)  # fmt: skip


def test_long_values_keep_their_places_among_short_ones(box):
    run(box, """
        text, blob = "é" * 300_000, bytes(range(256)) * 2_000
        rows = [(1, "a", None, b""), (text, 2, blob, "z"), ("b", 0.5, 3, text), (4, "c", b"d", 5)]
        query = "VALUES " + ", ".join(["(?, ?, ?, ?)"] * len(rows))
        for _ in range(2):
            assert conn.execute(query, sum(rows, ())).fetchall() == rows
        conn.text_factory = bytes
        assert conn.execute("SELECT CAST(? AS TEXT), 1", (blob,)).fetchall() == [(blob, 1)]
        assert is_proxied(conn)
    """)  # fmt: skip


def test_what_only_works_in_the_process_steps_aside_loudly(box):
    done = run(box, """
        import weakref
        def double(x):
            return 2 * x
        conn.create_function("double_it", 1, double)
        held = weakref.ref(double)
        del double
        conn.execute("VACUUM INTO ?", (os.path.abspath("into.db"),))
        assert is_proxied(conn) and held() and os.path.getsize("into.db")
        assert conn.execute("PRAGMA database_list").fetchone()[2] == path
        conn.execute("INSERT INTO t VALUES (double_it(4))")
        assert conn.execute("SELECT x FROM t").fetchone() == (8,) and not is_proxied(conn)
        conn.close()
        assert held() is None
    """)  # fmt: skip
    assert "does not carry the SQL function or collation double_it" in done.stderr


def test_a_query_calls_the_callers_functions_as_on_stock(box):
    done = run(box, """
        stock = sqlite3.connect(":memory:", isolation_level=None)
        MANY = "WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x + 1 FROM n LIMIT 300) "
        def outcomes(db):
            db.create_function("Echo", 1, lambda x: x)
            db.create_function("echo", 2, lambda x, y: x * y, deterministic=True)
            db.create_function("odd", -1, lambda *xs: [2**70, object(), 1 / len(xs)][len(xs) - 1])
            db.execute("BEGIN")
            for sql in [
                "SELECT echo(NULL), ECHO(-9e18), echo(1 << 62), echo('é' || char(0)), echo(x'00')",
                MANY + "SELECT echo('ab', x * 10) FROM n",
                "SELECT odd()", "SELECT odd(1)", "SELECT odd(1, 2)", "SELECT odd(1, 2, 3)",
                "SELECT echo(CAST(x'ff' AS TEXT))", "SELECT echo()", "SELECT 1",
            ]:
                try:
                    yield db.execute(sql).fetchall()
                except sqlite3.Error as error:
                    yield type(error), str(error)
            db.execute("ROLLBACK")
        for ours, theirs in zip(outcomes(conn), outcomes(stock), strict=True):
            assert ours == theirs, (ours, theirs)
        assert is_proxied(conn)
    """)  # fmt: skip
    assert done.stderr == ""


def test_settings_follow_a_connection_through_an_outage(lab):
    """They go from the daemon to the file, when none can start, and back to the next daemon."""
    settings = {"journal_size_limit": 4242, "temp_store": 2, "cache_size": -777, "fullfsync": 1}
    read = "{name: db._conn.execute(f'PRAGMA {name}').fetchone()[0] for name in arg}"
    hermes, lock = Hermes(lab), lab.home / "sidecar/.cache/lock"
    hermes.run("for pair in arg.items(): db._conn.execute('PRAGMA %s=%s' % pair)", settings)
    lab.box.sidecar("stop")
    lock.unlink(missing_ok=True)
    lock.mkdir()
    assert hermes.value(read, settings) == settings and not hermes.is_proxied()
    lock.rmdir()
    wait_until(lambda: hermes.value(read, settings) and hermes.is_proxied(), "it is back")
    assert hermes.value(read, settings) == settings


def test_multimodal_messages_are_indexed_as_stock_indexes_them(lab):
    """Otherwise either SQLite would find the other's index corrupt."""
    add = "db.append_message('bulk', 'user', [{'type': 'text', 'text': 'a picture of a cat'}])"
    for env in ({"HERMES_SIDECAR": "off"}, {}):
        hermes = Hermes(lab, env=env)
        hermes.run(add)
        assert hermes.value("db._conn.execute('PRAGMA integrity_check').fetchone()[0]") == "ok"
        hermes.run("db._conn.execute('UPDATE messages SET active = 1')")
        hermes.close()
    lab.assert_whole()
    assert not lab.errors
    lab.box.sidecar("stop")
    lab.box.sidecar("backup")


def test_without_a_daemon_hermes_goes_on_loudly_and_comes_back(lab):
    box = lab.box
    box.sidecar("stop")
    lock = box.home / "sidecar/.cache/lock"
    lock.unlink(missing_ok=True)
    lock.mkdir()
    code = "from hermes_state import SessionDB\nfor _ in 1, 2: SessionDB().message_count()"
    assert box.python(code).stderr.count("cannot start the daemon: cannot open") == 1
    hermes = Hermes(lab)
    hermes.append(3)
    assert holders(box.db) == {hermes.process.pid}
    assert f"process {hermes.process.pid} opens state.db itself" in box.status()["warnings"][0]
    assert "goes on with state.db" in box.log()

    lock.rmdir()
    wait_until(lambda: hermes.append() or hermes.is_proxied(), "it is back on the daemon")
    assert holders(box.db) == {box.status()["pid"]} and not box.status()["warnings"]
    assert hermes.value("db._conn.execute('PRAGMA foreign_keys').fetchone()[0]") == 1
    lab.assert_whole()
    assert not lab.errors


def test_a_statement_whose_journal_outgrows_memory_succeeds(lab):
    """With a SQLITE_STMTJRNL_SPILL of 128 KiB or more, SQLite would report a full disk."""
    code = """
        import os, sqlite3
        conn = sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db")
        conn.execute("CREATE TABLE big (n NOT NULL, filler)")
        conn.executemany("INSERT INTO big VALUES (0, zeroblob(3000))", [()] * 2000)
        print(conn.execute("UPDATE big SET n = n + 1").rowcount)
        conn.commit()
    """
    assert lab.box.python(code).stdout == "2000\n" and lab.box.status()["pid"]
