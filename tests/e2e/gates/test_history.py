"""Gates that read the transcript, their leases, and `gates replay`."""

import json

BRIEFING = "PR 12 changes the retry loop. Verified: unit tests. Not verified: Windows. Risk: low."
MERGE = "gh pr merge 12 --squash"
TASK = ("delegate_task", {"goal": "Look."})


def test_the_merge_briefing(gates):
    user, assistant, result = gates.user, gates.assistant, gates.result
    ask, merge, briefed = user("Land PR 12."), assistant(None, c1=MERGE), assistant(BRIEFING)
    question = assistant(None, q=("clarify", {"question": BRIEFING}))
    passes = {
        "same-message": [ask, assistant(BRIEFING, c1=MERGE)],
        "same-turn": [ask, assistant(BRIEFING, c0="ls"), result("c0", output=""), merge],
        "short-approval": [ask, briefed, user("OK, go ahead!"), merge],
        "trivial": [ask, assistant("It only fixes a typo.", c1=MERGE)],
        "answered": [ask, question, result("q", question=BRIEFING, user_response="Yes"), merge],
    }
    denied = {
        "silent": [ask, merge],
        "three-items": [ask, assistant("Changed a loop. Not verified. Risk: low.", c1=MERGE)],
        "users-words": [user(BRIEFING), merge],
        "tool-output": [ask, assistant(None, c0="ls"), result("c0", output=BRIEFING), merge],
        "old-turn": [ask, briefed, user("Rework the loop first, then merge."), merge],
        "refusal": [ask, briefed, user("No, do not merge."), merge],
        "other-pr": [
            user("Land 112."),
            assistant(BRIEFING.replace("12", "112")),
            user("ok"),
            merge,
        ],
        "non-trivial": [ask, assistant("A non-trivial one.", c1=MERGE)],
    }
    gates.store(passes | denied)
    gates("enable", "merge-briefing")
    decisions = {name: gates.explain(MERGE, session=name)["decision"] for name in passes | denied}
    assert decisions == dict.fromkeys(passes, "allow") | dict.fromkeys(denied, "deny")
    assert gates.explain(f"{MERGE}; gh pr merge 13", session="short-approval")["decision"] == "deny"
    unknown = gates.explain(MERGE, session="unknown")
    assert unknown["decision"] == "allow" and "transcript" in unknown["failed"][0]["reason"]


def test_leases(gates):
    def held():
        listed = json.loads(gates.box.sidecar("lease", "list", "--json").stdout)
        return [(lease["session"], lease["holder"]) for lease in listed]

    gates.store({"s1": [gates.user("Land it."), gates.assistant(None, c1=MERGE)]})
    gates("enable", "merge-briefing")
    gates.add({"name": "g", "command": "true", "when": {"runs": "pytest"}, "lease": {"ttl": 60}})
    gates.explain(MERGE)
    gates.hook("ls")
    assert held() == []
    gates.hook(MERGE)
    gates.hook(MERGE)
    assert held() == [("s1", "gate:merge-briefing")]
    gates.store({"s1": [gates.assistant(BRIEFING, c2=MERGE)]})
    assert gates.hook(MERGE) == gates.hook("pytest") == {}
    assert held() == [("s1", "gate:g")]


def test_fan_out(gates):
    ask, first = gates.user("Audit the parser.\nDetails."), gates.assistant(None, c0=TASK)
    started, second = gates.result("c0", status="dispatched"), gates.assistant(None, c1=TASK)
    sessions = {
        "first": [ask, gates.assistant(None, c1=TASK, c2=TASK)],
        "after-failure": [ask, first, gates.result("c0", error="No."), second],
        "new-turn": [ask, first, started, gates.user("Again."), second],
        "second": [ask, first, started, second],
        "same-message": [ask, gates.assistant(None, c0=TASK, c1=TASK)],
    }
    gates.store(sessions)
    gates("enable", "subagent-fan-out")
    fired = {name: gates.fired(TASK[1], tool=TASK[0], session=name) for name in sessions}
    assert [name for name in sessions if fired[name]] == ["second", "same-message"]
    assert fired["second"]["subagent-fan-out"]["reason"].endswith("Audit the parser.")
    batch = {"tasks": [TASK[1], TASK[1]]}
    assert gates.explain(batch, tool=TASK[0], session="first")["decision"] == "ask"


def test_staged_files_that_the_session_did_not_write(gates):
    box = gates.box
    box.run("git", "init", "--quiet", "repo")
    for name in ["written.py", "failed.py", "core dump"]:
        (box.work / "repo" / name).write_text(name)
    box.run("git", "-C", "repo", "add", ".")
    writes = {
        id: ("write_file", {"path": f"{box.work}/repo/{id}.py"}) for id in ("written", "failed")
    }
    results = [gates.result("written", bytes_written=1), gates.result("failed", error="No.")]
    gates.store({"s1": [gates.user("Go."), gates.assistant(None, **writes), *results]})
    gates("enable", "staged-file-enumeration")
    for command in ["git -C repo commit -m x", "cd repo && git commit --amend"]:
        assert gates.hook(command)["context"].splitlines()[1:] == ["core dump", "failed.py"]
    assert gates.hook("git -C repo commit --dry-run") == gates.hook("git commit") == {}


def test_command_gates_get_a_transcript_that_ends_with_the_final_answer(gates):
    code = (
        "say(additionalContext=json.dumps(json.loads(open(p['transcript_path']).readlines()[-1])))"
    )
    gates.add(gates.script("pre", code), gates.script("stop", code, event="Stop"))
    gates.store({"s1": [gates.user("Go."), gates.assistant(None, c1="ls")]})

    def last_block(found):
        return json.loads(found["reason"])["message"]["content"][-1]

    assert last_block(gates.fired("ls")["pre"])["name"] == "Bash"
    assert (
        last_block(gates.fired(None, event="pre_verify", final_response="Done.")["stop"])["text"]
        == "Done."
    )


def test_replay_sees_each_call_as_it_stood_and_compares_with_the_log(gates):
    search = "gh search prs --state all"
    said = [(None, "ls"), (None, search), (None, MERGE), (BRIEFING, MERGE)]
    messages = [gates.user("Land PR 12.")]
    for number, (text, command) in enumerate(said):
        messages += [
            gates.assistant(text, **{f"c{number}": command}),
            gates.result(f"c{number}", output=""),
        ]
    gates.store({"s1": messages})
    gates.hook(search)
    logged = gates.log()

    report = gates.json("replay", "--with", "workflow")
    assert (report["calls"], report["errors"]) == (4, 0)
    assert report["logged"] == {"allow": 3, "ask": 0, "deny": 1}
    assert report["now"] == {"allow": 1, "ask": 1, "deny": 2}
    changed = [(call["call_id"], call["now"], call["gates"]) for call in report["changed"]]
    assert changed == [("c2", "deny", ["merge-briefing"]), ("c3", "ask", ["gh-pr-merge"])]
    assert "Replayed 4 calls: 0 decided differently" in gates("replay").stdout
    assert gates.log() == logged
