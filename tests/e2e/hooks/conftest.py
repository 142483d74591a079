import json
import re
import textwrap

import pytest
from support.environments import REPO

# Gives a test plugin `record`, which `Plugins.records` reads back.
RECORDER = """
import json, os

def record(**fields):
    with open(os.path.join(os.environ["HOME"], "records.jsonl"), "a") as file:
        print(json.dumps(fields), file=file)
"""

SEED = """
import sys
from hermes_state import SessionDB

db = SessionDB()
db.create_session(sys.argv[1], "cli")
for number in range(20):
    for role in ("user", "assistant"):
        db.append_message(sys.argv[1], role, f"{role} {number}: " + "words " * int(sys.argv[2]))
db.close()
"""

# What building the first agent does to the plugin, without the cost of building one.
READY_FOR_AN_AGENT = """
from run_agent import AIAgent
from hermes_sidecar.hermes.agent import attach_waiting
attach_waiting()
"""


class Plugins:
    """Third-party plugins in a box. Hermes loads them in the order of their names."""

    def __init__(self, box):
        self.box, self.names = box, ["hermes-sidecar"]

    def add(self, name, source):
        self._write(name, RECORDER + textwrap.dedent(source))

    def add_example(self, hook):
        """Install the example of a hook from docs/hooks.md, as it stands there."""
        page = (REPO / "docs/hooks.md").read_text(encoding="utf-8")
        example = re.search(rf"^## {hook}\n.*?^```python\n(.*?)^```", page, re.S | re.M)
        self._write(f"example-{hook}", example[1])

    def _write(self, name, source):
        folder = self.box.home / "plugins" / name
        folder.mkdir(parents=True)
        (folder / "plugin.yaml").write_text(f"name: {name}\n")
        (folder / "__init__.py").write_text(source, encoding="utf-8")
        self.names.append(name)

    def config(self, extra=None):
        return {"plugins": {"enabled": self.names}} | (extra or {})

    def chat(self, script, config=None, **options):
        run = self.box.chat(script, config=self.config(config), **options)
        assert run.returncode == 0 and not run.unused_turns, run.stdout + run.stderr + self.log()
        return run

    def python(self, code, *args, before="", url="http://127.0.0.1:9/v1", **options):
        """Run `before`, load the plugins, then run `code`, in Hermes's Python."""
        self.box.write_offline_config(url, self.config())
        load = "from hermes_cli.plugins import discover_plugins\ndiscover_plugins()"
        parts = [textwrap.dedent(part) for part in (before, load, code)]
        return self.box.python("\n".join(parts), *args, **options)

    def with_agent(self, code, *args, **options):
        """The same, with the hooks attached that wait for an agent."""
        return self.python(READY_FOR_AN_AGENT + textwrap.dedent(code), *args, **options)

    def records(self):
        path = self.box.root / "records.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def log(self):
        """All that Hermes and the sidecar logged."""
        paths = [*self.box.home.glob("logs/*.log"), *self.box.home.glob("sidecar/.cache/*.log")]
        return "".join(path.read_text(encoding="utf-8") for path in paths)


@pytest.fixture
def plugins(box):
    return Plugins(box)


@pytest.fixture
def long_session(box):
    """Stores a session with enough messages to compress, and returns its id."""

    def store(session="20260101_000000_abcdef", words=300):
        box.python(SEED, session, words)
        return session

    return store


@pytest.fixture
def transcript(box):
    """Returns the lines of `hermes-sidecar transcript SESSION`."""
    return lambda session: [
        json.loads(line) for line in box.sidecar("transcript", session).stdout.splitlines()
    ]
