"""Each alert arrives once: on a real gateway's home channel, in a terminal chat, and in the log."""

import json
import os
import pty
import select
import shutil
import time
from contextlib import suppress

from alerts.chat_service import ChatService
from support.box import wait_until
from support.drive_hermes import MockModel
from support.environments import at_least
from support.lab import Hermes, Lab

SECRET = "lisbon"
OFTEN = "[alerts]\nevery_seconds = 1\n"
# Without an answer, an interactive chat starts with this question.
NO_METRICS = {"telemetry": {"shared_metrics": {"enabled": False, "offer_version": 2}}}
# Words by which each alert is known.
HEALED, LOSS, REACH = "has been healed", "lost messages", "oldest part"
SHIPPING, MANIFEST, FEATURE = "no shipment", "manifest has a mistake", "now installed: leases"


def break_manifest(home, name=SECRET):
    (home / "sidecar/gates").mkdir(exist_ok=True)
    path = home / f"sidecar/gates/{name}.json"
    path.write_text(json.dumps({SECRET: []}))
    return path


def lose_messages(lab):
    """Another program puts an old copy in the database's place."""
    old = shutil.copy(lab.db, lab.box.work)
    hermes = Hermes(lab)
    hermes.append(30)
    lab.box.sidecar("history", "--wait")
    hermes.close()
    lab.box.sidecar("stop")
    shutil.copy(old, lab.db)


def fail_to_ship_for_a_day(box):
    remote = f'[backup]\nremote = "/{SECRET}"\nremote_env = {{ PATH = "/{SECRET}" }}\n'
    (box.home / "sidecar/config.toml").write_text(OFTEN + remote)
    box.sidecar("history", "--wait", check=False)
    assert SHIPPING not in box.sidecar("plugin", "status").stdout, "one failure is no alert"
    box.sidecar("stop")
    receipt = box.home / "sidecar/.cache/shipped.json"
    failed = json.loads(receipt.read_text())
    assert failed["failing_since"]
    then = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 25 * 3600))
    receipt.write_text(json.dumps(failed | {"failing_since": then}))


def lose_a_feature(box, home):
    """What the survey of an updated Hermes would say. tests/e2e/adapter has real ones."""
    box.sidecar("status", env={"HERMES_HOME": str(home)})
    cache = home / "sidecar/.cache/surveys.json"
    (kept,) = json.loads(cache.read_text())
    leases = next(each for each in kept["survey"]["features"] if each["name"] == "leases")
    leases["reason"] = f"cannot load /{SECRET}"
    cache.write_text(json.dumps([kept]))


def logged(box):
    return "".join(log.read_text() for log in box.home.glob("**/logs/errors.log"))


def start_gateway(box, service, topics):
    service.listeners.clear()
    gateway = box.spawn(box.interpreter.with_name("hermes"), "gateway", "run")
    wait_until(lambda: set(topics) <= set(service.listeners), "the gateway listens", 200)
    return gateway


def test_each_alert_reaches_the_home_channel_once(box):
    box.write_offline_config("http://127.0.0.1:9/v1")
    # `work` has a home channel of its own, and `play` has none.
    profiles = [box.home / "profiles" / name for name in ("work", "play") if at_least(22)]
    for profile in profiles:
        profile.mkdir(parents=True)
        shutil.copy(box.home / "config.yaml", profile)
    box.setup()
    for home in [box.home, *profiles]:
        (home / "sidecar/config.toml").write_text(OFTEN)
        lose_a_feature(box, home)
    lab = Lab(box)
    lab.seed(3)
    lose_messages(lab)
    fail_to_ship_for_a_day(box)
    (box.home / "sidecar/.cache/reach-lost").write_text(f"it gave up its oldest part: {SECRET}")

    with ChatService() as service:
        topics = dict(zip(["root", "work"], [box.home, *profiles], strict=False))
        for topic, home in topics.items():
            (home / ".env").write_text(service.settings(topic))

        def heard(words, topic="root"):
            return "\n".join(service.received[topic]).count(words)

        def hears(words, times=1, topic="root"):
            wait_until(lambda: heard(words, topic) >= times, f"{topic} hears {words!r}", 120)

        # A message that is refused is not lost.
        service.is_down = True
        gateway = start_gateway(box, service, topics)
        wait_until(lambda: sum(LOSS in text for text in service.refused) > 1, "it tries again", 120)
        service.is_down = False
        for words in (LOSS, REACH, SHIPPING, FEATURE):
            hears(words)

        # Nobody is chatting.
        box.sidecar("history", "--wait", check=False)
        box.db.unlink()
        box.sidecar("history", "--wait", check=False)
        hears(HEALED)
        manifest = break_manifest(box.home)
        hears(MANIFEST)
        marks = box.home / "sidecar/.cache/alerts"
        wait_until(lambda: any(marks.glob("settings-*.ntfy-*")), "the delivery is recorded")
        gateway.kill()
        gateway.wait()

        start_gateway(box, service, topics)
        # What is new arrives, and with it would come anything that was told again.
        (box.home / "sidecar/gates/second.json").write_text("{")
        hears(MANIFEST, 2)
        (box.home / "sidecar/gates/second.json").unlink()
        manifest.unlink()
        every = "**/alerts/settings-*"
        wait_until(lambda: not any(box.home.glob(every)), "the mistakes are known to be over")
        break_manifest(box.home)
        hears(MANIFEST, 3)
        counts = {words: heard(words) for words in (HEALED, LOSS, REACH, SHIPPING, FEATURE)}
        assert counts == dict.fromkeys(counts, 1) and heard(MANIFEST) == 3, service.received
        assert [logged(box).count(words) for words in (HEALED, LOSS, REACH, SHIPPING)] == [1] * 4

        if profiles:
            for profile in profiles:
                (profile / "sidecar/config.toml").write_text(f"{OFTEN}{SECRET} = 1\n")
            hears("(profile work): config.toml has a mistake", topic="work")
            hears("(profile play): config.toml has a mistake")
            assert heard("--profile work") == heard(HEALED, "work") == 0
            assert heard(FEATURE, "work") == heard(FEATURE) == 1

        service.say("root", "/sidecar")
        hears("something needs attention")
        (status,) = (text for text in service.received["root"] if "needs attention" in text)
        assert "you can go back" in status and SHIPPING in status and "off: leases" in status
        everything = str(service.received).lower()
        assert SECRET not in everything and str(box.root).lower() not in everything


class Terminal:
    """An interactive `hermes chat`."""

    def __init__(self, box):
        self.keyboard, screen = pty.openpty()
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], screen)
        hermes, env = box.interpreter.with_name("hermes"), {"TERM": "xterm", "COLUMNS": "400"}
        self.process = box.spawn(hermes, "chat", "-t", "file", env=env, **ends)
        os.close(screen)
        self.output = b""

    @property
    def shown(self):
        return self.output.decode(errors="replace")

    def wait_for(self, words, pressing=b""):
        def has_appeared():
            with suppress(OSError):
                while select.select([self.keyboard], [], [], 0.1)[0]:
                    self.output += os.read(self.keyboard, 65536)
                    if words in self.shown:
                        break
                os.write(self.keyboard, pressing)
            return words in self.shown

        try:
            wait_until(has_appeared, f"the terminal shows {words!r}", 120)
        except AssertionError:
            print(self.shown)
            raise

    def enter(self, line, until):
        os.write(self.keyboard, line.encode())
        self.wait_for(line)
        # An Enter that comes too soon after the text counts as part of a paste.
        self.wait_for(until, pressing=b"\r")


def test_the_terminal_hears_once_and_not_when_alerts_are_off(box):
    settings = box.home / "sidecar/config.toml"
    settings.write_text(OFTEN)
    manifest = break_manifest(box.home, "mine")
    with MockModel([{"text": f"Answer {number}."} for number in range(3)]) as model:
        # Otherwise a line that comes just as a turn ends interrupts it, and Hermes drops the line.
        box.write_offline_config(model.url, NO_METRICS | {"display": {"busy_input_mode": "queue"}})
        terminal = Terminal(box)
        terminal.wait_for("❯")
        wait_until(lambda: MANIFEST in logged(box), "the log has the alert")
        for number in range(2):
            terminal.enter(f"Question {number}.", f"Answer {number}.")
        terminal.enter("/sidecar", "Copy off the machine")
    assert terminal.shown.count(f"{manifest.name}, line 1") == 1, terminal.shown
    assert logged(box).count(MANIFEST) == 1
    assert "hermes-sidecar status" not in json.dumps(model.requests)

    assert json.loads(box.sidecar("plugin", "alerts").stdout)["alerts"]
    settings.write_text("[alerts]\nenabled = false\n")
    assert json.loads(box.sidecar("plugin", "alerts").stdout)["alerts"] == []


def test_status_check_fails_only_while_something_needs_attention(box):
    def check(**options):
        return box.sidecar("status", "--check", check=False, **options).returncode

    (box.home / "sidecar/.cache/healed").write_text("state.db was healed")
    assert check() == 0 and "all is well" in box.sidecar("plugin", "status").stdout
    assert check(env={"HERMES_SIDECAR": "off"}) == 1
    manifest = break_manifest(box.home)
    assert check() == 1 and box.sidecar("status").returncode == 0
    done = box.sidecar("status", "--check", "--json", check=False)
    assert done.returncode == 1 and manifest.name in str(json.loads(done.stdout)["warnings"])
    manifest.unlink()
    assert check() == 0
    lose_a_feature(box, box.home)
    assert check() == 1 and not box.status()["running"]
