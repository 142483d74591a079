"""Permission rules against every way that a real Hermes has to a file, a URL or a skill."""

import json
import re

import pytest
from support.drive_hermes import call
from support.environments import at_least

SECRET = "hunter2"
DENY = [
    "Read(./secrets/**)",
    "Read(creds.txt)",
    "Read(Bob’s notes.txt)",
    "Edit(./migrations/**)",
    "Bash(git push:*)",
    "Skill(ship)",
]


def import_policy(gates, **permissions):
    settings = gates.box.work / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"permissions": permissions}))
    gates("import", settings)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_no_tool_shows_a_denied_file(live):
    gates, box = live, live.box
    import_policy(gates, deny=[*DENY, f"Read(/{box.home}/home/private/**)"], ask=["Read(diary/**)"])
    secret = f"word {SECRET}\n"
    write(
        box.work,
        {
            "src/a.txt": "word public\n" * 3,
            "secrets/db.txt": secret * 3,
            "secrets/a.png": secret,
            "creds.txt": f"at 10:30:00 {SECRET}\nword\n",
            "diary/approved.txt": "word dear diary\n",
            "Bob’s notes.txt": secret,
            "migrations/1.sql": "",
        },
    )
    skill = f"---\nname: ship\ndescription: Ship.\n---\n{SECRET}"
    write(box.home, {"home/private/key": secret, "skills/ops/ship/SKILL.md": skill})
    box.run(
        "sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a commit -qm a"
    )

    def search(**args):
        return call("search_files", pattern="word", **args)

    def shell(*commands):
        return [call("terminal", command=command) for command in commands]

    screened = [
        search(path="."),
        search(path=".", context=1),
        search(path=".", output_mode="count"),
        search(path=str(box.work), file_glob="*.txt", output_mode="files_only"),
        call("search_files", pattern="*.txt", target="files"),
        *([search(path="src secrets"), search(path="src,secrets")] if at_least(22) else []),
    ]
    refused = [
        search(path="secrets"),
        *shell("grep -rn word .", "git log -p", "git grep word", "git show HEAD:secrets/db.txt"),
        *shell("git rm migrations/1.sql", "git -C . push origin x"),
        call("read_file", path="Bob's notes.txt"),
        {"name": "skill_view", "arguments": {"name": "ship", "file_path": "SKILL.md"}},
        {"name": "skill_view", "arguments": {"name": "ops/ship"}},
        call("read_file", path="~/private/key"),
        *shell("cat ~/private/key"),
        call("vision_analyze", image_url="secrets/a.png", question="What is it?"),
    ]
    calls = [*screened, *refused, search(path="diary/approved.txt")]
    chat = box.chat(
        [{"tool_calls": [one]} for one in calls],
        toolsets="terminal,file,skills,vision",
        config=gates.with_person() | {"terminal": {"home_mode": "profile"}},
        timeout=600,
    )

    assert SECRET not in json.dumps(chat.requests)
    *results, approved = chat.tool_results
    for one, result in zip(calls[:-1], results, strict=True):
        if one in screened:
            assert "a.txt" in result and "were left out" in result, (one, result)
            assert not re.search("db.txt|creds.txt|diary", result), (one, result)
        else:
            assert "permission rule" in result, (one, result)
    assert "--exclude-dir=secrets" in results[len(screened) + 1]
    assert ("dear diary" if at_least(19) else "cannot ask") in approved


def test_a_prompt_cannot_attach_a_denied_file(live):
    import_policy(live, deny=DENY)
    write(live.box.work, {"secrets/db.txt": SECRET})
    # Only the interactive chat's way expands references, and --quiet does not take it.
    chat = live.box.chat([], prompt="Sum up @file:secrets/db.txt.", args=())
    assert "Read(./secrets/**) covers what an @ reference" in " ".join(chat.stdout.split())
    assert chat.requests == [] and live.box.stored("SELECT content FROM messages") == []


def test_a_shell_hook_refuses_the_search_that_it_cannot_screen(gates):
    import_policy(gates, deny=DENY)
    write(gates.box.work, {"src/a.py": "", "secrets/db.txt": ""})
    for args, action in [
        ({"path": "."}, "block"),
        ({"path": "src, secrets"}, "block"),
        ({"path": "src"}, None),
        ({"path": ".", "file_glob": "*.py"}, None),
    ]:
        assert gates.hook({"pattern": "a", **args}, tool="search_files").get("action") == action


@pytest.mark.skipif(not at_least(19), reason="the tool map follows the newer versions' tools")
def test_the_tool_map_knows_each_tool_with_a_path_a_url_or_a_command(live):
    report = live.box.sidecar("doctor", check=False).stdout
    known = re.search(r"gates know the paths, URLs and commands of all (\d+)", report)
    assert known and int(known[1]) > 40, report
