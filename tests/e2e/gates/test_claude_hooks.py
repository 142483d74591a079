"""Hooks that were written for Claude Code do here what they do there."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.drive_hermes import MockModel, calling
from support.environments import BINARY, at_least

MASK = """
    response = p["tool_response"]
    holder, key = (response["file"], "content") if "file" in response else (response, "stdout")
    holder[key] = holder[key].replace("WORD", "***")
    say(updatedToolOutput=response)
"""
GUARD = "import sys; sys.exit(2 if 'forbidden' in sys.stdin.read() else 0)"


def command(text, **keys):
    return [{"hooks": [{"type": "command", "command": text}], **keys}]


def project(folder, files=None, **settings):
    for name, text in {"settings.json": json.dumps(settings), **(files or {})}.items():
        path = folder / ".claude" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def test_a_profiles_chat_keeps_to_the_roots_policy(live):
    box = live.box
    hooks = {
        "PreToolUse": command("python3 .claude/hooks/guard.py", matcher="Bash"),
        "SessionStart": command('echo \'export SEEN="$SEEN+"\' >>"$CLAUDE_ENV_FILE"'),
    }
    live("import", project(box.work, {"hooks/guard.py": GUARD}, hooks=hooks))
    masks = [
        live.script(
            word,
            MASK.replace("WORD", word),
            event="PostToolUse",
            when={"fields": {"tool_input": "keys"}},
        )
        for word in ("alpha", "beta")
    ]
    path = live.add(*masks, live.rule("sure", "ask", when={"runs": "touch"}))
    live("check")
    path.write_text(path.read_text().replace('"ask"', "ask"))
    (box.work / "web").mkdir()
    (box.work / "web/keys").write_text("one alpha\ntwo beta\n")

    root, box.home = box.home, box.home / "profiles/worker"
    box.home.mkdir(parents=True)
    box.setup()
    config = live.with_person()
    commands = ["cd web", "echo $SEEN", "echo forbidden", "cat keys", "touch approved", "touch no"]
    script = [calling("terminal", command=each) for each in commands]
    script.append(calling("read_file", path=str(box.work / "web/keys")))
    with MockModel(script) as model:
        box.write_offline_config(model.url, config)
        box.home = root
        done = box.hermes("-p", "worker", "chat", "-q", "Go.", "-t", "terminal,file", "--quiet")
    results = [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]
    _, seen, forbidden, cat, _, _, read = map(json.loads, results)

    assert seen["output"] == "+" and "[work/guard]" in forbidden["error"]
    assert cat["output"] == "one ***\ntwo ***" and "stdout" not in cat
    assert read["content"].replace(" ", "").startswith("1|one***\n2|two***") and "file" not in read
    assert "alpha" not in json.dumps(model.requests)
    assert done.stderr.count(f"hermes-sidecar: {path}, line ") == 1
    if at_least(19):
        log = live.json("log", "--profile", "worker")["entries"]
        assert [entry["answer"] for entry in log if entry["decision"] == "ask"] == ["once", "deny"]
        assert "  answer  deny\n" in live("log", "--profile", "worker").stdout


def test_a_projects_hooks_hold_for_that_project_and_run_from_its_root(gates):
    api = project(gates.box.root / "api", hooks={"PreToolUse": command("pwd >&2; exit 2")})
    (api / "web").mkdir()
    assert f"Its hooks run for the project {api}." in gates("import", api).stdout
    refusal = {"action": "block", "message": f"[api/pwd] {api}"}
    assert gates.hook("ls") == gates.hook({"path": "../api-2/a"}, tool="write_file") == {}
    assert gates.hook({"command": "ls", "workdir": "../api/web"}) == refusal
    assert gates.hook("cd ../api && ls") == gates.hook("ls", project_dir=str(api)) == refusal
    assert gates.hook({"path": "../api/new/a"}, tool="write_file") == refusal
    gates("import", api, "--within", "/")
    assert gates.hook("ls") == refusal
    gates("disable", "api")
    gates.add(gates.rule("top", "deny", project=str(api), **{"if": "Write(/web/*)"}))
    assert list(gates.fired({"path": "../api/web/a"}, tool="write_file")) == ["top"]


def test_a_message_to_the_user_is_the_reason_of_a_block_that_has_no_other(gates):
    reply = {"hookSpecificOutput": {"permissionDecision": "deny"}, "systemMessage": "Use trash."}
    by_exit = {"name": "b", "command": """echo '{"systemMessage": "Not here."}'; exit 2"""}
    gates.add(gates.replying("a", reply), by_exit)
    assert gates.hook("rm a")["message"] == "[a] Use trash.\n[b] Not here."


def test_a_read_has_claude_codes_fields_and_any_copy_of_a_result_can_be_masked(gates):
    def after(code, tool, **result):
        gates.add(gates.script("g", code, event="PostToolUse"))
        call = {"path": "a", "command": "x"}
        return gates.plugin(call, event="post_tool_call", tool=tool, result=json.dumps(result))

    show = "say(additionalContext=json.dumps(p['tool_response']['file']))"
    file = after(show, "read_file", content="7|a|b\n8|", total_lines=9)["context"]
    assert json.loads(file.removeprefix("[g] ")) == {
        "filePath": str(gates.box.work / "a"),
        "content": "a|b\n",
        "numLines": 1,
        "startLine": 7,
        "totalLines": 9,
    }
    for change, expected in [
        ("p['tool_response'] | {'output': 'x'}", {"output": "x", "exit_code": 0}),
        ("p['tool_response'] | {'stdout': ''}", {"output": "", "exit_code": 0}),
        ("{'stdout': 'x', 'stderr': 'y', 'interrupted': False}", {"output": "x\ny"}),
    ]:
        answer = after(f"say(updatedToolOutput={change})", "terminal", output="key", exit_code=0)
        assert json.loads(answer["result"]) == expected


@pytest.mark.skipif(not at_least(20), reason="before, Hermes gives its own hooks every secret")
def test_with_several_profiles_in_one_process_a_gate_gets_no_others_secrets(live):
    live.add({"name": "env", "command": 'echo "$OPENAI_API_KEY,$PLAIN,$HOME" >&2; exit 2'})
    code = """
        from agent.secret_scope import set_multiplex_active
        from hermes_sidecar.plugin.gates import binary, context
        for many in (False, True):
            set_multiplex_active(many)
            print(binary.ask("pre_tool_call", context.payload({}, "terminal", {}))["message"])
    """
    said = live.box.python(code, env={"OPENAI_API_KEY": "sk-default", "PLAIN": "p"}).stdout
    assert said == f"[env] sk-default,p,{live.box.root}\n[env] ,p,{live.box.root}\n"


class Policy(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["tool_input"]
        reason = f"{self.headers['Authorization']} {self.headers['Content-Type']}"
        body = (
            json.dumps({"decision": "block", "reason": reason}) if "rm" in call["command"] else ""
        )
        self.send_response({"fail": 500, "moved": 302}.get(call["command"], 200))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body.encode())


def test_an_http_hook_is_imported_and_reads_only_the_variables_that_it_may(gates):
    with ThreadingHTTPServer(("127.0.0.1", 0), Policy) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/check"
        hook = {"type": "http", "url": url, "allowedEnvVars": ["MINE"]}
        hook["headers"] = {"Authorization": "Bearer $MINE${OTHER}"}
        hooks = {"PreToolUse": [{"hooks": [hook, hook | {"url": f"{url}ed"}]}]}
        report = gates.json(
            "import", project(gates.box.work, hooks=hooks, allowedHttpHookUrls=[url])
        )
        assert "allowedHttpHookUrls" in report["left_out"][0]["reason"]
        answer = gates.answer(gates.payload("rm a"), env={"MINE": "m", "OTHER": "o"})
        assert answer["message"] == "[work/http-hook] Bearer m application/json"
        results = [gates.explain(call) for call in ("ls", "fail", "moved")]
        assert [(each["decision"], len(each["failed"])) for each in results] == [
            ("allow", n) for n in (0, 1, 1)
        ]
        server.shutdown()


HOOKIFY = {
    "rm": "event: bash\npattern: rm\\s+-rf\naction: block",
    "log": 'event: file\npattern: "console\\.log\\("',
    "key": "event: file\naction: block\nconditions:\n  - field: file_path\n"
    "    operator: ends_with\n    pattern: .ts\n"
    "  - field: new_text\n    operator: not_contains\n    pattern: (c)",
    "off": "enabled: false\nevent: bash\npattern: ls",
    "stop": "event: stop\nconditions:\n  - field: transcript\n    pattern: test",
    "ahead": "event: bash\npattern: a(?!b)",
}


def test_hookifys_rules_become_gates_or_are_listed(gates):
    files = {
        f"hookify.{name}.local.md": f"---\nname: {name}\n{keys}\n---\n\nSays {name}.\n".replace(
            "\n", "\r\n"
        )
        for name, keys in HOOKIFY.items()
    }
    (project(gates.box.work, files) / ".claude/settings.json").unlink()
    left_out = [each["hook"] for each in gates.json("import", gates.box.work)["left_out"]]
    assert left_out == [
        "hookify ahead (PreToolUse)",
        "hookify.off.local.md",
        "hookify.stop.local.md",
    ]

    def said(call, tool="terminal"):
        return [(f["effect"], f["reason"]) for f in gates.explain(call, tool=tool)["fired"]]

    assert said("RM  -rf a") == [("deny", "Says rm.")] and said("ls") == []
    assert said({"path": "a.js", "new_string": "console.log(1)"}, "patch") == [
        ("advise", "Says log.")
    ]
    assert said({"path": "a.ts", "content": "c"}, "write_file") == [("deny", "Says key.")]
    assert said({"path": "a.ts", "content": "(c)"}, "write_file") == []


def test_managed_settings_come_with_the_users_own(gates):
    box = gates.box
    project(box.root, permissions={"deny": ["Bash(a)"]}, disableAllHooks=True)
    managed = box.root / "etc/claude-code"
    (managed / "managed-settings.d").mkdir(parents=True)
    (managed / "managed-settings.json").write_text('{"permissions": {"deny": ["Bash(b)"]}}')
    hooks = {"PreToolUse": command("exit 2", matcher="Write")}
    (managed / "managed-settings.d/10.json").write_text(json.dumps({"hooks": hooks}))
    script = 'mount --bind "$HOME/etc" /etc && "$0" gates import "$HOME/.claude"'
    box.run("unshare", "-rm", "sh", "-c", script, BINARY)
    assert [list(gates.fired(call)) for call in "ab"] == [["claude/deny"], ["managed/deny"]]
    assert list(gates.fired({"path": "a"}, tool="write_file")) == ["managed/exit"]
