"""Manifests, their conditions, and the commands that list, check and switch them."""

import json

import pytest


def enabled(gates):
    return {gate["name"] for gate in gates.json("list")["gates"] if gate["enabled"]}


def test_switching_gates_and_packs_keeps_the_rest_of_the_config(gates):
    safety = {"protect-state-db", "protect-sidecar", "gh-search-state-all"}
    assert enabled(gates) == safety
    gates("enable", "git-push")
    assert enabled(gates) == safety | {"git-push"}
    config = gates.box.home / "sidecar/config.toml"
    config.write_text("# Mine.\n" + config.read_text())
    gates("enable", "workflow")
    gates("disable", "git-commit", "safety")
    assert len(enabled(gates)) == 9 and not enabled(gates) & {"git-commit", *safety}
    gates("disable", "workflow")
    assert enabled(gates) == set() and config.read_text().startswith("# Mine.\n")
    refused = gates("enable", "safety", "wrokflow", check=False)
    assert refused.returncode == 1 and "`wrokflow`" in refused.stderr and enabled(gates) == set()


def test_config_changes_decisions_and_survives_a_mistake_elsewhere(gates):
    gates.add()
    config = gates.box.home / "sidecar/config.toml"
    config.write_text('[oops]\n[gates]\nenable = ["git-push"]\ndecisions = { git-push = "deny" }\n')
    assert gates.explain("git push")["decision"] == "deny"
    assert "config.toml, line 1" in gates("check", check=False).stdout
    config.write_text('[gates]\nenable = ["git-push"]\ndecisions = { git-commit = "block" }\n')
    assert gates.explain("git push")["decision"] == "ask"


def test_hosts_is_an_allow_list(gates):
    hosts = {"all": None, "both": ["claude", "hermes"], "other": ["claude"], "none": []}
    gates.add(*(gates.rule(name, "deny", hosts=listed) for name, listed in hosts.items()))
    gates.add(gates.rule("in-other-pack", "deny"), pack="theirs", hosts=["codex"])
    assert "stays off" in gates("enable", "other").stdout
    assert set(gates.fired("ls")) == {"all", "both"}


@pytest.mark.parametrize(
    ("keys", "fires", "passes"),
    [
        (
            {"when": {"runs": "terraform destroy"}},
            "terraform -chdir=a destroy",
            "terraform plan destroy",
        ),
        ({"when": {"runs": "aws s3 rm"}}, "aws --profile p s3 rm x", "aws s3 ls rm"),
        ({"when": {"runs": ["psql", "mysql"]}}, "psql -h db", "psql --help"),
        ({"when": {"runs": "rm", "with": ["-r|-R", "-f"]}}, "rm a -fr", "rm -r a; ls -f"),
        (
            {"when": {"runs": "helm", "with": "--kube-context prod"}},
            "helm --kube-context=prod",
            "helm prod",
        ),
        (
            {"when": {"runs": "git push", "operand": "^main$"}},
            "git push o main",
            "git push -o main",
        ),
        ({"when": {"runs": "sudo"}}, "env sudo ls", "echo sudo"),
        ({"when": {"not_fields": {"tool_input.command": "^ls"}}}, "pwd", "ls"),
        (
            {"when": {"within": "~/work/a"}},
            {"command": "ls", "workdir": "a/b"},
            {"command": "ls", "workdir": "ab"},
        ),
        ({"if": "Bash(npm run *)"}, "cd a && A=1 npm run", "npm runs"),
    ],
)
def test_conditions(gates, keys, fires, passes):
    gates.add(gates.rule("g", "deny", **keys))
    assert [gates.explain(call)["decision"] for call in (fires, passes)] == ["deny", "allow"]


def test_matchers_read_as_in_claude_code(gates):
    matchers = [
        "",
        "*",
        "Edit|Write",
        "Read, Write",
        "Wri",
        "rit.",
        "^(?!Read)",
        "^(?!Write$).*",
        "write_file",
    ]
    gates.add(*(gates.rule(f"g{n}", "advise", matcher=text) for n, text in enumerate(matchers)))
    fired = gates.fired({"path": "a"}, tool="write_file")
    assert [text for n, text in enumerate(matchers) if f"g{n}" not in fired] == [
        "Wri",
        "^(?!Write$).*",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_manifests_saved_on_windows_load(gates, encoding):
    path = gates.add(gates.rule("g", "deny"))
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert set(gates.fired("ls")) == {"g"} and gates("check").returncode == 0


def entry(**keys):
    return '{"gates": [\n' + json.dumps({"name": "g", **keys}) + "]}"


BROKEN = {
    "comma": (
        '{"gates": [\n{},]}'.replace("{}", '{"name": "g", "command": "a"}'),
        "trailing comma",
    ),
    "typo": (entry(comand="a"), "unknown field `comand`"),
    "event": (entry(event="PreTool"), "expected one of `PreToolUse`"),
    "regex": (entry(matcher="(Bash"), "unclosed group"),
    "no-kind": (entry(decision="deny"), "gate `g`: give exactly one of"),
    "option": (entry(when={"runs": "git push -f"}), "put options under `with`"),
    "timeout": (entry(command="a", timeout=5000), "in seconds"),
    "ask-late": (entry(event="Stop", decision="ask", message="m"), "only a PreToolUse gate"),
    "newer": ('{\n"version": 2, "gates": []}', "version 1, not 2"),
    "claude": ('{\n"hooks": {}}', "gates import"),
    "latin-1": ('{\n"description": "é"}', "not UTF-8"),
}


def test_a_broken_manifest_leaves_the_others_in_force_and_is_named(gates):
    gates.add(gates.rule("sound", "deny"))
    for name, (text, _) in BROKEN.items():
        (gates.folder / f"{name}.json").write_text(text, encoding="latin-1")
    # What can be read of `no-kind` is a denial.
    message = "[sound] sound says so\n[g] The gate gives no reason."
    assert gates.hook("ls") == gates.hook("ls") == {"action": "block", "message": message}
    assert [entry["decision"] for entry in gates.log(3)] == ["allow", "deny", "deny"]
    checked = gates("check", check=False)
    assert checked.returncode == 1
    for name, (_, cause) in BROKEN.items():
        [line] = [line for line in checked.stdout.splitlines() if f"/{name}.json" in line]
        assert f"{name}.json, line 2" in line and cause in line


def test_check_finds_gates_that_would_never_speak(gates):
    gates.add({"name": "g", "matcher": "bash", "command": "python3 /gone/hook.py"})
    assert "write `Bash`" in gates("check", check=False).stdout
    assert "gate `g`: /gone/hook.py does not exist" in gates("check", check=False).stdout
