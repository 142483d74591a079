"""pre_compression and leases: what a veto stops, and what it must never stop."""

import json
import shlex

import pytest
from support.drive_hermes import MockModel, calling
from support.environments import BINARY, at_least

OVER_THE_THRESHOLD = 110_000

OVERFLOW = {
    "error": {
        "status": 400,
        "code": "context_length_exceeded",
        "message": "This model's maximum context length is 128000 tokens. "
        "However, your messages resulted in 130000 tokens.",
    }
}

WATCHER = """
def watch(agent, session_id, message_count, trigger, focus_topic, **_):
    assert type(agent).__name__ == "AIAgent"
    record(session=session_id, messages=message_count, trigger=trigger, topic=focus_topic)
    return RESULT

def register(ctx):
    ctx.register_hook("pre_compression", watch)
"""

# Run by the agent in the middle of a turn.
LOOK = """
import json, os, sqlite3
db = sqlite3.connect(os.environ["HERMES_HOME"] + "/state.db")
counts = "SELECT (SELECT count(*) FROM compression_locks), sum(NOT active) FROM messages"
print(json.dumps(db.execute(counts).fetchone()))
"""


def watcher(result=None):
    return WATCHER.replace("RESULT", repr(result))


def shell(command, tokens=OVER_THE_THRESHOLD):
    return calling("terminal", command=command) | {"prompt_tokens": tokens}


def kinds(requests):
    return ["turn" if request.get("tools") else "summary" for request in requests]


def resume(plugins, session, script, **options):
    return plugins.chat(script, args=("--quiet", "--yolo", "--resume", session), **options)


def take_lease(box, session):
    return box.sidecar("lease", "take", session, "--reason", "mid-merge").stdout.strip()


def compacted_rows(box, session):
    return box.stored("SELECT id FROM messages WHERE session_id = ? AND compacted", session)


@pytest.mark.parametrize("ending", ["hook", "release", "expiry"])
def test_a_veto_holds_until_it_ends(box, plugins, long_session, ending):
    session, sidecar = long_session(), shlex.quote(str(BINARY))
    if ending == "hook":
        plugins.add_example("pre_compression")
        (box.work / ".git/rebase-merge").mkdir(parents=True)
        reason, end = "a rebase is in progress", "rmdir .git/rebase-merge"
    else:
        reason, end = "mid-merge", f"{sidecar} lease release {take_lease(box, session)}"
        box.sidecar("stop")
    if ending == "expiry":
        end = f"{sidecar} lease take {session} --holder brief --ttl 1 && {end} && sleep 1.1"
    (box.work / "look.py").write_text(LOOK)

    script = [shell("true"), shell(f"{box.interpreter} look.py"), shell(end), {"text": "Done."}]
    run = resume(plugins, session, script)

    assert kinds(run.requests) == ["turn", "turn", "turn", "summary", "turn"]
    first, second, third, _, last = (request["messages"] for request in run.requests)
    assert second[:-2] == first and third[:-2] == second
    locks, inactive_rows = json.loads(json.loads(run.tool_results[1])["output"])
    assert (locks, inactive_rows) == (0, 0)
    assert len(last) < len(third) and compacted_rows(box, session)
    skips = [line for line in plugins.log().splitlines() if "skipped compression" in line]
    assert skips and all(reason in line and session in line for line in skips)


def test_without_a_veto_hermes_compresses_and_the_hook_fires_once(
    box, plugins, long_session, transcript
):
    session = long_session()
    take_lease(box, "another-session")
    plugins.add("watcher", watcher({"skip": "yes"}))
    plugins.add("broken", "def register(ctx): ctx.register_hook('pre_compression', lambda: 1)")

    run = resume(plugins, session, [shell("true"), {"text": "Done."}])

    assert kinds(run.requests) == ["turn", "summary", "turn"]
    assert plugins.records() == [
        {"session": session, "messages": 43, "trigger": "auto", "topic": None}
    ]
    lines = [json.dumps(line) for line in transcript(session)]
    assert sum("Follow the script." in line for line in lines if "isMeta" not in line) == 1
    assert len(set(lines)) == len(lines) < 43
    assert sum("isCompactSummary" in line for line in lines) == 1
    assert not any("user 2:" in line for line in lines if "isCompactSummary" not in line)


def test_an_overflow_recovers_under_a_lease_and_a_veto(box, plugins, long_session):
    # This history is over the threshold, so every check before the overflow is vetoed.
    session = long_session(words=1800)
    take_lease(box, session)
    plugins.add("watcher", watcher({"skip": True}))

    run = resume(plugins, session, [shell("true"), OVERFLOW, {"text": "Recovered."}])

    assert kinds(run.requests) == ["turn", "turn", "summary", "turn"]
    assert "Recovered." in run.stdout and compacted_rows(box, session)
    assert "skipped compression" in plugins.log()
    assert plugins.records() == [
        {"session": session, "messages": 43, "trigger": "auto", "topic": None}
    ]


def test_manual_compression_runs_under_a_lease_and_a_veto(box, plugins, long_session):
    sessions = [long_session("in-the-cli"), long_session("in-the-tui")]
    for session in sessions:
        take_lease(box, session)
    plugins.add("watcher", watcher({"skip": True}))

    # The TUI's command, unlike the CLI's, does not pass force=True.
    code = """
        import threading
        from cli import HermesCLI

        def resumed(session):
            cli = HermesCLI(resume=session, toolsets=["terminal"])
            assert cli._init_agent()
            return cli

        resumed("in-the-cli").process_command("/compress the merge")

        cli = resumed("in-the-tui")
        from tui_gateway.server import _compress_session_history

        tui = {"agent": cli.agent, "history": cli.conversation_history}
        _compress_session_history(tui | {"history_lock": threading.Lock()})
    """
    with MockModel([]) as model:
        plugins.python(code, url=model.url)

    assert kinds(model.requests) == ["summary", "summary"]
    assert all(compacted_rows(box, session) for session in sessions)
    told = [(each["session"], each["trigger"], each["topic"]) for each in plugins.records()]
    assert told == [("in-the-cli", "manual", "the merge"), ("in-the-tui", "manual", None)]


def test_a_handler_can_rebind_the_engine_and_the_new_one_obeys_a_veto(plugins, long_session):
    plugins.add(
        "rebinder",
        """
        from agent.context_compressor import ContextCompressor

        class Engine(ContextCompressor):
            def should_compress(self, prompt_tokens=None):
                return super().should_compress(prompt_tokens) or 777 <= prompt_tokens < 1000

            def compress(self, messages, *args, **kwargs):
                record(event="compress", own_check=self.should_compress(777))
                return super().compress(messages, *args, **kwargs)

        def rebind(agent, **_):
            record(event="hook")
            if isinstance(agent.context_compressor, Engine):
                return {"skip": True}
            engine = object.__new__(Engine)
            vars(engine).update(vars(agent.context_compressor))
            agent.context_compressor = engine

        def register(ctx):
            ctx.register_hook("pre_compression", rebind)
        """,
    )
    run = resume(plugins, long_session(), [shell("true"), shell("true", 777), {"text": "Done."}])

    assert kinds(run.requests) == ["turn", "summary", "turn", "turn"]
    hook = {"event": "hook"}
    # Hermes asks after the tools, and newer ones again with the same count before the request.
    first, compressed, *vetoes = plugins.records()
    assert (first, compressed) == (hook, {"event": "compress", "own_check": True})
    assert vetoes in ([hook], [hook, hook])


@pytest.mark.skipif(not at_least(21), reason="Hermes has only one kind of compression")
def test_a_lease_also_holds_off_idle_compaction_pruning_and_micro_compaction(box, plugins):
    code = """
        import sys
        from hermes_state import SessionDB
        from run_agent import AIAgent

        db = SessionDB()
        for session in sys.argv[2:]:
            db.create_session(session, "cli")
            for number in range(20):
                for role in ("user", "assistant"):
                    db.append_message(session, role, f"{role} {number}: " + "words " * 600)
            agent = AIAgent(
                base_url=sys.argv[1], api_key="scripted-key", provider="custom",
                model="scripted-model", enabled_toolsets=["terminal"], quiet_mode=True,
                session_id=session, session_db=db,
            )
            engine = agent.context_compressor
            if "idle" in session:
                agent.compression_idle_compact_after_seconds = 1e-9
            elif "prune" in session:
                engine.proactive_prune_tokens, engine.protect_last_n = 1, 1
                engine.proactive_prune_min_reclaim_tokens = 0
            else:
                engine._micro_compact_enabled = True
            history = db.get_messages_as_conversation(session)
            agent.run_conversation(session, conversation_history=history)
    """
    free = ["idle", "prune", "micro"]
    held = [f"held-{session}" for session in free]
    for session in held:
        take_lease(box, session)
    done, long_output = {"text": "Done."}, calling("terminal", command="seq 3000")
    script = [done, long_output, calling("terminal", command="true"), done, done]
    with MockModel(script * 2) as model:
        plugins.python(code, model.url, *held, *free, url=model.url)

    assert not model.pending
    assert set(box.stored("SELECT session_id FROM messages WHERE NOT active")) == set(free)
