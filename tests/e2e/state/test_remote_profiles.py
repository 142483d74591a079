"""A root and its profiles in one repository, with real restic."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from support.box import wait_until
from support.restic import restic_path
from support.rows import assert_same, rows

FILES = {
    "SOUL.md": "You are {}.",
    "memories/MEMORY.md": "{} remembers.",
    "skills/tea/SKILL.md": "{} brews.",
    "scripts/wake.sh": "echo {}",
    "cron/jobs.json": '{{"jobs": [{{"name": "{}"}}]}}',
}
# Three homes in one process. The first message of each is then deleted, and lives on in the past.
TALK = """
import sys, time
from pathlib import Path
from hermes_state import SessionDB
homes = [SessionDB(Path(home) / "state.db") for home in sys.argv[2:]]
for db in homes:
    if sys.argv[1] == "later":
        db.delete_session("early")
    db.create_session(sys.argv[1], "cli")
    db.append_message(sys.argv[1], "user", str(db.db_path))
    db.close()
"""


def held(home):
    """The home's files with their modes, and the rows of its databases."""
    paths = [home / name for name in FILES]
    databases = {path.name: rows(path) for path in home.glob("*.db")}
    return {path: (path.read_bytes(), path.stat().st_mode) for path in paths}, databases


def test_a_root_with_three_profiles_is_deleted_whole_and_comes_back(box, set_up_home):
    root, programs = box.home, restic_path()
    box.env["PATH"] += f":{programs}"
    work, play, idle, private = (root / "profiles" / n for n in ("work", "play", "idle", "private"))
    for home in (root, work, play, idle, private):
        for name, text in FILES.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text.format(home.name))
        (home / "scripts/wake.sh").chmod(0o710)
    for home in (work, play, idle, private):
        (home / "sidecar").mkdir()
        shutil.copy(root / "sidecar/enabled", home / "sidecar")
    (work / ".env").write_text("OPENAI_API_KEY=sk-not-shipped\n")
    with closing(sqlite3.connect(root / "kanban.db")) as board, board:
        board.execute("CREATE TABLE tasks AS SELECT 'ship it' AS title")
    (private / "sidecar/config.toml").write_text('[backup]\nremote = ""\n')

    def sidecar(home, *args, **options):
        return box.sidecar(*args, env={"HERMES_HOME": str(home)}, **options)

    # `idle` has never been used, and has neither a state.db nor a daemon.
    box.python(TALK, "early", root, work, play)
    for home in (root, work, play):
        sidecar(home, "history", "--wait")
    box.python(TALK, "later", root, work, play)
    (work / "memories/MEMORY.md").write_text("work has changed its mind.")
    settings = '[backup]\nremote = "~/repository"\n[backup.remote_env]\nRESTIC_PASSWORD = "pw"\n'
    (root / "sidecar/config.toml").write_text(settings)
    for home in (work, root, play):
        sidecar(home, "history", "--wait")
    box.sidecar("stop")
    box.sidecar("serve", "--ensure")
    wait_until((idle / "sidecar/.cache/shipped.json").exists, "the root has had `idle` ship")

    homes = (root, work, play, idle)
    for home in (*homes, private):
        sidecar(home, "stop")
    before = [held(home) for home in homes]
    shutil.rmtree(root)
    shutil.copytree(set_up_home, root)
    env = {"RESTIC_REPOSITORY": str(box.root / "repository")}
    said = box.sidecar("restore", "--from-remote", "--all", env=env, input="pw\ny\n").stdout

    assert "Enter again: .env (OPENAI_API_KEY)" in said
    assert not (work / ".env").exists() and not private.exists()
    assert (root / "sidecar/config.toml").read_text() == settings
    for home, (files, databases) in zip(homes, before, strict=True):
        files_now, databases_now = held(home)
        assert files_now == files and databases_now.keys() == databases.keys()
        for name in databases:
            assert_same(databases_now[name], databases[name], home)
        assert (home / "sidecar/enabled").exists()
        assert not list(home.glob("sidecar/backups/*.db")), "nothing is taken for a loss"
    sidecar(work, "restore", "--session", "early", "--yes")
    assert [row["id"] for row in rows(work / "state.db")["sessions"]] == ["early", "later"]
    sidecar(work, "restore", "--file", "memories/MEMORY.md", "--yes")
    assert (work / "memories/MEMORY.md").read_text() == "work remembers."

    shutil.rmtree(play / "skills")
    shutil.rmtree(play / "sidecar/backups/files")
    sidecar(play, "restore", "--from-remote", "--file", "skills", "--yes")
    assert (play / "skills/tea/SKILL.md").read_text() == "play brews."


def test_a_renamed_profile_and_an_idle_one_come_back_where_the_settings_no_longer_fit(
    box, set_up_home
):
    root, nas, password = box.home, box.root / "nas", box.root / "password"
    work, job, young = (root / "profiles" / name for name in ("work", "job", "young"))
    box.env["PATH"] += f":{restic_path()}"
    password.write_text("pw")
    settings = f'remote = "{nas}"\nremote_env.RESTIC_PASSWORD_FILE = "{password}"\n'
    (root / "sidecar/config.toml").write_text("[backup]\n" + settings)

    def stop(home):
        box.sidecar("stop", env={"HERMES_HOME": str(home)})

    def ship(home):
        box.sidecar("history", "--wait", env={"HERMES_HOME": str(home)})
        stop(home)

    def begin(home):
        if home != root:
            (home / "sidecar").mkdir(parents=True)
            shutil.copy(root / "sidecar/enabled", home / "sidecar")
        box.python(TALK, "early", home)
        ship(home)

    begin(root)
    begin(work)
    time = datetime.now(UTC).isoformat()
    work.rename(job)
    begin(young)
    # A program that starts no daemon writes to `job`, and only the root is used afterwards.
    box.python(TALK, "later", job, env={"HERMES_SIDECAR": "off"})
    box.sidecar("serve", "--ensure")
    for home in (job, young):
        wait_until((home / "sidecar/.cache/shipped-by-root").exists, "the root has had it ship")
    for home in (root, job, young):
        stop(home)
    before = rows(job / "state.db")
    ship(shutil.copytree(job, job.with_name("copy")))

    shutil.rmtree(root)
    shutil.copytree(set_up_home, root)
    password.unlink()
    env = {"RESTIC_REPOSITORY": str(nas.rename(box.root / "usb")), "RESTIC_PASSWORD": "pw"}
    restore = "restore", "--from-remote", "--all", "--yes"
    said = box.sidecar(*restore, "--at", time, env=env).stdout
    assert "Leaving out the profile young" in said and f"for restic: {password}" in said
    assert sorted(path.name for path in root.glob("profiles/*")) == ["copy", "job"]
    listed = json.loads(box.run("restic", "snapshots", "--json", env=env).stdout)
    of_root = [each["id"] for each in listed if "profile=default" in each["tags"]]
    box.sidecar(*restore, of_root[-1], env=env)
    assert_same(rows(job / "state.db"), before)
    assert young.exists() and not work.exists()
    password.write_text("pw")
    assert box.sidecar("history", "--wait", check=False).returncode == 1 and not nas.exists()
