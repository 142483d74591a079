"""Each row of the adapter's table is taken from a real Hermes in turn, and a chat runs without it.

A seeded sample has a row for each feature. HERMES_TEST_ALL_ROWS=1 takes every row.
"""

import json
import os
import random
import shutil

import pytest
from adapter.witness import prepare
from install.venvs import copy_hermes, site_packages
from support.environments import BINARY, REPO

ALL_ROWS = os.environ.get("HERMES_TEST_ALL_ROWS") == "1"
TESTS = REPO / "tests/e2e"
# A chat does not show these. tests/e2e/state has their tests.
UNSEEN = {"maintenance", "checkpoint_policy"}
ON_THE_PUBLIC_API = {"gates"}
# Without these the editor's tools are not offered by name. test_edit_tools.py reaches them there.
BEHIND_TOOL_SEARCH = {"toolsets", "core_tools"}

TABLE = """
import json
from hermes_sidecar.hermes.symbols import TABLE
print(json.dumps({name: row._asdict() for name, row in TABLE.items()}))
"""


def chats_without(box, cases):
    env = {"PYTHONPATH": str(TESTS), "HERMES_SIDECAR": "off"}
    command = box.interpreter, "-m", "adapter.chat_without", BINARY
    box.run(*command, input=json.dumps(cases), env=env, timeout=None)
    return [json.loads((box.root / f"{number}.json").read_text()) for number in range(len(cases))]


def sample(table, features):
    """For each feature a row that names it, one that no feature needs, and the gates' best."""
    choose = random.Random(11).choice
    groups = [[name for name in table if each in table[name]["features"]] for each in features]
    groups.append([name for name in table if not table[name]["features"]])
    return sorted({"dispatch_hook", *(choose(group) for group in groups if group)})


def doctor_given(box):
    """A function from a survey to what `doctor` then says of the adapter.

    `doctor` takes its survey from a cache until Hermes's files change, and here they never do. So
    the survey of each changed Hermes is put there, in a copy of the environment.
    """
    python, home = copy_hermes(box.interpreter, box.root / "copy"), box.root / "copy-home"
    env = {"HERMES_HOME": str(home), "PATH": str(python.parent)}
    box.sidecar("setup", "--python", python, env=env)
    shutil.rmtree(home / "sidecar")
    cache = site_packages(python) / "hermes_sidecar/__pycache__/survey.json"
    (kept,) = json.loads(cache.read_text())

    def says(survey):
        cache.write_text(json.dumps([kept | {"survey": survey}]))
        report = json.loads(box.sidecar("doctor", "--json", env=env, check=False).stdout)
        findings = [each for each in report["installation"] if each["check"] == "adapter"]
        return [each["message"] for each in findings if each["level"] != "ok"]

    return says


def faults_of(outcome, row, lost):
    """How a chat without a row differs from one in which just the `lost` features are off."""
    if "crash" in outcome:
        return [outcome["crash"]]
    features = {each["name"]: each["reason"] for each in outcome["survey"]["features"]}
    missing = {each["name"] for each in outcome["survey"]["symbols"] if each["state"] == "missing"}
    reported_off = {name for name, reason in features.items() if reason}
    seen_off = features.keys() - UNSEEN - set(outcome["worked"])
    if row in BEHIND_TOOL_SEARCH and "tool_search" in "".join(outcome["evidence"]):
        seen_off -= {"editor_read", "editor_write"}
    checks = {
        "the chat did not finish": outcome["answered"],
        f"the survey misses {sorted(missing)}": row in missing if row else not missing,
        f"reported off: {sorted(reported_off)}": reported_off == lost,
        f"seen to be off: {sorted(seen_off)}": seen_off == lost - UNSEEN,
    }
    faults = [fault for fault, holds in checks.items() if not holds]
    return faults and [*faults, f"expected off: {sorted(lost)}", *outcome["evidence"]]


@pytest.mark.timeout(3600 if ALL_ROWS else 600)
def test_only_the_features_that_need_a_row_go_off_without_it(box):
    prepare(box)
    report = json.loads(box.sidecar("doctor", "--json", check=False).stdout)
    found = {row["name"]: row for row in report["adapter"][0]["symbols"] if row["place"]}
    features = [feature["name"] for feature in report["homes"][0]["features"]]
    table = {
        name: row for name, row in json.loads(box.python(TABLE).stdout).items() if name in found
    }
    rows = list(table) if ALL_ROWS else sample(table, features)
    at_stake = {feature for row in rows for feature in found[row]["features"]}
    assert at_stake >= set(features) - UNSEEN - ON_THE_PUBLIC_API

    whole, *outcomes = chats_without(box, [[], *([found[row]["place"]] for row in rows)])

    doctor = doctor_given(box)
    faults = {"with every row": faults_of(whole, None, set())}
    for row, outcome in zip(rows, outcomes, strict=True):
        # Two rows may name one place, each for its own features.
        gone = [each for each in found.values() if each["place"] == found[row]["place"]]
        faults[row] = faults_of(outcome, row, {name for each in gone for name in each["features"]})
        if not faults[row] and not any(s.startswith(f"{row}:") for s in doctor(outcome["survey"])):
            faults[row].append("doctor does not name it")
    listed = ["\n    ".join([f"{row}:", *found]) for row, found in faults.items() if found]
    assert not listed, "\n".join(listed)
