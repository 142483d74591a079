"""The three tools inside real Hermes."""

import json
import os

import pytest
from editor.tool_calls import edit, inside_hermes, turns, write
from support.environments import at_least

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
KEY_BODY = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" + letter * 32 for letter in "ABC"]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_BODY, "-----END PRIVATE KEY-----", ""])

# Stands in for ssh. The "other machine" is this one, with the folder `far` in place of `work`.
SSH = """#!/usr/bin/env bash
while [[ $# -gt 0 && $1 != *@* ]]; do shift; done
shift
command="$*"
set -o pipefail
cd "$FAR" && HOME=$FAR bash -c "${command//"$NEAR"/"$FAR"}" | LC_ALL=C sed "s|$FAR|$NEAR|g"
"""


def test_editor_on_any_hermes(box):
    code = write(box.work / "sub/a.py", f"def f():\n    token = '{TOKEN}'\n    return 1\n")
    other, namesake = write(box.work / "sub/b.txt"), write(box.work / "b.txt")
    denied = write(box.root / ".ssh/authorized_keys")
    run = box.chat(
        turns(
            ("terminal", {"command": "cd sub"}),
            ("read_relevant", {"path": "a.py", "query": "return", "context_lines": "1"}),
            ("smart_patch", edit("a.py", "3\t    return 1", "    return 2")),
            ("smart_patch_batch", {"edits": json.dumps([edit("b.txt"), edit("a.py", "f(", "g(")])}),
            ("smart_patch", edit(denied)),
            ("write_file", {"path": "c.txt", "content": "made\n"}),
            ("patch", {"path": "c.txt", "old_string": "absent", "new_string": "?"}),
        ),
        config={"checkpoints": {"enabled": True}, "security": {"redact_secrets": True}},
        # Not --quiet, under which the file tools of Hermes 0.22 do not follow `cd`.
        args=("--checkpoints",),
    )
    _, read, patched, batched, refused, _, missed = (
        json.JSONDecoder().raw_decode(r)[0] for r in run.tool_results
    )
    assert read["regions"][0].endswith("3\t    return 1")
    assert patched["files_modified"] == [str(code)] and "_warning" not in patched
    assert batched["total_edits"] == 2
    assert "denied" in refused["error"]
    assert TOKEN not in "".join(run.tool_results)
    assert code.read_text() == f"def g():\n    token = '{TOKEN}'\n    return 2\n"
    assert [path.read_text() for path in (other, namesake, denied)] == ["new\n", "old\n", "old\n"]

    store = box.home / "checkpoints/store"
    log = box.run("git", "--git-dir", store, "log", "--all", "--format=%s").stdout
    assert "before smart_patch" in log
    assert "smart_patch" in missed["_hint"]

    def journal(*arguments):
        return json.loads(box.sidecar("edit", "undo", "--list", "--json", *arguments).stdout)

    edits = journal("--session", journal()["edits"][0]["session"])["edits"]
    assert [e["tool"] for e in edits] == ["write_file", "smart_patch_batch", "smart_patch"]
    assert journal("--session", "another")["edits"] == []
    box.sidecar("edit", "undo", edits[1]["id"], "--yes")
    box.sidecar("edit", "undo")
    assert other.read_text() == "old\n" and not (box.work / "sub/c.txt").exists()


def test_gates_see_the_tools_as_edit_and_read(box):
    seen = box.root / "seen.jsonl"
    hook = {"type": "command", "command": f"(cat; echo) >>{seen}; exit 2"}
    manifest = {"hooks": {"PreToolUse": [{"matcher": "Edit|Read", "hooks": [hook]}]}}
    box.sidecar("gates", "import", write(box.root / "settings.json", json.dumps(manifest)))
    path = write(box.work / "a")
    box.chat(
        turns(
            ("read_relevant", {"path": "a", "query": "old"}),
            ("smart_patch", edit("a")),
            ("smart_patch_batch", {"edits": json.dumps([edit("a")])}),
        )
    )
    events = [json.loads(line) for line in seen.read_text().split("\n") if line]
    calls = dict.fromkeys((event["tool_use_id"], event["tool_name"]) for event in events)
    assert [tool for _, tool in calls] == ["Read", "Edit", "Edit"]
    assert {event["tool_input"]["file_path"] for event in events} == {str(path)}
    assert path.read_text() == "old\n"


@pytest.mark.skipif(not at_least(21), reason="an older Hermes never hides the editor's tools")
def test_the_tools_work_behind_tool_search(box):
    a, b, rules = (write(box.work / name) for name in ("a", "b", "AGENTS.md"))
    names = ["smart_patch", "smart_patch_batch", "read_relevant"]

    def bridged(name, arguments):
        return "tool_call", {"calls": [{"name": name, "arguments": arguments}]}

    run = box.chat(
        turns(
            ("tool_search", {"queries": ["replace one passage of a file"]}),
            bridged("read_relevant", {"path": "a", "query": "old"}),
            bridged("smart_patch", edit("a")),
            bridged("smart_patch_batch", {"edits": [edit("b")]}),
            bridged("smart_patch", edit("AGENTS.md")),
        ),
        config={"tools": {"tool_search": {"defer": names}}},
    )
    offered = {tool["function"]["name"] for tool in run.requests[-1]["tools"]}
    assert "tool_call" in offered and not offered.intersection(names)
    found, read, *_, refused = run.tool_results
    assert "smart_patch" in found and "1\\told" in read and "BLOCKED" in refused
    assert [path.read_text() for path in (a, b, rules)] == ["new\n", "new\n", "old\n"]


def test_syntax_errors_are_reported_and_an_encoding_is_passed_on(box):
    for name in ("ours.py", "theirs.py", "second.py"):
        write(box.work / name, "\ufeffx = 1\n")
    write(box.work / "broken.py", "x = 1\ny = (\n")
    write(box.work / "a", "x = 1\n")
    (box.work / "polish").write_bytes("żółć = 1\n".encode("cp1250"))
    inside_hermes(
        box,
        """
        assert "lint" not in patch("ours.py", "1", "2")
        theirs = call("patch", path="theirs.py", old_string="1", new_string="(")["lint"]
        ours = patch("ours.py", "2", "(")
        assert ours["success"] and "SyntaxError" in theirs["output"]
        assert ours["lint"] == {"output": theirs["output"]}
        assert "Pre-existing" in patch("broken.py", "1", "2")["lint"]["message"]

        edits = [dict(path=path, find="1", replace="(") for path in ("a", "second.py")]
        files = call("smart_patch_batch", edits=edits)["files"]
        assert [file.get("lint") for file in files] == [None, ours["lint"]]

        named = {"path": "polish", "encoding": "windows-1250"}
        assert call("read_relevant", query="żółć", **named)["matches"] == 1
        assert call("smart_patch", find="1", replace="ł", **named)["success"]
        edits = [dict(find="= ł", replace="= ś", **named)]
        assert call("smart_patch_batch", edits=edits)["success"]
        assert Path("polish").read_text("cp1250") == "żółć = ś\\n"

        from tools.file_operations import ShellFileOperations
        ShellFileOperations._check_lint_delta = lambda *args, **kwargs: 1 / 0
        assert "could not run" in patch("ours.py", "(", "3")["lint"]["message"]
        """,
    )
    assert (box.work / "ours.py").read_text() == "\ufeffx = 3\n"


def test_hermess_rules_hold(box):
    guarded = [box.work / ".env", box.root / "outside"]
    for path in [*guarded, box.work / "a", box.work / "b"]:
        write(path)
    (box.work / "innocent").symlink_to(".env")
    write(box.work / "keys.txt", f"old\n{KEY}token = {TOKEN}\n")
    inside_hermes(
        box,
        f"""
        for bundle in ("file", "hermes-cli", "hermes-acp"):
            offered = get_tool_definitions([bundle], quiet_mode=True)
            names = {{tool["function"]["name"] for tool in offered}}
            assert {{"smart_patch", "smart_patch_batch", "read_relevant"}} <= names, bundle

        assert "config file" in patch("~/.hermes/config.yaml", "plugins", "x")["error"]
        for name in (".env", "innocent"):
            assert "denied" in patch(name, "absent")["error"]
            assert "denied" in call("read_relevant", path=name, query="old")["error"]
        assert [fault["index"] for fault in batch("a", ".env")["failed"]] == [1]
        os.environ["HERMES_WRITE_SAFE_ROOT"] = os.getcwd()
        assert "denied" in patch("../outside")["error"]
        assert "replace required" in call("smart_patch", path="a", find="old")["error"]
        assert "not valid JSON" in call("smart_patch_batch", edits="[{{")["error"]
        assert Path("a").read_text() == "old\\n"

        quoting = [
            call("read_relevant", path="keys.txt", query="BBBB", context_lines=0),
            call("read_relevant", path="keys.txt", query="token"),
            patch("keys.txt", "token = ghp_other"),
            patch("keys.txt"),
        ]
        assert [result["success"] for result in quoting] == [True, True, False, True]
        assert "MIIE" not in str(quoting) and {TOKEN!r} not in str(quoting), quoting

        call("read_relevant", path="a", query="old")
        assert patch("a", task="sibling")["success"]
        assert "sibling" in patch("a", "new", "newer")["_warning"]
        call("read_file", path="b")
        patch("b")
        assert "new" in call("read_file", path="b")["content"]
        assert "_warning" not in call("patch", path="b", old_string="new", new_string="newer")
        os.utime("b", (0, 0))
        assert "modified since" in patch("b", "newer", "newest")["_warning"]
        """,
    )
    assert {path.read_text() for path in guarded} == {"old\n"}
    assert (box.work / "keys.txt").read_text() == f"new\n{KEY}token = {TOKEN}\n"


def test_an_editor_approves_each_file_first(box):
    write(box.work / "a")
    write(box.work / "b")
    inside_hermes(
        box,
        """
        from acp_adapter.edit_approval import set_edit_approval_requester as review

        def texts():
            return [Path(name).read_text() for name in "ab"]

        review(lambda proposal: proposal.path.endswith("a"))
        assert "denied" in batch("a", "b")["error"] and texts() == ["old\\n", "old\\n"]
        review(lambda proposal: 1 / 0)
        assert not patch("a")["success"] and texts() == ["old\\n", "old\\n"]
        review(lambda proposal: Path("a").write_text("old, and mine\\n"))
        assert "awaited approval" in patch("a")["error"]

        seen = []
        review(lambda proposal: seen.append((proposal.old_text, proposal.new_text)) or True)
        assert batch("a", "b")["success"]
        assert seen == [("old, and mine\\n", "new, and mine\\n"), ("old\\n", "new\\n")]
        assert texts() == ["new, and mine\\n", "new\\n"]
        """,
    )


def test_a_remote_backend_gets_the_edit_and_the_local_namesake_does_not(box):
    far, tools = box.root / "far", box.root / "bin"
    for name in ("ssh", "scp"):
        write(tools / name, SSH if name == "ssh" else "#!/bin/sh\n").chmod(0o755)
    untouched = {
        "b": b"old\n",
        "c.json": b'{"a": 1, "b": "old"}',
        "latin": b"old \xe9\n",
        "mixed": b"old\r\nx\n",
    }
    far.mkdir()
    for name, content in {"a": b"\xef\xbb\xbfone\r\nold", "it's $b": b"old\n", **untouched}.items():
        (far / name).write_bytes(content)
        write(box.work / name, "old, and local\n")
    write(box.work / "only-here")
    (far / "link").symlink_to("it's $b")
    write(far / ".env")
    (far / "innocent").symlink_to(".env")
    env = {"TERMINAL_ENV": "ssh", "TERMINAL_SSH_HOST": "mock.invalid", "TERMINAL_SSH_USER": "me"}
    env |= {"TERMINAL_CWD": str(box.work), "NEAR": str(box.work), "FAR": str(far)}
    inside_hermes(
        box,
        """
        assert call("read_relevant", path="a", query="old")["regions"] == ["1\\tone\\n2\\told"]
        assert batch(os.path.abspath("a"), "link")["success"]
        assert "not found" in patch("only-here")["error"]
        assert "denied" in patch("innocent")["error"]
        assert "not plain UTF-8" in patch("latin")["error"], patch("latin")
        assert "only UTF-8" in patch("latin", encoding="latin1")["error"]
        assert call("read_relevant", path="b", query="old", encoding="UTF-8")["success"]
        assert "mixed line ends" in patch("mixed")["error"]
        # Hermes refuses to write the second file, which would no longer be JSON.
        edits = [dict(path=path, find="old", replace='"') for path in ("b", "c.json")]
        assert "No file was changed" in call("smart_patch_batch", edits=edits)["error"]
        """,
        env=env | {"PATH": f"{tools}:{os.environ['PATH']}", "TMPDIR": str(box.root)},
    )
    assert (far / "a").read_bytes() == b"\xef\xbb\xbfone\r\nnew"
    assert (far / "link").is_symlink() and (far / "it's $b").read_text() == "new\n"
    assert {name: (far / name).read_bytes() for name in untouched} == untouched
    assert {path.read_text() for path in box.work.iterdir()} == {"old, and local\n", "old\n"}
    first = json.loads(box.sidecar("edit", "undo", "--list", "--json").stdout)["edits"][-1]
    assert [file["not_kept"] for file in first["files"]] == ["it is on a remote backend"] * 2
