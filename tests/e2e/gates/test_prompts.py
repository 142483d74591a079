"""A denied prompt reaches neither the model nor the disk, whichever way it comes in."""

import json
import subprocess

import pytest
from support.box import wait_until
from support.drive_hermes import MockModel, calling
from support.environments import at_least

SECRET = "swordfish-4711"
GUARD = {
    "name": "guard",
    "event": "UserPromptSubmit",
    "command": "if grep -q swordfish; then echo That is a password. >&2; exit 2; fi; echo '{a} b'",
}
START = {"name": "start", "event": "SessionStart", "command": "echo Welcome.", "transcript": True}
TITLES = {"auxiliary": {"title_generation": {"enabled": True}}}


def files_with_the_secret(box):
    box.sidecar("stop")
    # The ledger has the command line of each Hermes process, and so the text after `-q`.
    files = (p for p in box.home.rglob("*") if p.is_file() and p.name != "spawn-ledger.json")
    return [path for path in files if SECRET.encode() in path.read_bytes()]


def test_a_denied_prompt_is_withheld_on_any_hermes(live):
    live.add(GUARD | {"transcript": True})
    script = [calling("terminal", command="touch ran")]
    # Without --quiet it takes the interactive chat's way, which stores a prompt as it closes.
    chat = live.box.chat(script, prompt=f"Log in with {SECRET}.", config=TITLES, args=())
    assert "[guard] That is a password." in chat.stdout
    assert chat.requests == [] and not (live.box.work / "ran").exists()
    assert [entry["decision"] for entry in live.log()] == ["deny"]
    assert files_with_the_secret(live.box) == []


class Desktop:
    """The server behind Hermes's terminal UI and desktop app, on its own protocol."""

    def __init__(self, box):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = box.spawn(box.interpreter, "-m", "tui_gateway.entry", **pipes)
        self.events = (json.loads(line) for line in self.process.stdout)
        self.send("session.create")
        self.session = self.result("session.create")["session_id"]

    def send(self, method, **params):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def result(self, method):
        return next(said for said in self.events if said.get("id") == method)["result"]

    def submit(self, text):
        self.send("prompt.submit", session_id=self.session, text=text)

    def steer(self, text):
        self.send("session.steer", session_id=self.session, text=text)
        self.result("session.steer")

    def answer(self):
        """The turn's answer, once the session is idle again."""
        events = (said.get("params", {}) for said in self.events)
        answer = next(e for e in events if e.get("type") == "message.complete")
        next(e for e in events if e.get("type") == "session.info" and not e["payload"]["running"])
        return answer["payload"]["text"]


@pytest.mark.skipif(not at_least(22), reason="this is the protocol of 0.22")
def test_the_desktop_app_withholds_a_first_prompt_and_one_typed_into_a_turn(live):
    box = live.box
    rules = {"name": "rules", "decision": "deny", "rules": ["Read(key)"]}
    live.add(rules)
    (box.work / "key").write_text(SECRET)
    wait = "touch waiting; until [ -e go ]; do sleep 0.05; done"
    with MockModel([calling("terminal", command=wait), {"text": "Done."}]) as model:
        box.write_offline_config(model.url, TITLES)
        desktop = Desktop(box)
        desktop.submit("Use @file:key")
        assert "Read(key)" in desktop.answer()
        live.add(GUARD, START)
        desktop.submit(f"Log in with {SECRET}.")
        assert desktop.answer().endswith("[guard] That is a password.") and model.requests == []
        desktop.submit("Then just wait.")
        wait_until((box.work / "waiting").exists, "the tool runs")
        desktop.steer(f"It is {SECRET}.")
        desktop.steer("Be brief.")
        (box.work / "go").touch()
        assert desktop.answer() == "Done."
        desktop.process.stdin.close()
        desktop.process.wait()
    sent = json.dumps(model.requests)
    assert SECRET not in sent and "Be brief." in sent
    assert r"Then just wait.\n\n[start] Welcome.\n[guard] {a} b" in sent
    assert box.stored("SELECT content FROM messages ORDER BY id")[0] == "Then just wait."
    assert files_with_the_secret(box) == []


def test_with_shell_hooks_no_tool_runs_until_a_prompt_passes(gates):
    gates.add(GUARD)
    assert (
        "Do not act on it" in gates.hook({}, event="pre_llm_call", user_message=SECRET)["context"]
    )
    assert gates.hook("ls")["message"].startswith("[guard] This gate rejected the user's prompt")
    assert gates.hook("ls", session="other") == {}
    gates.hook({}, event="pre_llm_call", user_message="Sorry.")
    assert gates.hook("ls") == {}
