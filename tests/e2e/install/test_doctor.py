"""`doctor` finds each fault that it claims to find, and the remedy that it names works."""

import json
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from install.venvs import copy_hermes, site_packages
from install.writer import Writer
from support.environments import BINARY, at_least
from support.mounts import with_mounts
from support.processes import suspend

DAY = 24 * 3600
NO_HEALING = "[history]\nheal = false\n"
HISTORY = """
    from hermes_state import SessionDB
    db = SessionDB()
    db.create_session("s", "cli")
    for number in range(40):
        db.append_message("s", "user", f"private words {number} " * 20)
    db.close()
"""


def findings(box, prefix=(), **options):
    done = box.run(*prefix, BINARY, "doctor", "--json", check=False, **options)
    report = json.loads(done.stdout)
    found = report["installation"] + [each for home in report["homes"] for each in home["findings"]]
    assert all(each["remedy"] for each in found if each["level"] != "ok")
    assert report["ok"] == all(each["level"] != "problem" for each in found)
    assert done.returncode == (0 if report["ok"] else 1)
    return found


def problems(box, **options):
    """Each failed check's messages and remedies."""
    failed = {}
    for each in findings(box, **options):
        if each["level"] == "problem":
            text = f"{each['message']} {each['remedy']}\n"
            failed[each["check"]] = failed.get(each["check"], "") + text
    return failed


@pytest.fixture
def used_box(box):
    box.python(HISTORY)
    return box


def test_a_healthy_home_passes_and_the_report_is_fit_to_share(box):
    assert problems(box) == {}
    assert not box.db.exists()
    box.python(HISTORY)
    box.sidecar("backup")
    box.sidecar("stop")

    report = box.sidecar("doctor").stdout

    for fact in ("Hermes 0.", "4 of 4 live", "are sound", "WAL", "free", "last good one"):
        assert fact in report
    assert "private words" not in report
    assert report.endswith("Nothing needs attention.\n")
    assert not box.status()["running"]


def test_a_profile_that_is_not_covered(box):
    (box.home / "profiles/later").mkdir(parents=True)

    done = box.sidecar("doctor", check=False)

    assert done.returncode == 1
    before, after = done.stdout.split(str(box.home / "profiles/later"))
    assert "PROBLEM" not in before
    assert "not covered" in after and "hermes-sidecar setup" in after


def test_settings_that_turn_parts_off(box):
    (box.home / "config.yaml").write_text("plugins: {disabled: [hermes-sidecar]}")
    (box.home / "sidecar/config.toml").write_text("\n[backup]\nkeep = 'three'\n")

    found = problems(box, env={"HERMES_SIDECAR": "off"})

    assert "plugins.disabled" in found["plugin"]
    assert "config.toml, line 3" in found["settings"]
    assert "HERMES_SIDECAR" in found["switch"]


def test_broken_gates(box):
    (box.home / "sidecar/gates").mkdir()
    (box.home / "sidecar/gates/mine.json").write_text('{"hooks": [')
    assert "mine.json" in problems(box)["gates"]


def test_a_damaged_installation(own_box):
    box, site = own_box, site_packages(own_box.interpreter)
    box.setup()

    (site / "hermes_sidecar.pth").unlink()
    (site / "hermes_sidecar/plugin/editor.py").write_text("raise OSError('cut short')")
    shutil.rmtree(site / "hermes_sidecar/plugin/editor", ignore_errors=True)
    found = problems(box)
    assert "hermes_sidecar.pth" in found["shim"]
    assert "another build" in found["package"]
    assert "cut short" in found["plugin"]

    shutil.rmtree(site / "hermes_sidecar")
    assert "not installed" in problems(box)["package"]

    box.sidecar("setup")
    assert problems(box) == {}

    shutil.rmtree(box.interpreter.parents[1])
    assert "cannot find Hermes" in problems(box, env={"PATH": ""})["hermes"]


def rename(modules, name):
    for module in list(modules):
        source = module.read_text()
        if name in source:
            # The file is a hard link into the shared environment.
            module.unlink()
            module.write_text(source.replace(name, "_renamed"))


def test_a_hermes_that_has_changed(own_box, python, tmp_path):
    box, site = own_box, site_packages(own_box.interpreter)
    box.setup()
    assert all(feature["on"] for feature in box.status()["features"])
    rename(site.glob("tools/delegate_tool*.py"), "_resolve_delegation_credentials")
    rename(site.glob("hermes_state*.py"), "_execute_write")
    another = copy_hermes(python, tmp_path / "another")

    found = findings(box, env={"PATH": str(another.parent)})

    def said(check, level):
        return " ".join(f["message"] for f in found if (f["check"], f["level"]) == (check, level))

    assert "resolve_subagent_credentials: cannot find" in said("adapter", "problem")
    assert "write_transaction: cannot find" in said("adapter", "problem")
    assert "pre_delegation_credentials" in said("hooks", "problem")
    assert "_execute_write" in said("shim", "problem")
    assert str(another) in said("hermes", "note")
    remedies = [each["remedy"] for each in found if each["level"] == "problem"]
    assert all(remedy.startswith("Upgrade hermes-sidecar") for remedy in remedies)
    off = {feature["name"] for feature in box.status()["features"] if not feature["on"]}
    assert {"state", "pre_db_checkpoint", "pre_delegation_credentials"} <= off
    assert not off & {"gates", "leases", "editor_write"}
    assert (
        "off: pre_delegation_credentials: cannot find" in box.sidecar("setup", check=False).stdout
    )


def test_a_process_that_holds_the_database_itself(used_box):
    proxied, stock = Writer(used_box), Writer(used_box, env={"HERMES_SIDECAR": "off"})

    found = problems(used_box)

    assert list(found) == ["holders"]
    assert f"(pid {stock.process.pid})" in found["holders"]
    assert found["holders"].count("(pid") == 1
    proxied.finish()


def test_a_daemon_that_does_not_answer(box):
    box.sidecar("lease", "take", "any")
    pid = box.status()["pid"]
    suspend(pid)
    try:
        assert str(pid) in problems(box)["daemon"]
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_damaged_page_and_a_missing_database(used_box):
    box = used_box
    (box.home / "sidecar/config.toml").write_text(NO_HEALING)
    box.sidecar("backup")
    with closing(sqlite3.connect(box.db)) as db:
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name='messages'").fetchone()
    with open(box.db, "r+b") as file:
        file.seek((root - 1) * 4096)
        file.write(b"\xff" * 4096)

    assert "hermes-sidecar restore" in problems(box)["integrity"]
    # The history fails on the damage too, which must not outlast the restore.
    box.sidecar("history", "--wait", check=False)
    box.db.unlink()
    assert "missing" in problems(box)["integrity"]

    box.sidecar("restore", "--yes")
    assert problems(box) == {}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE messages_fts_data SET block = zeroblob(length(block)) WHERE id > 10",
        # From 0.20 an index keeps no copy of the text.
        "UPDATE messages_fts_trigram_data SET block = zeroblob(length(block)) WHERE id > 10"
        if at_least(20)
        else "UPDATE messages_fts_trigram_content SET c0 = 'other words' WHERE id = 3",
    ],
)
def test_a_damaged_full_text_index(used_box, damage):
    (used_box.home / "sidecar/config.toml").write_text(NO_HEALING)
    with closing(sqlite3.connect(used_box.db)) as db, db:
        db.execute(damage)

    assert "hermes sessions repair" in problems(used_box)["integrity"]

    used_box.hermes("sessions", "repair")
    assert problems(used_box) == {}


def test_a_wal_that_a_reader_pins(used_box):
    with closing(sqlite3.connect(used_box.db)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM messages")
        with closing(sqlite3.connect(used_box.db)) as writer:
            writer.execute("CREATE TABLE filler AS SELECT zeroblob(70 << 20)")
        assert "checkpoint --mode truncate" in problems(used_box)["size"]

        reader.rollback()
        used_box.sidecar("checkpoint", "--mode", "truncate")
        assert used_box.wal.stat().st_size == 0


def test_too_little_space_for_a_backup(used_box):
    # A hole takes no space, and SQLite reads only the pages that the header counts.
    os.truncate(used_box.db, shutil.disk_usage(used_box.home).total)
    try:
        assert "a backup needs" in problems(used_box)["space"]
    finally:
        used_box.db.unlink()


def test_backups_that_have_stopped(used_box):
    box, long_ago = used_box, time.time() - 10 * DAY
    os.utime(box.home / "sidecar/enabled", (long_ago, long_ago))
    assert problems(box) == {}, "the history takes their place"
    (box.home / "sidecar/config.toml").write_text("[backup]\nevery_hours = 24\n")
    assert "none yet" in problems(box)["backup"]

    stamp = time.strftime("%Y%m%dT%H%M%S.000Z", time.gmtime(long_ago))
    os.rename(
        box.sidecar("backup").stdout.strip(), box.home / f"sidecar/backups/state-{stamp}-daily.db"
    )
    assert "hermes-sidecar backup" in problems(box)["backup"]

    os.utime(box.db, (long_ago, long_ago))
    assert problems(box) == {}, "an idle home needs no newer backup"


def test_a_home_on_a_network_file_system(bare_box):
    # What the kernel shows for an sshfs mount. No server stands behind it.
    script = """
        mount -i -t fuse.sshfs -o fd=3,rootmode=40000,user_id=0,group_id=0 box: "$1" 3<>/dev/fuse
        shift; "$@"
    """
    assert "file_system" not in problems(bare_box)
    found = problems(bare_box, prefix=with_mounts(script, bare_box.home))
    assert "fuse.sshfs" in found["file_system"] and "local disk" in found["file_system"]


def test_a_warning_of_the_running_daemon(box):
    (box.home / "sidecar/sidecar.db").write_bytes(b"not a database" * 100)
    box.sidecar("lease", "take", "any")
    assert "sidecar.db" in problems(box)["daemon"]
