import json
import subprocess

import pytest
from support.environments import BINARY
from support.processes import Pauses


class Editor:
    """Runs `hermes-sidecar edit` as a scratch user, on files in that user's work folder."""

    def __init__(self, box):
        self.box, self.work = box, box.work
        self.pauses, temp = Pauses(box), box.root / "tmp"
        temp.mkdir()
        self.env = {"TMPDIR": str(temp)}

    def file(self, name, content):
        path = self.work / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def contents(self):
        """Everything in the work folder, so that a stray file shows too."""
        return {path.name: path.read_text() for path in self.work.iterdir()}

    def call(self, action, arguments, prefix=()):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        done = self.box.run(*prefix, BINARY, "edit", action, input=text, env=self.env, check=False)
        result = json.loads(done.stdout)
        assert (done.returncode, done.stderr) == (0 if result["success"] else 1, "")
        return result

    def patch(self, path, find, replace, **more):
        return self.call("patch", {"path": str(path), "find": find, "replace": replace, **more})

    def batch(self, *edits, prefix=()):
        return self.call("batch", self.edits(*edits), prefix)

    def read(self, path, query, **more):
        return self.call("read", {"path": str(path), "query": query, **more})

    def undo(self, *arguments, **more):
        return self.box.sidecar("edit", "undo", *arguments, env=self.env, check=False, **more)

    def journal(self, *arguments):
        return json.loads(self.undo("--list", "--json", *arguments).stdout)["edits"]

    @staticmethod
    def edits(*edits):
        return {"edits": [dict(zip(("path", "find", "replace"), e, strict=True)) for e in edits]}

    def start(self, *edits):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        child = self.box.spawn(BINARY, "edit", "batch", env=self.env, **pipes)
        child.stdin.write(json.dumps(self.edits(*edits)).encode())
        child.stdin.close()
        return child

    def hold(self, point, *edits):
        """Start a batch and wait until it stands at a pause point."""
        self.pauses.arm(point)
        child = self.start(*edits)
        self.pauses.reached(point)
        self.held_at = point
        return child

    def finish(self, child):
        self.pauses.release(self.held_at)
        return json.load(child.stdout)


@pytest.fixture
def editor(bare_box):
    """The editor in a home where the sidecar is off, so there is no daemon."""
    return Editor(bare_box)


@pytest.fixture
def journaled(box):
    """The editor in a home where the sidecar is on."""
    return Editor(box)
