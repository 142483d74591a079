"""Hermes's own state tests, through the daemon. They are those of the last release to ship them."""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.box import Box
from support.environments import LAST_ON_PYPI, hermes_python, once
from support.network import online

FILES = """
    hermes_state hermes_state_compression_locks hermes_state_wal_fallback
    state_db_malformed_repair wal_checkpoint_strategy empty_session_hygiene
    lazy_session_regressions session_workspace_binding delegate_cascade_49148
    background_review_session_isolation web_server_sessiondb_eventloop sql_injection mcp_serve
"""


@pytest.fixture
def box(tmp_path):
    with closing(Box(tmp_path / "user", hermes_python(LAST_ON_PYPI))) as box:
        box.setup()
        yield box


@online()
def download(folder):
    only_source = ["--no-deps", "--no-binary", "hermes-agent", f"hermes-agent=={LAST_ON_PYPI}"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
    subprocess.run([*pip, *only_source], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")


def outcomes(box, root, *options, env):
    source = once(f"hermes-source-{LAST_ON_PYPI}", download) / f"hermes_agent-{LAST_ON_PYPI}"
    (root / "home").mkdir(parents=True)
    env = box.env | env | {"HERMES_HOME": str(root / "home"), "UPSTREAM_ROOT": str(root)}
    command = [box.interpreter, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    command += [f"--basetemp={root}/tmp", f"--junitxml={root}/results.xml"]
    command += [f"tests/test_{file}.py" for file in FILES.split()]
    done = subprocess.run(command, cwd=source, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
    cases = ElementTree.parse(root / "results.xml").iter("testcase")
    return {
        (case.get("classname"), case.get("name")): "skipped" if len(case) else "passed"
        for case in cases
    }


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_hermess_own_state_tests_pass(box):
    # In memory, since each of these tests makes a database, with dozens of syncs.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as root:
        plugin_path = {"PYTHONPATH": str(Path(__file__).parent)}
        proxied = outcomes(box, Path(root), "-p", "upstream_plugin", env=plugin_path)
        connections = json.loads(Path(root, "connections.json").read_text())
    # These are the counts on stock. The skipped ones need the `mcp` package.
    assert Counter(proxied.values()) == {"passed": 542, "skipped": 40}
    assert connections["proxied"] > 600 and connections["direct"] == []
