"""A Hermes process that appends numbered messages until it is told to finish."""

import sqlite3
import subprocess
from contextlib import closing

PROGRAM = """
import itertools, select, sys
from hermes_state import SessionDB

db = SessionDB()
db.ensure_session("writer", "cli")
for number in itertools.count():
    db.append_message("writer", "user", str(number))
    if number == 0:
        print("writing", flush=True)
    if select.select([sys.stdin], [], [], 0.005)[0]:
        break
db.append_message("writer", "user", str(number + 1))
print(number + 2)
"""


class Writer:
    def __init__(self, box, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = box.spawn(box.interpreter, "-c", PROGRAM, **pipes, **options)
        assert self.process.stdout.readline() == "writing\n"

    def finish(self):
        """Have it write once more and exit; return the messages that Hermes saw acknowledged."""
        count, _ = self.process.communicate("")
        assert self.process.returncode == 0
        return [str(number) for number in range(int(count))]


def stored(box):
    """The writer's messages, as plain SQLite reads them."""
    with closing(sqlite3.connect(box.db)) as db:
        query = "SELECT content FROM messages WHERE session_id = 'writer' ORDER BY id"
        return [content for (content,) in db.execute(query)]
