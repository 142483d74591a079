"""What Hermes 0.23 does that no index can find, played by the pinned Hermes's own parts."""

import json

import pytest
from support.environments import GIVEN, REPO, at_least

pytestmark = pytest.mark.skipif(bool(GIVEN) or not at_least(22), reason="it takes parts of 0.22")

SETTINGS = {
    "permissions": {"deny": ["Read(./private/**)"]},
    "hooks": {
        "PreToolUse": [
            {
                "matcher": "Edit",
                "hooks": [
                    {"type": "command", "command": 'echo "$CLAUDE_PROJECT_DIR" $PWD >>~/seen'}
                ],
            }
        ]
    },
}
CONFIG = {
    "plugins": {"enabled": ["hermes-sidecar"]},
    "persistence": {"provider": "postgres"},
    "custom_providers": [{"name": "other", "base_url": "http://127.0.0.1:9/v1", "api_key": "pool"}],
}


def problems(box):
    report = json.loads(box.sidecar("doctor", "--json", check=False).stdout)
    return [
        each["message"] for each in report["homes"][0]["findings"] if each["level"] == "problem"
    ]


def test_a_gateway_runs_each_session_in_its_own_folder_and_has_no_state_db(box):
    folders = [box.root / "one", box.root / "two"]
    for folder in (*folders, box.work):
        (folder / "private").mkdir(parents=True)
        (folder / "private/key.txt").write_text("swordfish\n")
        (folder / "note.txt").write_text("There are seven apples.\n")
    (box.root / "settings.json").write_text(json.dumps(SETTINGS))
    box.sidecar("gates", "import", box.root / "settings.json")
    box.write_offline_config("http://127.0.0.1:9/v1", CONFIG)

    command = box.interpreter, "-m", "adapter.as_the_gateway", *folders
    done = box.run(*command, env={"PYTHONPATH": str(REPO / "tests/e2e")})

    said = json.loads(done.stdout.splitlines()[-1])
    assert ["Read(./private/**)" in read for read, _ in said["results"]] == [True, True]
    assert (box.root / "seen").read_text() == "".join(f"{each} {each}\n" for each in folders)
    edited = ["pears" in (folder / "note.txt").read_text() for folder in (*folders, box.work)]
    assert edited == [True, True, False]
    assert said["keys"] == ["first", "second", "the pool's"]
    assert not box.db.exists() and box.status()["warnings"] == []


def test_a_home_that_has_moved_to_another_store_has_lost_nothing(box):
    box.python("from hermes_state import SessionDB; SessionDB().create_session('old', 'cli')")
    box.sidecar("backup")
    box.sidecar("stop")
    box.write_offline_config("http://127.0.0.1:9/v1", CONFIG)
    for file in box.home.glob("state.db*"):
        file.unlink()

    assert problems(box) == []
    box.sidecar("lease", "take", "any")
    assert not box.db.exists() and box.status()["warnings"] == []
