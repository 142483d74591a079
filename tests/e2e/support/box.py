"""A scratch user with a Hermes home, and ways to run Hermes and the sidecar as that user."""

import json
import os
import shutil
import sqlite3
import subprocess
import textwrap
import time
from contextlib import closing
from pathlib import Path

from . import drive_hermes
from .environments import BINARY


def wait_until(condition, what, seconds=60):
    """Return the first true value of condition(). The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


class Box:
    """`root` is HOME, `root/.hermes` is HERMES_HOME, and commands run in `root/work`."""

    def __init__(self, root, python):
        self.root, self.interpreter = Path(root), Path(python)
        self.home, self.work = self.root / ".hermes", self.root / "work"
        self.db, self.wal = self.home / "state.db", self.home / "state.db-wal"
        self.home.mkdir(parents=True)
        self.work.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.root),
            "HERMES_HOME": str(self.home),
            **drive_hermes.SCRATCH_HOME,
        }
        self.children = []

    def run(self, *command, input="", env=None, check=True, timeout=300):
        done = subprocess.run(
            [str(part) for part in command],
            input=input,
            env=self.env | (env or {}),
            cwd=self.work,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not check or done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
        return done

    def spawn(self, *command, env=None, **options):
        """Start a process that is killed, if it still runs, when the test ends."""
        command = [str(part) for part in command]
        child = subprocess.Popen(command, env=self.env | (env or {}), cwd=self.work, **options)
        self.children.append(child)
        return child

    def sidecar(self, *args, **options):
        return self.run(BINARY, *args, **options)

    def setup(self):
        return self.sidecar("setup", "--python", self.interpreter)

    def status(self):
        return json.loads(self.sidecar("status", "--json").stdout)

    def log(self):
        """The sidecar's log."""
        log = self.home / "sidecar/.cache/sidecar.log"
        return log.read_text() if log.exists() else ""

    def stored(self, sql, *parameters):
        """Run a statement on state.db past the daemon, and return its first column."""
        with closing(sqlite3.connect(self.db)) as db, db:
            return [row[0] for row in db.execute(sql, parameters)]

    def python(self, code, *args, **options):
        """Run code in Hermes's Python."""
        return self.run(self.interpreter, "-c", textwrap.dedent(code), *args, **options)

    def hermes(self, *args, **options):
        """Run a `hermes` command that needs no model."""
        if not (self.home / ".update_check").exists():
            self.write_offline_config("http://127.0.0.1:9/v1")
        return self.run(self.interpreter.with_name("hermes"), *args, **options)

    def write_offline_config(self, url, config=None):
        hermes = self.interpreter.with_name("hermes")
        drive_hermes.write_home(hermes, self.home, url, self._config(config))

    def chat(self, script, *, config=None, env=None, **options):
        """Run one real `hermes chat` turn against a scripted model."""
        hermes, config = self.interpreter.with_name("hermes"), self._config(config)
        env = self.env | (env or {})
        return drive_hermes.run_hermes(hermes, script, self.root, config=config, env=env, **options)

    @staticmethod
    def _config(config):
        return {"plugins": {"enabled": ["hermes-sidecar"]}} | (config or {})

    def close(self):
        for child in self.children:
            child.kill()
            child.wait()
        # A test that failed may have left a daemon at a pause point, where it cannot stop.
        if pauses := self.env.get("HERMES_SIDECAR_PAUSE_DIR"):
            shutil.rmtree(pauses, ignore_errors=True)
        for home in [self.home, *self.home.glob("profiles/*")]:
            self.sidecar("stop", env={"HERMES_HOME": str(home)}, check=False)
