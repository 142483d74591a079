"""Real Hermes processes that a test steers, and the record of what they acknowledged."""

import json
import random
import select
import subprocess
from collections import Counter
from typing import Any

from .box import Box

Figures = dict[str, Any]

CHILD = """
import json, logging, os, signal, sqlite3, sys, time
from hermes_state import SessionDB
logging.disable(logging.CRITICAL)
signal.signal(signal.SIGINT, signal.default_int_handler)
for line in sys.stdin:
    code, arg = json.loads(line)
    out = error = None
    try:
        exec(code)
    except BaseException as exc:
        error = repr(exc)
    print(json.dumps([out, error]), flush=True)
"""

CHECK = """
import os, sqlite3
conn = sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db", timeout=30, isolation_level=None)
for table in ("messages_fts", "messages_fts_trigram"):
    conn.execute(f"INSERT INTO {table}({table}) VALUES('integrity-check')")
print(*conn.execute("PRAGMA integrity_check(1)").fetchone())
conn.close()
"""

HOLD_A_SNAPSHOT = "db._conn.execute('BEGIN'); db._conn.execute('SELECT 1 FROM messages LIMIT 1')"

APPEND_UNTIL = """
out, count = [[], []], globals().get("count", 0)
while not os.path.exists(arg):
    count += 1
    tag = "%08x%08x" % (os.getpid(), count)
    try:
        db.append_message("s", "user", tag + " filler" * 50)
        out[0].append(tag)
    except Exception as exc:
        out[1].append(repr(exc))
    time.sleep(0.002)
"""


class Lab:
    """A scratch Hermes home and the record of what was acknowledged in it."""

    def __init__(self, box: Box, scale: int = 1) -> None:
        self.box, self.scale = box, scale
        self.home, self.db, self.wal = box.home, box.db, box.wal
        self.rng = random.Random(1)
        self.words = ["".join(self.rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
        self.acknowledged: list[str] = []
        self.errors: list[str] = []

    def wal_mb(self) -> int:
        return self.wal.stat().st_size >> 20 if self.wal.exists() else 0

    def seed(self, messages: int = 0, ballast_mb: int = 0) -> None:
        hermes = Hermes(self)
        hermes.run("db.create_session('s', 'cli'); db.create_session('bulk', 'cli')")
        assert not self.errors, self.errors
        for _ in range(ballast_mb):
            hermes.run("db.append_message('bulk', 'assistant', 'x', reasoning='y' * 2**20)")
        hermes.append(messages)
        hermes.close()

    def intact(self) -> bool:
        """Whether stock SQLite finds the database and both full-text indexes sound."""
        done = self.box.python(CHECK, env={"HERMES_SIDECAR": "off"}, check=False)
        return done.stdout.strip() == "ok"

    def verdict(self) -> Figures:
        errors, intact = list(self.errors), self.intact()
        reader = Hermes(self)
        found = Counter(reader.run("out = [m['content'][:16] for m in db.get_messages('s')]"))
        reader.close()
        return {
            "acknowledged": len(self.acknowledged),
            "lost": len(set(self.acknowledged) - set(found)),
            "duplicated": sum(count > 1 for count in found.values()),
            "intact": intact,
            "errors": len(errors),
            "first_error": errors[0][:120] if errors else None,
        }

    def assert_whole(self) -> None:
        """Every acknowledged message is there once, and the integrity checks pass."""
        found = self.verdict()
        assert found["acknowledged"] and found["intact"], found
        assert (found["lost"], found["duplicated"]) == (0, 0), found


class Hermes:
    """One Hermes process. Snippets see `db` and `arg`, and may set `out`."""

    def __init__(self, lab: Lab, connect: bool = True, env: dict[str, str] | None = None) -> None:
        self.lab, self.error = lab, None
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = lab.box.spawn(lab.box.interpreter, "-c", CHILD, env=env, **pipes)
        self.run("db = SessionDB()" if connect else "pass")

    def send(self, code: str, arg: Any = None) -> None:
        print(json.dumps([code, arg]), file=self.process.stdin, flush=True)

    def reply(self) -> Any:
        assert self.process.stdout
        out, self.error = json.loads(self.process.stdout.readline() or '[null, "process died"]')
        if self.error:
            self.lab.errors.append(self.error)
        return out

    def run(self, code: str, arg: Any = None) -> Any:
        self.send(code, arg)
        return self.reply()

    def value(self, expression: str, arg: Any = None) -> Any:
        out = self.run(f"out = {expression}", arg)
        assert not self.error, self.error
        return out

    def start_append(self) -> None:
        rng = self.lab.rng
        self.tag = f"{rng.getrandbits(64):016x}"
        text = " ".join([self.tag, *rng.choices(self.lab.words, k=100)])
        self.send("db.append_message('s', 'user', arg)", text)

    def finish_append(self) -> None:
        self.reply()
        if not self.error:
            self.lab.acknowledged.append(self.tag)

    def append(self, count: int = 1) -> None:
        for _ in range(count):
            self.start_append()
            self.finish_append()

    def has_replied(self) -> bool:
        return bool(select.select([self.process.stdout], [], [], 0)[0])

    def is_proxied(self) -> bool:
        return self.value("sys.modules['hermes_sidecar.shim'].is_proxied(db._conn)")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.run("db.close()")
        self.process.communicate()
