"""A Hermes that has moved its code has every feature. One that renames its guards has most."""

import subprocess

import pytest
from adapter.moving import STORE, moved_hermes, pull
from adapter.witness import FORBIDDEN, assert_a_chat_has_every_feature, features_off, prepare
from support import drive_hermes
from support.box import Box, wait_until
from support.drive_hermes import MockModel, calling
from support.environments import GIVEN, NEWEST, VERSION
from support.processes import wait_for_exit

pytestmark = pytest.mark.skipif(
    bool(GIVEN) or VERSION != NEWEST, reason="the rewriting is made for the newest pinned Hermes"
)

OPEN_THE_STORE = "from hermes_agent.persistence.holder import StoreHolder; db = StoreHolder()"


@pytest.fixture
def moved(tmp_path, python):
    interpreter, checkout = moved_hermes(python, tmp_path)
    box = Box(tmp_path / "user", interpreter)
    box.checkout, box.env["PATH"] = checkout, f"{interpreter.parent}:/usr/bin:/bin"
    box.sidecar("setup")
    box.config = prepare(box)
    yield box
    box.close()


def test_a_chat_has_every_feature_and_no_descriptor(moved):
    box = moved
    assert_a_chat_has_every_feature(box, box.config)

    vacuum = """
        from hermes_agent.hermes_cli.plugins import discover_plugins
        from hermes_agent.persistence.admin import MaintenanceAdmin
        discover_plugins()
        MaintenanceAdmin().vacuum()
    """
    box.python(vacuum)
    assert "pre_db_checkpoint vacuum" in (box.root / "seen").read_text()


class StoppingModel(MockModel):
    """Stops the daemon in the middle of the turn."""

    box = None

    def take_turn(self, request, authorization):
        if len(self.pending) == 2:
            assert "not running" not in self.box.sidecar("stop").stdout
        return super().take_turn(request, authorization)


def test_with_the_guards_renamed_by_a_pull_hermes_opens_the_file_and_keeps_the_rest(moved):
    box, guards = moved, ["_db_file_was_replaced", "_wal_generation_was_lost"]
    pull(box.checkout / STORE, lambda text: text.replace(guards[0], "_a").replace(guards[1], "_b"))

    script = [calling("terminal", command="echo before"), FORBIDDEN, {"text": "Done."}]
    hermes = box.interpreter.with_name("hermes")
    with StoppingModel(script) as model:
        model.box = box
        drive_hermes.write_home(hermes, box.home, model.url, box.config)
        done = box.run(hermes, "chat", "--quiet", "-q", "Follow the script.", "-t", "terminal")

    assert f"cannot find {guards[0]}" in done.stderr
    messages = "SELECT role || ': ' || coalesce(content, '') FROM messages ORDER BY id"
    stored = box.stored(messages)
    roles = [message.partition(":")[0] for message in stored]
    assert roles == ["user", *["assistant", "tool"] * 2, "assistant"]
    assert "before" in stored[2] and "The gate says no" in stored[4] and "Done." in stored[5]

    (session,) = box.stored("SELECT id FROM sessions")
    box.sidecar("history", "--wait")
    box.hermes("sessions", "delete", session, "--yes")
    assert box.stored(messages) == []
    box.sidecar("restore", "--session", session, "--yes")
    assert box.stored(messages) == stored

    off = features_off(box)
    assert off.keys() == {"state", "maintenance", "checkpoint_policy", "pre_db_checkpoint"}
    assert guards[0] in off["state"] and "still keeps the history" in off["state"]
    assert "will open state.db itself" in box.sidecar("setup").stdout
    assert_the_daemon_lives_as_long_as_hermes(box)


def assert_the_daemon_lives_as_long_as_hermes(box):
    box.sidecar("stop")
    (box.home / "sidecar/config.toml").write_text("[daemon]\nidle_exit_seconds = 1\n")
    code = f"{OPEN_THE_STORE}\nwhile not print(flush=True): db.create_session(input(), 'cli')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    hermes = box.spawn(box.interpreter, "-c", code, **pipes)
    hermes.stdout.readline()
    first = box.status()["pid"]
    with pytest.raises(subprocess.TimeoutExpired):
        hermes.wait(3)
    assert first and box.status()["pid"] == first

    box.sidecar("stop")
    hermes.stdin.write(b"after-the-stop\n")
    second = wait_until(lambda: box.status()["pid"], "a write has brought the daemon back")
    hermes.kill()
    wait_for_exit(second)
