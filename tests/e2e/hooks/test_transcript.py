"""Transcripts of what a real Hermes stored."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.environments import at_least

STORE = r"""
import json
from hermes_state import SessionDB

def call(id, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [{"id": id, "type": "function", "function": function}]

db = SessionDB()
db.create_session("s", "cli")
image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
db.append_message("s", "user", [{"type": "text", "text": "Land\0this."}, image])
db.append_message("s", "assistant", None, tool_calls=call("c1", "clarify", question="Merge?"))
answer = {"question": "Merge?", "user_response": "Yes"}
db.append_message("s", "tool", json.dumps(answer), tool_call_id="c1")
db.append_message("s", "assistant", "Merging.", tool_calls=call("c2", "terminal", command="ls"))
db.close()
"""

# A gate that keeps a copy of the transcript that it was given.
SPY = """
import json, os, shutil, sys
path = json.load(sys.stdin)["transcript_path"]
shutil.copy(path, os.environ["HOME"] + "/seen.jsonl")
"""


def blocks(lines, kind):
    contents = [line["message"]["content"] for line in lines]
    listed = [block for content in contents if isinstance(content, list) for block in content]
    return [block for block in listed if block["type"] == kind]


def add_gate(box, source):
    (box.root / "gate.py").write_text(source)
    handler = {"type": "command", "command": f"{box.interpreter} {box.root / 'gate.py'}"}
    settings = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]}}
    (box.root / "settings.json").write_text(json.dumps(settings))
    box.sidecar("gates", "import", box.root / "settings.json")


def test_transcript_on_any_hermes(box, transcript):
    box.python(STORE)
    lines = transcript("s")

    assert [line["type"] for line in lines] == ["user", "assistant", "user", "assistant"]
    assert lines[0]["message"] == {"role": "user", "content": "Land\0this.\n[image]"}
    assert [call["name"] for call in blocks(lines, "tool_use")] == ["AskUserQuestion", "Bash"]
    assert blocks(lines, "tool_result")[0]["content"].endswith('"Merge?"="Yes"')
    assert transcript("s") == lines


def test_a_gate_sees_the_call_about_to_run_and_a_rewind_removes_it(box, plugins, transcript):
    add_gate(box, SPY)
    question = {"question": "Merge?", "choices": ["Yes", "No"]}
    ask = {"name": "clarify", "arguments": {"questions": [question]} if at_least(22) else question}
    merge = {"name": "terminal", "arguments": {"command": "echo gh pr merge 12; exit 3"}}
    script = [{"tool_calls": [ask]}, {"text": "Merging.", "tool_calls": [merge]}, {"text": "Done."}]
    plugins.chat(script, {"clarify": {"timeout": 1}}, toolsets="terminal,clarify")

    seen = [json.loads(line) for line in (box.root / "seen.jsonl").read_text().splitlines()]
    text, call = seen[-1]["message"]["content"]
    assert (text["text"], call["name"], call["input"]) == ("Merging.", "Bash", merge["arguments"])

    [session] = box.stored("SELECT id FROM sessions")
    lines = transcript(session)
    assert lines[: len(seen)] == seen
    results = [(each["content"], each["is_error"]) for each in blocks(lines, "tool_result")]
    assert results == [("The user did not answer.", True), ("gh pr merge 12", True)]

    rewind = """
        import sys
        from hermes_state import SessionDB

        db, session = SessionDB(), sys.argv[1]
        db.rewind_to_message(session, db.get_messages(session)[0]["id"])
        db.append_message(session, "user", "Wait.")
    """
    box.python(rewind, session)
    assert transcript(session) == [
        {"type": "user", "message": {"role": "user", "content": "Wait."}}
    ]
    assert box.stored("SELECT count(*) FROM messages WHERE tool_calls LIKE '%gh pr merge%'") == [1]


@pytest.mark.skipif(not at_least(22), reason="the rows are those of a newer Hermes")
def test_what_hermes_writes_as_the_user_is_told_from_the_person(box, transcript):
    box.python(
        """
        from agent import context_compressor as words
        from agent.prompt_builder import steer_user_row
        from hermes_state import SessionDB

        db = SessionDB()
        db.create_session("s", "cli")
        db.append_message("s", "user", f"{words.SUMMARY_PREFIX} Hi. {words._SUMMARY_END_MARKER}")
        db.append_message("s", "assistant", "Shall I merge?")
        db.append_message("s", "user", words._INFLIGHT_TASK_REPLAY_HEADER + "\\nLand it.")
        db.append_message("s", "user", "A job ended.", display_kind="process_complete")
        db.append_message("s", **steer_user_row("Wait."))
        """
    )
    said = [(line["message"]["content"], "isMeta" in line) for line in transcript("s")]
    assert said[1:] == [
        ("Land it.", False),
        ([{"type": "text", "text": "Shall I merge?"}], False),
        ("A job ended.", True),
        ("Wait.", False),
    ]


def test_concurrent_requests_each_get_a_whole_file_with_their_own_message(box):
    code = """
        import glob, json, os, sys
        from hermes_sidecar import control
        from hermes_state import SessionDB

        db, session, home = SessionDB(), "../../escape", os.environ["HERMES_HOME"]
        db.ensure_session(session, "cli")
        for number in range(25):
            mine = f"{sys.argv[1]}-{number} " + "x" * 2000
            db.append_message(session, "user", mine)
            request = {"op": "publish_transcript", "session": session}
            control.request(home, request)
            with open(*glob.glob(home + "/sidecar/.cache/transcripts/*.jsonl")) as file:
                said = [json.loads(line)["message"]["content"] for line in file]
            assert mine in said and len(set(said)) == len(said)
    """
    box.python(STORE)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda writer: box.python(code, writer), range(6)))

    [file] = (box.home / "sidecar/.cache/transcripts").iterdir()
    assert len(file.read_text().splitlines()) == 6 * 25
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not list(box.root.rglob("*escape*"))


def test_an_unknown_session_is_an_error_and_an_empty_one_is_not(box):
    def refusal():
        done = box.sidecar("transcript", "nobody", check=False)
        return done.returncode, done.stdout, "nobody" in done.stderr

    assert refusal() == (1, "", True) and not box.db.exists()
    box.python("from hermes_state import SessionDB; SessionDB().create_session('empty', 'cli')")
    assert refusal() == (1, "", True)
    assert box.sidecar("transcript", "empty").stdout == ""


def test_an_unknown_schema_warns_and_blocks_nothing(box):
    box.python(STORE)
    box.sidecar("gates", "enable", "merge-briefing")
    payload = {
        "hook_event_name": "pre_tool_call",
        "tool_name": "terminal",
        "tool_input": {"command": "gh pr merge 12"},
        "session_id": "s",
        "cwd": str(box.work),
    }

    def decision():
        explained = box.sidecar("gates", "explain", "--json", input=json.dumps(payload))
        return json.loads(explained.stdout)["decision"]

    assert decision() == "deny"
    box.stored("ALTER TABLE messages RENAME COLUMN role TO speaker")

    assert decision() != "deny"
    done = box.sidecar("transcript", "s", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "no column `role`" in done.stderr
    assert "no column `role`" in box.sidecar("status").stdout
