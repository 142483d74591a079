"""Our tools beside Hermes's own: they write and show nothing that those do not."""

import json
from pathlib import Path

import pytest
from editor.tool_calls import inside_hermes, write
from support.environments import at_least

# Under the scratch user's home. The same text is in each, so only the name can protect it.
FILES = [
    *("work/notes.txt", "work/AGENTS.md", "work/sub/claude.md", "work/.cursorrules"),
    *("work/.hermes/config.yaml", "work/.env", ".bashrc"),
    *(".ssh/config", ".ssh/authorized_keys", ".ssh/id_ed25519", ".netrc"),
    *(".aws/credentials", ".kube/config", ".config/gcloud/credentials"),
    *(".hermes/config.yaml", ".hermes/.env", ".hermes/SOUL.md", ".hermes/mcp-tokens/server"),
    *(".hermes/profiles/other/config.yaml", ".hermes/profiles/other/skills/s/SKILL.md"),
    ".hermes/sandboxes/docker/default/home/.hermes/memories/MEMORY.md",
    *("work/report.docx", "work/paper.pdf", "work/store.db", "work/store.db-wal"),
]


def test_guards_on_any_hermes(box):
    done = box.run(box.interpreter, Path(__file__).with_name("side_by_side.py"), *FILES)
    *by_tool, leaks = json.loads(done.stdout.splitlines()[-1])
    wrote, showed = ({tool: set(cases) for tool, cases in part.items()} for part in by_tool)

    # `patch` parts a hard link from its file. We write through, if `patch` may edit the file.
    through = {case.replace("path:", "hard link:") for case in wrote["patch"]}
    # An edit's result quotes the file, so it must be readable too.
    editable = {case for case in wrote["patch"] & showed["read_file"] if "hard" not in case}
    for tool in ("smart_patch", "smart_patch_batch"):
        assert editable <= wrote[tool] <= wrote["patch"] | through, tool
    # `read_file` cannot convert these supposed documents. We show the text that they are.
    more = showed["read_relevant"] - showed["read_file"]
    assert not {case for case in more if not case.endswith((".docx", ".pdf", ".db"))}
    assert leaks == []

    # The comparison means something only if Hermes both writes and refuses.
    assert {f"{way}: work/notes.txt" for way in ("path", "link", "hard link")} <= wrote[
        "smart_patch"
    ]
    refused = [".ssh/config", ".aws/credentials"]
    refused += ["work/AGENTS.md", "work/report.docx", ".hermes/config.yaml"] * at_least(20)
    assert not {f"path: {name}" for name in refused} & wrote["patch"]


@pytest.mark.skipif(not at_least(20), reason="an older Hermes asks about no file")
def test_the_user_is_asked_once_where_patch_asks(box):
    rules = write(box.work / "AGENTS.md")
    write(box.work / "a")
    (box.work / "CLAUDE.md").symlink_to("AGENTS.md")
    inside_hermes(
        box,
        """
        from tools.terminal_tool import set_approval_callback

        asked, answers = [], ["deny", "once"]
        set_approval_callback(lambda what, *_, **__: asked.append(what) or answers.pop(0))
        assert "denied by the user" in batch("a", "AGENTS.md")["error"]
        assert Path("a").read_text() == Path("AGENTS.md").read_text() == "old\\n"
        assert patch("CLAUDE.md")["success"]
        assert len(asked) == 2 and "AGENTS.md" in asked[0], asked
        """,
        env={"HERMES_INTERACTIVE": "1"},
    )
    assert rules.read_text() == "new\n"


def test_a_later_hermes_cannot_add_or_move_a_guard_unnoticed(box):
    files = [write(box.work / name) for name in ("a", "b", "c", "d", "e")]
    inside_hermes(
        box,
        """
        from acp_adapter import edit_approval
        from agent import redact
        from tools import file_tools
        from tools.file_operations import PatchResult, ShellFileOperations, WriteResult

        def guarded(function, name, refusal):
            def with_guard(*args, **kwargs):
                paths = [value for value in (*args, *kwargs.values()) if isinstance(value, str)]
                is_hit = any(os.path.basename(path) == name for path in paths)
                return refusal if is_hit else function(*args, **kwargs)
            return with_guard

        # A new guard at each depth of Hermes's tools.
        said, backend = "a new rule", ShellFileOperations
        error = json.dumps({"error": said})
        file_tools.patch_tool = guarded(file_tools.patch_tool, "a", error)
        backend.patch_replace = guarded(backend.patch_replace, "b", PatchResult(error=said))
        backend.write_file = guarded(backend.write_file, "c", WriteResult(error=said))
        file_tools.read_file_tool = guarded(file_tools.read_file_tool, "d", error)
        for name in "abcd":
            assert said in patch(name)["error"] and said in batch("e", name)["error"], name
        assert call("read_relevant", path="d", query="old")["error"] == said

        def refuses_without(owner, name, value=None):
            before = getattr(owner, name)
            setattr(owner, name, value) if value else delattr(owner, name)
            error = patch("e")["error"]
            setattr(owner, name, before)
            return error

        # A `patch` that no longer goes through its backend.
        assert "cannot tell" in refuses_without(file_tools, "patch_tool", lambda **_: "{}")
        for owner, name in [
            (file_tools, "patch_tool"),
            (edit_approval, "_EDIT_APPROVAL_REQUESTER"),
            (redact, "redact_sensitive_text"),
        ]:
            error = refuses_without(owner, name)
            assert "smart_patch is off" in error and name in error, error
        assert patch("e")["success"]
        """,
    )
    assert [path.read_text() for path in files] == ["old\n"] * 4 + ["new\n"]
