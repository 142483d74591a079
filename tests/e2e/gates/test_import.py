"""`gates import`."""

import json


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    path.chmod(0o700)
    return path


def hooks(*handlers, event="PreToolUse", **group):
    return {event: [{**group, "hooks": [{"type": "command", **keys} for keys in handlers]}]}


def test_a_projects_hooks_run_only_once_imported(gates):
    work = gates.box.work
    write(work / ".claude/guard.sh", "echo no >&2; exit 2")
    guard = {"command": '"$CLAUDE_PROJECT_DIR"/.claude/guard.sh', "timeout": 9000}
    others = [
        {"type": "prompt"},
        {"command": "log", "shell": "powershell"},
        {"command": "x", "hosts": ["claude"]},
    ]
    events = hooks(guard, *others, matcher="Bash") | hooks(
        {"command": "bell"}, event="TeammateIdle"
    )
    write(work / ".claude/settings.json", {"model": "any", "hooks": events})
    write(work / ".claude/settings.local.json", {"hooks": hooks(guard, matcher="Bash")})
    assert "would import work/guard" in gates("import", work, "--dry-run").stdout
    assert gates.hook("ls") == {}

    report = gates.json("import", work)
    assert report["imported"] == [
        {"gate": "work/guard", "event": "PreToolUse", "project": str(gates.box.work)}
    ]
    causes = ["`prompt`", "PowerShell", "`hosts`", "event", "repeats"]
    assert [
        cause in hook["reason"] for cause, hook in zip(causes, report["left_out"], strict=True)
    ] == [True] * 5
    assert "600" in report["notes"][0]
    assert gates.hook("ls")["message"] == "[work/guard] no"
    assert gates.hook({"path": "a"}, tool="read_file") == {}

    gates("import", work / ".claude/settings.json", "--within", work)
    assert [path.name for path in gates.folder.iterdir()] == ["work.json"]
    assert gates.hook("ls") != {} and gates.hook({"command": "ls", "workdir": "/"}) == {}


def test_hooks_get_the_settings_env_but_for_secrets(gates):
    env = {"LEVEL": "strict", "API_KEY": "hunter2"}
    events = hooks({"command": "echo $LEVEL $API_KEY >&2; exit 2"})
    gates("import", write(gates.box.root / ".claude/settings.json", {"env": env, "hooks": events}))
    assert gates.hook("ls")["message"] == "[claude/echo] strict"


def test_a_plugin_in_a_folder_with_an_awkward_name(gates):
    root = gates.box.root / "it's $(my) plugin"
    write(root / "check.sh", '#!/bin/sh\ntouch "$CLAUDE_PLUGIN_DATA/ran" && echo $1 >&2 && exit 2')
    script = "${CLAUDE_PLUGIN_ROOT}/check.sh"
    forms = [f"{script} a", f"'{script}' b", f'"{script}" c']
    write(root / "hooks/hooks.json", {"hooks": hooks(*({"command": form} for form in forms))})
    write(
        root / ".claude-plugin/plugin.json",
        {"name": "Guard", "hooks": hooks({"command": script, "args": ["d"]})},
    )
    gates("import", root)
    assert sorted(found["reason"] for found in gates.fired("ls").values()) == list("abcd")
    assert gates("check").returncode == 0
    gates("disable", "guard")
    assert gates.fired("ls") == {}


def test_a_praxis_checkout(gates):
    root = gates.box.root / "clone"
    code = "import os, sys\n"
    code += "print(os.environ['CLAUDE_PLUGIN_ROOT'], os.getcwd(), *sys.argv[1:], file=sys.stderr)"
    write(root / "hooks/advisory-nudge/nudge/impl.py", code)
    write(root / "hooks/preflight-gate/gate/impl.sh", "#!/bin/sh\nexit 2")
    base = {"event": "PreToolUse", "matcher": "Bash", "timeout": 5}
    nudge = base | {"name": "nudge", "role": "advisory-nudge"}
    gate = base | {"name": "gate", "role": "preflight-gate", "body": "impl.sh"}
    entries = [
        nudge | {"args": ["pre"], "hosts": ["claude", "hermes"]},
        gate | {"matcher": "Wri.e|Bas"},
        gate | {"hosts": ["claude", "codex"]},
        gate | {"event": "ConfigChange"},
        gate | {"name": "absent"},
    ]
    write(root / "hooks/manifest.json", {"hooks": entries, "dispatch_groups": []})
    out = gates("import", root).stdout
    assert "left out gate (PreToolUse): its `hosts` (claude, codex) leaves out hermes" in out
    assert "left out gate (ConfigChange)" in out and "absent/impl.sh does not exist" in out
    assert gates.hook("ls") == {"context": f"[praxis/nudge] {root} {gates.box.work} pre"}
    assert gates.hook({"path": "a"}, tool="write_file")["action"] == "block"


def test_bad_sources_are_refused_and_overwrite_nothing(gates):
    root, mine = gates.box.root, gates.add(gates.rule("g", "deny"))
    before = mine.read_text()
    good = write(root / "good.json", {"hooks": hooks({"command": "true"})})
    for args, cause in [
        ([root / "absent"], "cannot open"),
        ([gates.box.work], "holds no hooks"),
        ([write(root / "cut.json", '{\n"hooks": {')], "cut.json, line 2"),
        ([write(root / "none.json", {"model": "any"})], "defines no hooks"),
        ([good, "--name", "mine"], "taken"),
        ([good, "--name", "../up"], "lower-case letters"),
    ]:
        refused = gates("import", *args, check=False)
        assert refused.returncode == 1 and cause in refused.stderr
    assert list(gates.folder.iterdir()) == [mine] and mine.read_text() == before


def test_permission_rules_decide_and_the_rest_is_listed(gates):
    work = gates.box.work
    permissions = {
        "deny": ["Bash(rm -rf:*)", "Edit(/src/**)", "WebFetch(domain:a.test)", "Write(b)", 7],
        "ask": ["Bash(git push *)", "mcp__my-db"],
        "allow": ["Bash(rm:*)"],
        "defaultMode": "plan",
    }
    write(work / ".claude/settings.json", {"permissions": permissions})
    report = gates.json("import", work)
    assert [gate["rules"] for gate in report["imported"]] == [
        permissions["deny"][:3],
        permissions["ask"],
    ]
    assert [each["hook"] for each in report["left_out"]] == [
        *["a rule of permissions.deny"] * 2,
        "permissions.allow",
        "permissions.defaultMode",
    ]
    for tool, args, decision in [
        ("terminal", "git push && sudo rm -rf a", "deny"),
        ("terminal", "git push", "ask"),
        ("terminal", "rm a", "allow"),
        ("smart_patch", {"path": "src/a", "find": "a", "replace": "b"}, "deny"),
        ("write_file", {"path": "lib/src/a", "content": ""}, "allow"),
        ("web_extract", {"urls": ["https://a.test/"]}, "deny"),
        ("tool_call", {"calls": [{"name": "mcp__my_db__drop"}]}, "ask"),
    ]:
        assert gates.explain(args, tool=tool)["decision"] == decision, (tool, args)


def plugin(root, message):
    write(root / "hooks/hooks.json", {"hooks": hooks({"command": f"echo {message} >&2; exit 2"})})
    return root


def import_notes(gates):
    report = json.loads(gates.box.sidecar("doctor", "--json", check=False).stdout)
    return [each for each in report["homes"][0]["findings"] if each["check"] == "imports"]


def test_enabled_plugins_come_with_the_users_folder_and_doctor_sees_them_change(live):
    gates, claude = live, live.box.root / ".claude"

    def install(version):
        plugins = {
            f"{name}@shop": [{"installPath": str(plugin(claude / name / version, name + version))}]
            for name in ("on", "off")
        }
        write(claude / "plugins/installed_plugins.json", {"version": 2, "plugins": plugins})

    def reasons():
        return [found["reason"] for found in gates.fired("ls").values()]

    install("1")
    enabled = {"on@shop": True, "off@shop": False, "gone@shop": True}
    write(claude / "settings.json", {"enabledPlugins": enabled})
    out = gates("import", claude).stdout
    assert "off@shop: it is not enabled" in out and "gone@shop: it is enabled, but" in out
    assert reasons() == ["on1"]

    write(claude / "settings.json", {"enabledPlugins": enabled, "model": "another"})
    assert import_notes(gates) == []
    install("2")
    (note,) = import_notes(gates)
    assert note["message"] == f"{claude} has changed since it was imported"
    assert f"gates import {claude}`" in note["remedy"]
    gates("import", claude)
    assert reasons() == ["on2"]

    write(claude / "settings.json", {"enabledPlugins": {"on@shop": False}})
    assert "`on` is now empty" in gates("import", claude).stdout and reasons() == []


def test_hooks_in_a_marketplaces_entry_come_too_and_unused_keys_are_listed(gates):
    claude, shop = gates.box.root / ".claude", gates.box.root / "shop"
    hook = {"type": "command", "command": "true", "once": True, "onFailure": "block"}
    entry = {"name": "bare", "source": "./bare", "hooks": {"Stop": [{"hooks": [hook]}]}}
    write(shop / ".claude-plugin/marketplace.json", {"plugins": [entry]})
    write(claude / "plugins/known_marketplaces.json", {"shop": {"installLocation": str(shop)}})
    installed = {"plugins": {"bare@shop": [{"installPath": str(shop)}]}}
    write(claude / "plugins/installed_plugins.json", installed)
    write(claude / "settings.json", {"enabledPlugins": {"bare@shop": True}})
    (report,) = gates.json("import", claude)["plugins"]
    assert [each["event"] for each in report["imported"]] == ["Stop"]
    assert "true (Stop): gates have no use for once, onFailure" in report["notes"]


def test_a_marketplace_lists_its_plugins_and_imports_those_named(gates):
    shop = gates.box.root / "shop"
    entries = [{"name": name, "source": f"./{plugin(shop / name, name).name}"} for name in "ab"]
    entries.append({"name": "far", "source": {"source": "github", "repo": "a/b"}})
    write(shop / ".claude-plugin/marketplace.json", {"name": "shop", "plugins": entries})
    offers = gates.json("import", shop)["marketplace"]
    assert {each["plugin"]: each["hooks"] for each in offers} == {"a": 1, "b": 1, "far": None}
    for name, cause in [("far", "not in this folder"), ("c", "no plugin `c`")]:
        assert cause in gates("import", shop, "a", name, check=False).stderr
    assert gates.fired("ls") == {}
    gates("import", shop, "b")
    assert list(gates.fired("ls")) == ["b/echo"]


def test_a_folder_that_is_two_kinds_of_source_loses_neither_in_silence(gates):
    root = gates.box.root / "both"
    write(root / ".claude/settings.json", {"permissions": {"deny": ["Bash(rm:*)"]}})
    for folder in (root, root / ".claude"):
        write(folder / "hooks/hooks.json", {"hooks": hooks({"command": "true"})})
    (settings,) = gates.json("import", root)["left_out"]
    assert str(root / ".claude") in settings["reason"] and gates.hook("rm x") == {}
    (file,) = gates.json("import", root / ".claude")["left_out"]
    assert file["hook"] == str(root / ".claude/hooks/hooks.json") and gates.hook("rm x") != {}
    assert len(gates.json("import", file["hook"])["imported"]) == 1 and gates.hook("rm x") != {}


def test_hooks_in_front_matter_are_listed(gates):
    folder = gates.box.root / "a [project]/.claude"
    write(folder / "settings.json", {})
    write(
        folder / "skills/deploy/SKILL.md", "\ufeff---\r\nname: x\r\nhooks:\r\n  Stop: []\r\n---\r\n"
    )
    write(folder / "agents/plain.md", "---\nname: x\n---\nhooks: only in the text\n")
    (listed,) = gates.json("import", folder)["left_out"]
    assert listed["hook"] == "skills/deploy/SKILL.md" and "front matter" in listed["reason"]
