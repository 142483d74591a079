"""pre_db_checkpoint, and the same choice made in config.toml."""

import json

import pytest
from support.environments import at_least

# Prints the WAL's size after each of the calls named. A second connection stays open, since
# the last close removes the WAL whatever the mode. VACUUM refills the WAL and truncates it
# afterwards, so there the daemon's counters tell which mode ran first.
MEASURE = """
import json, os, subprocess, sys
from hermes_sidecar.locate import binary
from hermes_state import SessionDB

def counters():
    return json.loads(subprocess.check_output([binary(), "status", "--json"]))["checkpoints"]

keeper = SessionDB()
keeper.create_session("s", "cli")
seen = []
for method in sys.argv[1:]:
    db = SessionDB() if method == "close" else keeper
    db.append_message("s", "user", "something for the WAL")
    before = counters()
    getattr(db, method)()
    ran = {mode: counters()[mode] - before[mode] for mode in ("passive", "truncate")}
    seen.append({**ran, "wal_emptied": os.path.getsize(f"{db.db_path}-wal") == 0})
assert len(keeper.get_messages("s")) == len(seen)
print(json.dumps(seen), flush=True)
os._exit(0)
"""

TRUNCATE = {
    "close": {"passive": 0, "truncate": 1, "wal_emptied": True},
    "vacuum": {"passive": 0, "truncate": 2, "wal_emptied": True},
}
PASSIVE = {
    "close": {"passive": 1, "truncate": 0, "wal_emptied": False},
    # From 0.20 Hermes asks for a TRUNCATE after VACUUM, on top of the daemon's own.
    "vacuum": {"passive": 1, "truncate": 2 if at_least(20) else 1, "wal_emptied": True},
}
# From 0.20 Hermes asks for PASSIVE itself, and no hook or setting makes that stronger.
DEFAULT_MODE, DEFAULT = ("PASSIVE", PASSIVE) if at_least(20) else ("TRUNCATE", TRUNCATE)


def measure(plugins, *methods):
    return json.loads(plugins.python(MEASURE, *methods).stdout)


@pytest.mark.parametrize("context", ["close", "vacuum"])
def test_passive_is_honoured_and_anything_else_is_left_to_hermes(plugins, context):
    plugins.add(
        "chooser",
        """
        results = [
            {"mode": "PASSIVE"},
            {"mode": "RESTART"},
            {"mode": "PASSIVE); DROP TABLE messages; --"},
            {"mode": ["PASSIVE"]},
            "PASSIVE",
            RuntimeError("no"),
            None,
        ]

        def choose(context, default_mode, **_):
            record(context=context, default_mode=default_mode)
            result = results.pop(0)
            if isinstance(result, Exception):
                raise result
            return result

        def register(ctx):
            ctx.register_hook("pre_db_checkpoint", choose)
        """,
    )
    assert measure(plugins, *[context] * 7) == [PASSIVE[context]] + [DEFAULT[context]] * 6
    assert plugins.records() == [{"context": context, "default_mode": DEFAULT_MODE}] * 7


def test_the_documented_example(plugins):
    plugins.add_example("pre_db_checkpoint")
    assert measure(plugins, "close", "vacuum") == [PASSIVE["close"], DEFAULT["vacuum"]]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("on_close", [PASSIVE["close"], DEFAULT["vacuum"]]),
        ("before_vacuum", [DEFAULT["close"], PASSIVE["vacuum"]]),
    ],
)
def test_config_chooses_passive_whether_or_not_plugins_load(box, plugins, key, expected):
    (box.home / "sidecar/config.toml").write_text(f'[checkpoint]\n{key} = "PASSIVE"\n')
    assert measure(plugins, "close", "vacuum") == expected
    box.sidecar("stop")
    box.db.unlink()
    assert json.loads(box.python(MEASURE, "close", "vacuum").stdout) == expected


def test_the_hook_fires_once_for_a_real_checkpoint_and_may_use_the_database(plugins):
    plugins.add(
        "reader",
        """
        def read(**_):
            from hermes_state import SessionDB

            db = SessionDB()
            record(sessions=db.session_count())
            db.close()

        def register(ctx):
            ctx.register_hook("pre_db_checkpoint", read)
        """,
    )
    plugins.python(
        """
        from hermes_state import SessionDB

        discover_plugins(force=True)
        db = SessionDB()
        db.create_session("s", "cli")
        SessionDB(read_only=True).close()
        db.close()
        db.close()
        """
    )
    assert plugins.records() == [{"sessions": 1}]


@pytest.mark.skipif(not at_least(21), reason="Hermes shares no SessionDB")
def test_a_shared_database_fires_the_hook_when_its_last_user_closes_it(plugins):
    plugins.add(
        "watcher",
        """
        def register(ctx):
            ctx.register_hook("pre_db_checkpoint", lambda context, **_: print(context))
        """,
    )
    code = """
        from hermes_state_registry import acquire

        for db in acquire(), acquire():
            print("closing")
            db.close()
    """
    assert plugins.python(code).stdout.split() == ["closing", "closing", "close"]
