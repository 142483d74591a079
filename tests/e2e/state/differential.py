"""Runs seeded random operations on stock sqlite3 and on the proxy; fails where they differ.

python differential.py STOCK_DB STATE_DB FIRST_SEED SEEDS
"""

import datetime
import random
import sqlite3
import sys
import warnings

from hermes_sidecar.shim import is_proxied

SCHEMA = """
DROP TABLE IF EXISTS child; DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS kv;
DROP TABLE IF EXISTS f; DROP TABLE IF EXISTS extra;
CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a UNIQUE, b NOT NULL DEFAULT 0 CHECK (b IS NOT 13));
CREATE TABLE child (parent REFERENCES t (id) DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE kv (k PRIMARY KEY, v) WITHOUT ROWID;
CREATE VIRTUAL TABLE f USING fts5(x);
CREATE TRIGGER no_sevens BEFORE INSERT ON t WHEN new.b = 7 BEGIN SELECT RAISE(ROLLBACK, 'no sevens'); END;
"""  # noqa: E501


class Text(str):
    pass


class Conforming:
    def __conform__(self, protocol):
        return "conformed"


VALUES = [
    None, True, False, 0, 1, 2, 3, 7, 13, -1, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63), 0.5, -0.0,
    1e300, float("inf"), float("nan"), "", "a", "b", "é€😀", "nul\0inside", "x" * 70_000, b"",
    b"\xff\x00",
]  # fmt: skip
ODD_VALUES = [
    2**63, -(2**200), "\ud800", bytearray(b"ab"), memoryview(b"cd"), Text("sub"), Conforming(),
    datetime.date(2020, 1, 2), [], {}, 1j,
]  # fmt: skip
STATEMENTS = [
    "INSERT INTO t (a, b) VALUES (?, ?)", "INSERT INTO t (a, b) VALUES (?, ?)",
    "insert or replace into t (a, b) values (?, ?)", "INSERT OR IGNORE INTO t (a) VALUES (?)",
    "INSERT OR FAIL INTO t (a) VALUES (?), (?), (1)", "INSERT OR ROLLBACK INTO t (a) VALUES (?)",
    "INSERT INTO t (a) VALUES (?), (?) RETURNING id, a", "INSERT INTO t (id) VALUES (?)",
    "/* c */ UPDATE t SET b = ? WHERE id % 2", "DELETE FROM t WHERE a = ?", "DELETE FROM child",
    "REPLACE INTO kv VALUES (?, ?)", "INSERT INTO child VALUES (?)", "INSERT INTO f VALUES (?)",
    "WITH n(x) AS (VALUES (?)) INSERT INTO kv SELECT x, 1 FROM n",
    "SELECT * FROM t ORDER BY id", "SELECT * FROM t ORDER BY id", "SELECT * FROM kv ORDER BY 1",
    'SELECT ? AS "odd ""name", typeof(?), 1 AS é, 2 AS "x [y]"', "SELECT * FROM t WHERE 0",
    "SELECT changes()", "SELECT rowid FROM f WHERE f MATCH 'a' ORDER BY 1",
    "SELECT * FROM f WHERE f MATCH 'AND'", "SELECT 1 UNION ALL SELECT CAST(x'61ff' AS TEXT)",
    "SELECT abs(column1) FROM (VALUES (1), (2), (3), (-9223372036854775807 - 1))",
    "BEGIN", "BEGIN IMMEDIATE", "begin exclusive", "COMMIT", "END", "ROLLBACK", "SAVEPOINT s",
    "RELEASE s", "ROLLBACK TO s", "CREATE TABLE IF NOT EXISTS extra (x)", "CREATE TABLE extra (x)",
    "DROP TABLE extra", "ALTER TABLE extra ADD y", "SELECT * FROM extra",
    "CREATE TEMP TABLE scratch (x)", "INSERT INTO scratch VALUES (?)", "SELECT * FROM scratch",
    "PRAGMA foreign_keys=ON", "PRAGMA foreign_keys=OFF", "PRAGMA foreign_keys",
    "PRAGMA synchronous",
    "PRAGMA busy_timeout", "PRAGMA busy_timeout = 250", "PRAGMA wal_autocheckpoint",
    "SELECT * FROM pragma_busy_timeout", "SELECT :a, ?2, ':b'",
    "PRAGMA journal_mode", "PRAGMA table_info(kv)", "PRAGMA user_version = 3", "VACUUM",
    "SELEC 1", "SELECT nothing_at_all", "SELECT 1; SELECT 2", "SELECT 1; -- fine", "", " -- none",
    "SELECT '\0'", "SELECT '\ud800'", 5,
]  # fmt: skip
# With these, which error comes first depends on what happens to be in the statement cache.
CACHE_SENSITIVE = ("PRAGMA", "CREATE", "ALTER", "DROP")
NAMED = ["INSERT INTO t (a, b) VALUES (:a, :b)", "SELECT :a, @b, :a", "SELECT :a, ?"]
COUNTED = "REPLACE INTO kv VALUES (?, 0)"
SCRIPTS = [
    "INSERT INTO kv VALUES ('s', 1); INSERT INTO kv VALUES ('s2', 2); SELECT 1",
    "BEGIN; INSERT INTO t (a) VALUES ('script');",
    "DELETE FROM kv; nonsense; DELETE FROM t",
    "SELECT '\0'",
    b"SELECT 1",
]


def parameters(rng, sql):
    if str(sql).startswith(CACHE_SENSITIVE):
        return ()
    count = str(sql).count("?") + (rng.choice([-1, 1]) if rng.random() < 0.04 else 0)
    values = [rng.choice(ODD_VALUES if rng.random() < 0.06 else VALUES) for _ in range(count)]
    return rng.choices([tuple(values), values, 5, None], [20, 5, 0.3, 0.3])[0]


def failing(items):
    yield from items
    raise KeyError("from the iterator")


def counting(conn, sets):
    """Each set depends on what the ones before it did."""
    for _ in sets:
        yield conn.execute("SELECT count(*) + 0.5 FROM kv").fetchone()


def within(conn, sql, values, fails):
    with conn:
        conn.execute(sql, values).fetchall()
        if fails:
            raise KeyError("inside with")


def operation(rng):
    """A description, and a function of the connection and its cursor."""
    sql = rng.choice(STATEMENTS)
    values = parameters(rng, sql)
    sets = [parameters(rng, sql) for _ in range(rng.choice([0, 1, 3, 3]))]
    named, script, flag = rng.choice(NAMED), rng.choice(SCRIPTS), rng.random() < 0.2
    by_name = {key: rng.choice(VALUES) for key in rng.choice(["ab", "ab", "a", "abc"])}
    level = rng.choice([None, "", "deferred", "IMMEDIATE", "EXCLUSIVE", "bad"])
    rows = rng.choice([None, sqlite3.Row, lambda cursor, row: [cursor.description[0][0], *row]])
    text = rng.choice([str, str, bytes, lambda raw: raw.decode("latin-1")])
    size = rng.choice([2, 2, 2, 0, -1, 2**40])
    many = (
        sql
        if "RETURNING" not in str(sql) and not str(sql).startswith(CACHE_SENSITIVE)
        else "SELECT 1"
    )
    choices = [
        (40, "execute", lambda c, k: k.execute(sql, values).fetchall()),
        (8, "fetchone", lambda c, k: [k.execute(sql, values).fetchone(), k.rowcount, *k]),
        (4, "fetchmany", lambda c, k: [k.execute(sql, values).fetchmany(size), k.fetchall()]),
        (4, "shortcut", lambda c, k: list(c.execute(sql, values))),
        (4, "named", lambda c, k: k.execute(named, by_name).fetchall()),
        (6, "many", lambda c, k: k.executemany(many, failing(sets) if flag else sets).fetchall()),
        (1, "many named", lambda c, k: k.executemany(NAMED[0], [by_name, {"a": 9}]).fetchall()),
        (2, "reading", lambda c, k: k.executemany(COUNTED, counting(c, sets)).fetchall()),
        (2, "script", lambda c, k: c.executescript(script).fetchall()),
        (4, "commit", lambda c, k: c.commit()),
        (3, "rollback", lambda c, k: c.rollback()),
        (3, "with", lambda c, k: within(c, sql, values, flag)),
        (2, "level", lambda c, k: setattr(c, "isolation_level", level)),
        (2, "rows", lambda c, k: setattr(k, "row_factory", rows)),
        (1, "text", lambda c, k: setattr(c, "text_factory", text)),
    ]
    _, name, act = rng.choices(choices, [weight for weight, *_ in choices])[0]
    return f"{name}: {sql!r} {values!r:.200} {sets!r:.200} {named} {by_name!r:.99} {level}", act


def plain(value):
    if isinstance(value, sqlite3.Row):
        return ["Row", value.keys(), tuple(value)]
    return [plain(item) for item in value] if isinstance(value, list) else value


def observe(act, conn, cursor):
    try:
        outcome = plain(act(conn, cursor))
    except Exception as error:
        codes = [getattr(error, f"sqlite_error{part}", None) for part in ("code", "name")]
        # Where SQLite 3.40 has yet to read the schema, a compile error gets another code.
        outcome = [type(error), str(error), [1, "SQLITE_ERROR"] if codes[0] == 17 else codes]
        conn.execute("SELECT 0")  # or CPython may report this error again for a later call
    seen = [outcome, cursor.rowcount, cursor.lastrowid, cursor.description]
    if isinstance(outcome, list) and "decode" in str(outcome):
        cursor.execute("")  # or the unfinished statement would block DROP TABLE on stock alone
    # repr tells 1 from 1.0 and True, and NaN from itself.
    return repr([*seen, conn.in_transaction, conn.isolation_level])


def main(stock_path, proxy_path, first, count):
    warnings.simplefilter("ignore", DeprecationWarning)
    steps = errors = 0
    for seed in range(int(first), int(first) + int(count)):
        for path in (stock_path, proxy_path):
            fresh = sqlite3.connect(path)
            fresh.executescript("PRAGMA journal_mode = WAL;" + SCHEMA)
            fresh.close()
        stock, proxy = sqlite3.Connection(stock_path), sqlite3.connect(proxy_path)
        assert is_proxied(proxy)
        pairs, rng = [(conn, conn.cursor()) for conn in (stock, proxy)], random.Random(seed)
        for step in range(150):
            what, act = operation(rng)
            expected, got = (observe(act, *pair) for pair in pairs)
            assert expected == got, f"seed {seed}, step {step}: {what}\n{expected:.999}\n{got:.999}"
            steps, errors = steps + 1, errors + ("Error" in got)
        for conn, cursor in pairs:
            cursor.execute("SELECT 0").fetchall()  # an unfinished one would keep its locks
            conn.close()
        closed = {observe(lambda c, k: k.execute("SELECT 1"), Closed(), k) for _, k in pairs}
        assert len(closed) == 1, closed
    print(steps, errors)


class Closed:
    in_transaction = isolation_level = None
    execute = str


if __name__ == "__main__":
    main(*sys.argv[1:])
