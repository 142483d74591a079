"""What a database holds, in a form that can be compared and stored as JSON."""

import sqlite3
from contextlib import closing

# How a search index lays out its words depends on when it was merged.
TABLES = """SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage
            AND name NOT LIKE '%fts%data' AND name NOT LIKE '%fts%idx'
            AND name NOT LIKE '%fts%config' UNION SELECT 'schema'"""
SCHEMA = "SELECT name, sql FROM sqlite_master"


def rows(path):
    """Each table's rows as dicts, in a fixed order. The table "schema" has the definitions."""

    def as_dict(cursor, row):
        values = (value.hex() if isinstance(value, bytes) else value for value in row)
        return dict(zip((column[0] for column in cursor.description), values, strict=True))

    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as conn:
        conn.execute("BEGIN")
        queries = {name: f'SELECT * FROM "{name}"' for (name,) in conn.execute(TABLES)}
        conn.row_factory = as_dict
        queries["schema"] = SCHEMA
        return {name: sorted(conn.execute(sql), key=repr) for name, sql in queries.items()}


def assert_same(found, expected, note=""):
    assert found.keys() == expected.keys(), note
    for table in expected:
        assert found[table] == expected[table], (table, note)
