"""Hermes's search indexes: one that has lost rows, and the one for CJK."""

import json
import subprocess
from pathlib import Path

import pytest
from support.environments import REPO, at_least
from support.lab import Hermes
from support.processes import holders

pytestmark = pytest.mark.skipif(not at_least(22), reason="these are the indexes of Hermes 0.22")


def test_an_emptied_index_is_reported_and_vacuum_rebuilds_it(lab):
    box, hermes = lab.box, Hermes(lab)
    found = f"len(db.search_messages({lab.acknowledged[0]!r}))"
    # Neither of these goes into the trigram index.
    hermes.run("db.create_session('job', 'cron'); db.append_message('job', 'user', 'tick')")
    hermes.run("db.append_message('s', 'tool', 'output', tool_name='terminal')")
    box.sidecar("backup")

    empty = "INSERT INTO messages_fts(messages_fts) VALUES('delete-all')"
    hermes.run("db._conn.execute(arg)", empty)
    gap = "5 of 5 rows are missing from the FTS5 index messages_fts"
    backup = box.sidecar("backup", check=False)
    assert backup.returncode == 1 and gap in backup.stderr and "has every message" in backup.stderr
    assert len(list(box.home.glob("sidecar/backups/*-manual.db"))) == 2
    doctor = box.sidecar("doctor", check=False)
    assert doctor.returncode == 1 and gap in doctor.stdout and "sidecar vacuum" in doctor.stdout
    assert gap in box.sidecar("status").stdout

    box.sidecar("vacuum")
    assert hermes.value(found) == 1 and not lab.errors
    assert "damaged" not in box.sidecar("status").stdout
    box.sidecar("backup")


COMPARE_CJK = "INSERT INTO messages_fts_cjk(messages_fts_cjk, rank) VALUES('integrity-check', 1)"


@pytest.fixture(scope="module")
def headers():
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host]
    packages = json.loads(subprocess.check_output(command, cwd=REPO))["packages"]
    (manifest,) = (it["manifest_path"] for it in packages if it["name"] == "libsqlite3-sys")
    return Path(manifest).with_name("sqlite3")


def install_tokenizer(box, headers, width):
    """Hermes's wheel lacks the extension, so this builds one that does what that is read to do."""
    (box.home / "lib").mkdir()
    source, library = Path(__file__).with_name("fts5_cjk.c"), box.home / "lib/libfts5_cjk.so"
    box.run("cc", "-shared", "-fPIC", f"-I{headers}", f"-DWIDTH={width}", "-o", library, source)


def test_the_cjk_index_is_served_restored_and_forgotten(lab, headers):
    box = lab.box
    lab.db.unlink()
    install_tokenizer(box, headers, width=2)
    hermes = Hermes(lab)
    for session, text in [("kept", "내일 캘린더 회의"), ("gone", "这个项目很重要")]:
        hermes.run("db.create_session(arg[0], 'cli')", [session])
        hermes.run("db.append_message(arg[0], 'user', arg[1])", [session, text])
    found = "[hit['session_id'] for hit in db.search_messages(arg)]"
    assert hermes.value("db._fts_cjk_available") and hermes.value(found, "项目") == ["gone"]
    assert holders(lab.db) == {box.status()["pid"]} and not box.status()["warnings"]
    hermes.run(
        "from hermes_sidecar.hermes import tokenizer as t; other = sqlite3.connect(db.db_path)"
    )
    assert hermes.value("t.tokens_of_sample(other) == t.TOKENS and not other.direct_connection")

    box.sidecar("history", "--wait")
    hermes.run("db.delete_session('gone')")
    box.sidecar("restore", "--session", "gone", "--yes")
    assert hermes.value(found, "项目") == ["gone"]
    hermes.run("db.delete_session('gone')")
    box.sidecar("forget", "gone", "--yes")
    box.sidecar("backup")

    # A connection that loses the daemon loads the extension, and goes on with the same index.
    box.sidecar("stop")
    lock = lab.home / "sidecar/.cache/lock"
    lock.unlink()
    lock.mkdir()
    hermes.run("db.append_message('kept', 'user', '東京のカレンダー')")
    hermes.run("db._conn.execute(arg)", COMPARE_CJK)
    assert not hermes.is_proxied() and hermes.value(found, "東京") == ["kept"] and not lab.errors
    lock.rmdir()


def test_another_tokenizer_runs_in_hermes_and_keeps_its_caution_about_wal_mode(lab, headers):
    lab.db.unlink()
    install_tokenizer(lab.box, headers, width=3)
    hermes = Hermes(lab, connect=False)
    hermes.run("sqlite3.sqlite_version_info = (3, 50, 4); db = SessionDB()")
    assert hermes.value("db._conn.execute('PRAGMA journal_mode').fetchone()[0]") == "delete"
    assert not hermes.is_proxied() and "load_extension" in lab.box.status()["warnings"][0]
    hermes.close()

    lab.db.unlink()
    (lab.home / "lib/libfts5_cjk.so").unlink()
    hermes = Hermes(lab, connect=False)
    hermes.run("sqlite3.sqlite_version_info = (3, 50, 4); db = SessionDB()")
    assert hermes.value("db._conn.execute('PRAGMA journal_mode').fetchone()[0]") == "wal"
