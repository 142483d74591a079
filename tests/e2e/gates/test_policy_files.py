"""Which files make a home's policy: profiles, and files with a slip in them."""

import json
import os


def test_every_command_takes_a_profile(gates):
    box = gates.box
    work, elsewhere = box.home / "profiles/work", box.root / "elsewhere"
    work.mkdir(parents=True)
    elsewhere.mkdir()
    (box.home / "profiles/linked").symlink_to(elsewhere)

    def home(*args, **options):
        return json.loads(box.sidecar(*args, "--json", **options).stdout)["home"]

    assert home("status", "--profile", "Work") == home("--profile=work", "status") == str(work)
    inside = {"HERMES_HOME": str(work)}
    assert home("status", "--profile", "default", env=inside) == str(box.home)
    assert home("status", "--profile", "linked", env=inside) == str(elsewhere)
    gates("enable", "careful", "--profile", "work")
    assert (work / "sidecar/config.toml").exists() and not (box.home / "sidecar").exists()
    listed = box.sidecar("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    for command in {line.split()[0] for line in listed.splitlines()} - {"help"}:
        assert "--profile <NAME>" in box.sidecar(command, "--help").stdout, command
    for command in (["backup"], ["lease", "list"], ["hook", "--print-config"], ["uninstall"]):
        refused = box.sidecar(*command, "--profile", "wrok", check=False)
        assert refused.returncode == 1 and 'no profile named "wrok"' in refused.stderr
    # Before the command too, it must keep `uninstall` to the one profile.
    box.sidecar("--profile", "work", "uninstall")
    assert (work / "sidecar/disabled").exists()


def test_a_slip_in_the_config_leaves_the_daemon_its_settings(bare_box):
    config = bare_box.home / "sidecar/config.toml"
    config.parent.mkdir()
    bare_box.stored("CREATE TABLE t (a)")

    def is_kept():
        return json.loads(bare_box.sidecar("history", "--json").stdout)["enabled"]

    config.write_text("[history]\nenabled = false\n[gates]\nenabel = []\n")
    assert not is_kept()
    assert "line 4: unknown field `enabel`" in bare_box.status()["warnings"][-1]
    config.write_text("[history]\nenabled = false\n")
    assert not is_kept()
    config.write_text("[history]\nenabled = flase\n")
    bare_box.sidecar("stop")
    assert not is_kept()
    warning = bare_box.status()["warnings"][-1]
    assert f"{config}, line 2" in warning and "last good version" in warning


def fired(gates, command, profile=None):
    found = gates.json("explain", command, *(["--profile", profile] if profile else []))["fired"]
    return {each["gate"]: each["decision"] for each in found}


def test_a_profile_has_its_roots_gates_unless_it_opts_out(gates):
    box = gates.box
    own, elsewhere = box.home / "profiles/work/sidecar", box.root / "elsewhere"
    (own / "gates").mkdir(parents=True)
    elsewhere.mkdir()
    (box.home / "profiles/linked").symlink_to(elsewhere)
    count = {"name": "count", "command": "echo >>runs", "when": {"runs": "make"}}
    gates.add(gates.rule("root", "deny", when={"runs": "git push"}), count)
    config = '[gates]\nenable = ["git-push"]\ndecisions = { git-push = "deny" }\n'
    (box.home / "sidecar/config.toml").write_text(config)
    # A pack of the same name adds to the root's, and a hook that both have runs once.
    mine = {"gates": [gates.rule("own", "ask", when={"runs": "git push"}), count]}
    (own / "gates/mine.json").write_text(json.dumps(mine))
    of_root = {"root": "deny", "git-push": "deny"}
    assert fired(gates, "git push") == fired(gates, "git push", "linked") == of_root
    assert fired(gates, "git push", "work") == of_root | {"own": "ask"}
    assert fired(gates, "make", "work") == {} and (box.work / "runs").read_text() == "\n"
    assert "mine (from the root)" in gates("list", "--profile", "work").stdout

    gates("disable", "root", "--profile", "work")
    assert fired(gates, "git push", "work") == {"git-push": "deny", "own": "ask"}
    (own / "config.toml").write_text("[gates]\ninherit = false\n")
    assert fired(gates, "git push", "work") == {"own": "ask"}
    assert fired(gates, "git push") == of_root


def test_without_the_binary_a_profile_fails_closed_for_its_root(live):
    profile = live.box.home / "profiles/work"
    profile.mkdir(parents=True)
    code = """
        import sys
        from hermes_sidecar.plugin.gates import fail_closed as f
        print(f.refusal(sys.argv[1]), f.refusal_of_prompt(sys.argv[1]), sep="\\n")
    """
    prompt = {"name": "prompt", "event": "UserPromptSubmit", "command": "true", "on_error": "deny"}
    live.add(live.rule("strict", "advise", on_error="deny"), prompt)
    assert "has not read the gates" in live.box.python(code, profile).stdout
    live("list", "--profile", "work")
    refusals = live.box.python(code, profile).stdout.splitlines()
    assert [refusal.split()[0] for refusal in refusals] == ["[strict]", "[prompt]"]


def test_a_slip_leaves_the_last_good_version_in_force_until_it_is_mended(gates):
    path = gates.add(gates.rule("first", "deny"))
    gates("enable", "git-push")
    config, good = gates.box.home / "sidecar/config.toml", path.read_text()
    both = {"first": "deny", "git-push": "ask"}
    assert fired(gates, "git push") == both
    config.write_text("[backup]\nremote = /srv/backups\n")
    for slip in [good.replace("first", "second") + ",", "", good[:40]]:
        path.write_text(slip)
        assert fired(gates, "git push") == both
    said = gates("check", check=False).stdout
    assert f"{path}, line 4" in said and f"{config}, line 2" in said
    assert said.count("its last good version stays in force") == 2
    refused = gates("disable", "first", check=False)
    assert refused.returncode == 1 and "line 2" in refused.stderr
    assert (
        f"Tell the user: {path}"
        in gates.hook({}, event="pre_llm_call", is_first_turn=True)["context"]
    )

    path.write_text(good.replace("first", "second"))
    config.write_text("# Nothing.\n")
    assert fired(gates, "git push") == {"second": "deny"} and not gates.box.status()["warnings"]
    # A deleted pack does not come back with a slip in a later file of its name.
    path.unlink()
    os.utime(gates.folder, (0, 0))
    assert fired(gates, "git push") == {}
    path.write_text(good.replace("first", "third").replace("decision", "decison"))
    assert fired(gates, "git push") == {"third": "deny"}


def test_a_misspelt_name_turns_nothing_off(gates):
    gates.add(gates.rule("mine", "deny", matcher="Bash"))
    assert fired(gates, "git reset --hard") == {"mine": "deny"}
    (gates.box.home / "sidecar/config.toml").write_text('[gates]\nenable = ["Carefull"]\n')
    both = {"mine": "deny", "discard-work": "ask"}
    assert fired(gates, "git reset --hard") == both
    assert "it is read as `careful`" in gates.plugin("ls")["slips"][0]
    assert "`Carefull`" in gates.box.status()["warnings"][-1]

    gates.add(
        gates.rule("mine", "deny", matcher="Bash", when={"fields": {"toolinput.command": "."}}),
        gates.rule("new", "ask", matcher="Bsah"),
        gates.rule("sound", "ask", matcher="Bash|bash"),
    )
    assert fired(gates, "git reset --hard") == both | {"new": "ask", "sound": "ask"}
    mine, new = gates.plugin("ls")["slips"]
    assert "write `tool_input`; its last good version" in mine and "write `Bash`" in new
    assert gates("check", check=False).stdout.count("write `Bash`") == 1


def test_a_decision_may_be_for_a_whole_pack(gates):
    gates.add()
    settings = 'enable = ["careful"]\ndecisions = { careful = "deny", force-push = "ask" }\n'
    (gates.box.home / "sidecar/config.toml").write_text("[gates]\n" + settings)
    expected = {"discard-work": "deny", "force-push": "ask"}
    assert fired(gates, "git reset --hard; git push -f") == expected


def test_a_gate_for_one_folder_holds_wherever_a_call_reaches_it_from(gates):
    folder = gates.box.work / "api"
    folder.mkdir()
    gates.add(gates.rule("api", "deny", when={"within": str(folder)}))
    for command in ["cd api && git push", "git -C api push", "cat api/.env", "echo >api/a"]:
        assert fired(gates, command) == {"api": "deny"}, command
    assert fired(gates, "git push origin api; cat apiary") == {}
    search = gates.explain({"pattern": "a", "path": "api/.env"}, tool="search_files")
    assert search["decision"] == "deny"


def test_a_gate_that_never_loaded_and_fails_closed_refuses_what_it_is_about(gates):
    gates.add({"name": "guard", "matcher": "Write", "command": ["a", "b"], "on_error": "deny"})
    refusal = gates.hook({"path": "a"}, tool="write_file")["message"]
    assert refusal.startswith("[guard] This gate fails closed") and gates.hook("ls") == {}


def test_the_chat_is_not_shown_a_secret_that_a_cause_quotes(gates):
    gates.add()
    config = gates.box.home / "sidecar/config.toml"
    config.write_text('[backup]\nremote_env = "RESTIC_PASSWORD=swordfish"\n')
    [slip] = gates.plugin("ls")["slips"]
    assert slip.startswith(f"{config}, line 2: invalid type") and "swordfish" not in slip
