"""The index of Hermes's source: what a pattern finds, and that the kept index is never stale."""

import json
import shutil
import subprocess
import sys

import pytest
from adapter.moving import pull
from support.environments import REPO

SOURCES = {
    "store": '''
class Store(
    Searching,
    Base,
):
    """It has no
def vacuum(self):
    """
    LIMIT, _EVERY = 1, 2
    def _write(self):  # def vacuum(self):
        self._conn.execute("""
SELECT _only_in_text
""")
        def nested(): pass
    async def close(self): pass

def lock(): pass
''',
    "search": "class Searching:\r\n    def vacuum(self): pass\r\n",
    "other": "\ufeffdef lock(): pass\nclass File:\n    def close(self): pass\nNAMES: set = set()",
    "user": "from store import (\n    unused,\n    renamed as other,\n)\nclass Sub(Store): pass\n",
}
FOUND = {
    "._write": ["store:Store._write"],
    "._EVERY": ["store:Store._EVERY"],
    "NAMES": ["other:NAMES"],
    "lock": ["other:lock", "store:lock"],
    "lock beside ._write": ["store:lock"],
    "lock beside File": ["other:lock"],
    ".close beside ._write": ["store:Store.close"],
    ".vacuum beside ._write": ["store:Store.vacuum"],
    "File.close": ["other:File.close"],
    "#_conn beside ._write": ["store#_conn"],
    "#renamed": ["user#renamed"],
    **{nowhere: [] for nowhere in ("vacuum", "_write", "nested", ".nested", "#_only_in_text")},
    **{nowhere: [] for nowhere in ("#unused", "#_write", "#_conn beside NAMES")},
}
SEARCH = """
    import json, sys
    from hermes_sidecar.hermes.index.search import Search, scanner_for
    sources, patterns = json.load(sys.stdin)
    scanner = scanner_for(patterns)
    search = Search({name: scanner.facts(text.encode()) for name, text in sources.items()})
    print(json.dumps({pattern: search.places(pattern) for pattern in patterns}))
"""


def test_what_each_kind_of_pattern_finds(box):
    assert json.loads(box.python(SEARCH, input=json.dumps([SOURCES, list(FOUND)])).stdout) == FOUND


def test_symbols_on_any_hermes(box):
    report = json.loads(box.sidecar("doctor", "--json", check=False).stdout)
    (table,) = report["adapter"]
    assert [row["reason"] for row in table["symbols"] if row["state"] == "missing"] == []


LOOK = """
import sys
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
import hermes_sidecar.boot, hermes_start
del opened[opened.index(hermes_start.__file__)]
from hermes_sidecar.hermes import lookup
try:
    print(lookup.place_of(lookup.TABLE["hook_names"]))
except lookup.Missing as missing:
    print(missing)
read = [path for path in opened if "checkout/" in path and path.endswith(".py")]
print(*sorted(path.rpartition("/")[2] for path in read))
"""


@pytest.fixture
def look(tmp_path):
    """Starts a tiny Hermes. It gives where a row is, and the source files that were read for it."""
    files = {
        "checkout/pyproject.toml": '[project]\nname = "hermes-agent"\n',
        "checkout/hermes_start.py": "",
        "checkout/tests/__init__.py": "VALID_HOOKS = 0\n",
        "checkout/app/__init__.py": "",
        "checkout/app/deep/first.py": "VALID_HOOKS = set()\n",
        "home/sidecar/enabled": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copytree(REPO / "python", tmp_path / "site")
    env = {"HERMES_HOME": f"{tmp_path}/home", "PYTHONPATH": f"{tmp_path}/site:{tmp_path}/checkout"}

    def look():
        done = subprocess.run(
            [sys.executable, "-Bc", LOOK], env=env, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout.splitlines()

    return look


def test_the_index_is_kept_and_follows_each_change(look, tmp_path):
    deep, everything = tmp_path / "checkout/app/deep", "__init__.py first.py hermes_start.py"
    assert look() == ["app.deep.first:VALID_HOOKS", everything]
    assert look() == ["app.deep.first:VALID_HOOKS", ""]

    (deep / "second.py").write_text("VALID_HOOKS = set()\n")
    said, read = look()
    assert "cannot tell which VALID_HOOKS" in said and "second" in said and read == "second.py"

    pull(deep / "first.py", lambda _: "from .second import VALID_HOOKS\n")
    assert look() == ["app.deep.second:VALID_HOOKS", "first.py"]

    (deep / "second.py").write_text("RENAMED_IN_PLACE = set()\n")
    assert look() == ["cannot find VALID_HOOKS in this Hermes", "second.py"]

    (deep / "second.py").rename(deep / "third.py")
    (deep / "third.py").write_text("VALID_HOOKS = set()\n")
    assert look() == ["app.deep.third:VALID_HOOKS", "third.py"]
    (kept,) = (tmp_path / "home/sidecar/.cache/index").iterdir()
    for damaged in (kept.read_bytes()[:100], b"", b"\xff" * 100):
        kept.write_bytes(damaged)
        assert look() == ["app.deep.third:VALID_HOOKS", f"{everything} third.py"]
