"""Which shell commands the shipped gates fire on."""

import json
import shutil


def wrong(gates, cases):
    gates("enable", "workflow", "careful")
    assert len(cases) > 80
    found = [(command, gate, fires, gate in gates.fired(command)) for command, gate, fires in cases]
    return [
        f"{gate} should {'' if fires else 'not '}fire: {command!r}"
        for command, gate, fires, did in found
        if did != fires
    ]


def test_the_labelled_commands(gates):
    rows = map(json.loads, (gates.data / "commands.jsonl").read_text().splitlines())
    assert wrong(gates, [(row["command"], row["gate"], row["fires"]) for row in rows]) == []


def test_more_commands(gates):
    root = gates.box.root
    databases = [(folder, "state.db") for folder in (".hermes", "saved", "old/profiles/coder")]
    for folder, name in [*databases, ("notes", "a.txt")]:
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / name).write_text("Caller chain verified: none\n" * (name == "a.txt"))
    for folder in ["profiles/coder", "kanban/boards/ops", "sidecar/backups"]:
        (gates.box.home / folder).mkdir(parents=True)
    (gates.box.home / "sidecar/backups/old.snapshot").touch()
    (root / "db-link").symlink_to(".hermes/state.db")
    (root / "home-link").symlink_to(".hermes")
    for name, kind, folder, member in [
        ("flat", "tar", "saved", "state.db"),
        ("flat", "zip", "saved", "state.db"),
        ("home", "tar", "", ".hermes/state.db"),
        ("notes", "tar", "notes", "a.txt"),
    ]:
        shutil.make_archive(gates.box.work / name, kind, root / folder, member)
    cases = []
    for section in (gates.data / "cases.txt").read_text().split("\n\n")[1:]:
        title, *lines = section.splitlines()
        cases += [(line.replace("⏎", "\n"), title[2:-1], title[1] == "+") for line in lines]
    assert not (mistakes := wrong(gates, cases)), "\n".join(mistakes)


def test_the_file_tools_cannot_touch_the_database(gates):
    patch = "*** Update File: a\n+x\n*** Move File: ../.hermes/state.db-wal -> b"
    edits = [{"path": path, "find": "a", "replace": "b"} for path in ("a", "~/.hermes/state.db")]
    for tool, args, decision in [
        ("write_file", {"path": "../.hermes/state.db", "content": ""}, "deny"),
        ("patch", {"mode": "patch", "patch": patch}, "deny"),
        ("smart_patch_batch", {"edits": edits}, "deny"),
        ("terminal", {"command": "rm state.db", "workdir": "~/.hermes"}, "deny"),
        ("write_file", {"path": "state.db", "content": "rm ~/.hermes/state.db"}, "allow"),
        ("read_file", {"path": "~/.hermes/state.db"}, "allow"),
    ]:
        assert gates.explain(args, tool=tool)["decision"] == decision, (tool, args)
    message = gates.hook("rm ~/.hermes/state.db")["message"]
    assert "hermes-sidecar backup" in message and "hermes-sidecar restore" in message
