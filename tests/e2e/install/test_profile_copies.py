"""A copy of a profile gets our settings and gates, but none of our records of the original."""

import json
import shutil
import tarfile

import pytest
from support.lab import Hermes, Lab

SECRET = "zqxjkv"


def at(home, **more):
    return {"env": {"HERMES_HOME": str(home), **more}}


def start_chat(box, home, session, text, **env):
    hermes = Hermes(Lab(box), **at(home, **env))
    hermes.value("db.create_session(arg, 'cli')", session)
    hermes.value("db.append_message(arg[0], 'user', arg[1])", [session, text])
    return hermes


def warnings(box, home):
    box.sidecar("history", "--wait", **at(home))
    return json.loads(box.sidecar("status", "--json", **at(home)).stdout)["warnings"]


def offers_the_chat(box, home):
    done = box.sidecar("restore", "--session", "private", input="n\n", check=False, **at(home))
    return "Restoring" in done.stdout


@pytest.fixture
def work(box):
    """A profile in which a deleted conversation is in each kind of record."""
    home = box.home / "profiles/work"
    home.mkdir(parents=True)
    (home / "config.yaml").write_text("{}\n")
    hermes = start_chat(box, home, "private", SECRET)
    (home / "sidecar/config.toml").write_text("[history]\nkeep_days = 30\n")
    box.sidecar("history", "--wait", **at(home))
    box.sidecar("backup", **at(home))
    control = "from hermes_sidecar import control; control.request(*arg)"
    hermes.run(control, [str(home), {"op": "publish_transcript", "session": "private"}])
    (box.work / "notes.txt").write_text(SECRET)
    edit = json.dumps({"path": "notes.txt", "find": SECRET, "replace": "nothing"})
    box.sidecar("edit", "patch", input=edit, **at(home))
    hermes.value("db.delete_session('private')")
    hermes.close()
    assert {"backups", "sidecar.db", ".cache"} < {it.name for it in (home / "sidecar").iterdir()}
    return home


def test_export_and_clone_carry_no_record(box, work):
    box.hermes("profile", "export", "work", "-o", "work.tar.gz")
    with tarfile.open(box.work / "work.tar.gz") as archive:
        ours = {name for name in archive.getnames() if name.startswith("work/sidecar/")}
    assert ours == {"work/sidecar/enabled", "work/sidecar/config.toml"}

    box.hermes("profile", "create", "twin", "--clone-all", "--clone-from", "work", "--no-alias")
    twin = box.home / "profiles/twin"
    assert not [*twin.glob("sidecar/backups*"), *twin.glob("sidecar/sidecar.db*")]
    assert not [it for it in twin.rglob("*") if it.is_file() and SECRET.encode() in it.read_bytes()]
    assert "keep_days = 30" in (twin / "sidecar/config.toml").read_text()
    start_chat(box, twin, "new", "hello").close()
    assert warnings(box, twin) == [] and not offers_the_chat(box, twin)
    assert offers_the_chat(box, work)


def test_an_export_leaves_out_the_remote_and_a_clone_keeps_it(box, work):
    box.sidecar("stop", **at(work))
    settings = f'[backup]\nremote = "{box.root}/{SECRET}"\n'
    (work / "sidecar/config.toml").write_text(settings)
    done = box.hermes("profile", "export", "work", "-o", "work.tar.gz")
    with tarfile.open(box.work / "work.tar.gz") as archive:
        ours = {name for name in archive.getnames() if name.startswith("work/sidecar/")}
    assert ours == {"work/sidecar/enabled"} and "lacks sidecar/config.toml" in done.stderr

    box.hermes("profile", "create", "twin", "--clone-all", "--clone-from", "work", "--no-alias")
    assert (box.home / "profiles/twin/sidecar/config.toml").read_text() == settings


def test_a_clone_made_without_us_is_told_from_a_whole_copy_and_from_a_move(box, work):
    hermes = start_chat(box, work, "old", "hello")
    hermes.run("db._conn.execute('UPDATE sessions SET started_at = started_at - 60')")
    hermes.close()
    box.sidecar("stop", **at(work))
    unused, used, whole, moved = (work.with_name(name) for name in ("a", "b", "c", "d"))
    for clone in (unused, used):
        shutil.copytree(work, clone, ignore=shutil.ignore_patterns("state.db*"))
    start_chat(box, used, "new", "hello", HERMES_SIDECAR="off").close()
    start_chat(box, unused, "new", "hello").close()
    for clone in (unused, used):
        assert warnings(box, clone) == [] and not offers_the_chat(box, clone)
        assert list(clone.glob("sidecar/backups-inherited-*/backups/*-manual.db"))

    shutil.copytree(work, whole)
    assert warnings(box, whole) == [] and offers_the_chat(box, whole)

    work.rename(moved)
    for file in moved.glob("state.db*"):
        file.unlink()
    start_chat(box, moved, "new", "hello").close()
    assert "lost" in str(warnings(box, moved)) and offers_the_chat(box, moved)
