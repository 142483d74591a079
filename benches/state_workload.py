"""Times Hermes's own SessionDB on agent-shaped work, and prints one JSON object.

Run it with the Python of a Hermes environment. It times only SessionDB's public
methods, so the same command measures stock Hermes and Hermes behind the sidecar.

    python state_workload.py fill HOME --messages 62000 --conversations 20000
    python state_workload.py write HOME --writers 8 --messages 300
    python state_workload.py read HOME
"""

import argparse
import gc
import importlib
import json
import multiprocessing
import os
import random
import resource
import statistics
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

SESSION_ROWS = 500
LARGE_BYTES = 200_000_000


def open_db() -> Any:
    from hermes_state import SessionDB

    return SessionDB()


def source_text() -> str:
    """Real code and prose, so that the full-text indexes do real work."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(f.read_text(errors="replace") for f in files)


def message(text: str, rng: random.Random, index: int) -> dict[str, Any]:
    """One row of a session: a prompt now and then, else a tool call and its result."""

    def excerpt(median: int) -> str:
        size = min(int(rng.lognormvariate(0, 1) * median) + 1, 50_000)
        start = rng.randrange(len(text) - size)
        return text[start : start + size]

    if index % 21 == 0:
        return {"role": "user", "content": excerpt(150)}
    if index % 21 % 2:
        function = {"name": "terminal", "arguments": json.dumps({"command": excerpt(60)})}
        call = {"id": f"call_{index}", "type": "function", "function": function}
        return {"role": "assistant", "content": excerpt(200), "tool_calls": [call]}
    return {
        "role": "tool",
        "tool_name": "terminal",
        "tool_call_id": f"call_{index - 1}",
        "content": json.dumps({"output": excerpt(1500), "exit_code": 0}),
    }


def fill(messages: int, conversations: int) -> dict[str, Any]:
    """The first conversation has SESSION_ROWS messages, and the others share the rest."""
    db, text, rng = open_db(), source_text(), random.Random(0)
    for number in range(conversations):
        rows = (messages - SESSION_ROWS) // (conversations - 1) if number else SESSION_ROWS
        db.create_session(f"fill-{number}", "cli")
        db.replace_messages(f"fill-{number}", [message(text, rng, i) for i in range(rows)])
    total = db.message_count()
    db.close()
    return {"messages": total}


def conversation(text: str, seed: int, messages: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    return [message(text, rng, i) for i in range(messages)]


def daemon_cpu_seconds() -> float:
    lock = Path(os.environ["HERMES_HOME"], "sidecar/.cache/lock")
    if not lock.exists():
        return 0
    about = Path("/proc", lock.read_text().split()[0], "stat").read_text()
    return sum(map(int, about.rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


class Agent:
    """Makes the calls that Hermes's agent makes in a turn."""

    def __init__(self, session: str, first: dict[str, Any]) -> None:
        self.db, self.session, self.holder = open_db(), session, f"pid={os.getpid()}:turn"
        self.db.create_session(session, "cli")
        assert self.db.try_acquire_session_turn_lease(session, self.holder, ttl_seconds=3600)
        # The first message imports modules, inside its transaction.
        self.append(first)

    def append(self, row: dict[str, Any]) -> None:
        self.db.append_messages_batch(self.session, [dict(row)], turn_lease_holder=self.holder)

    def step(self, row: dict[str, Any]) -> None:
        """Each reply of the model also brings a read, and three commits for its tokens."""
        self.append(row)
        if row["role"] == "assistant":
            self.db.get_compression_failure_cooldown(self.session)
            self.db.patch_session_model_config(self.session, {"usage_anchor": time.time()})
            self.db.update_token_counts(self.session, 900, 30, model="scripted", api_call_count=1)


def writer(
    work: Callable[[Agent, dict[str, Any]], None],
    session: str,
    rows: list[dict[str, Any]],
    together: Any,
    results: Any,
) -> None:
    agent = Agent(session, rows[0])
    seconds, failed = [], 0
    together.wait()
    began, cpu_before = time.monotonic(), time.process_time()
    for row in rows:
        before = time.monotonic()
        try:
            work(agent, row)
        except Exception:
            failed += 1
        seconds.append(time.monotonic() - before)
    results.put((seconds, failed, began, time.monotonic(), time.process_time() - cpu_before))
    # Closing and exiting cost CPU time, which the slower writers would otherwise be charged.
    together.wait()
    agent.db.close()


def start_writers(
    target: Callable[..., None], writers: int, messages: int
) -> tuple[dict[str, Any], Any, Any]:
    """Each session's process, a barrier for them and the caller, and a queue for their results."""
    # The writers are forked before anything is open, so that Hermes is imported only once.
    importlib.import_module("hermes_state")
    context, text = multiprocessing.get_context("fork"), source_text()
    together, results = context.Barrier(writers + 1, timeout=900), context.Queue()
    sessions = {
        f"write-{time.time_ns()}-{n}": conversation(text, n, messages) for n in range(writers)
    }
    gc.freeze()
    processes = {
        session: context.Process(
            target=target, args=(session, rows, together, results), daemon=True
        )
        for session, rows in sessions.items()
    }
    for process in processes.values():
        process.start()
    return processes, together, results


def write(work: Callable[..., None], writers: int, messages: int) -> dict[str, Any]:
    processes, together, results = start_writers(partial(writer, work), writers, messages)
    together.wait()
    daemon_before = daemon_cpu_seconds()
    runs = [results.get(timeout=900) for _ in processes]
    daemon_cpu = daemon_cpu_seconds() - daemon_before
    together.wait()
    for process in processes.values():
        process.join()
    timings, failures, began, ended, cpu = zip(*runs, strict=True)
    seconds = sorted(s for timing in timings for s in timing)
    acknowledged = len(seconds) - sum(failures)
    db = open_db()
    stored = sum(db.message_count(session) - 1 for session in processes)
    db.close()
    return {
        "per_second": round(acknowledged / (max(ended) - min(began))),
        "p50_ms": round(seconds[len(seconds) // 2] * 1e3, 2),
        "p99_ms": round(seconds[len(seconds) * 99 // 100] * 1e3, 2),
        "max_ms": round(seconds[-1] * 1e3, 2),
        "cpu_ms": round((sum(cpu) + daemon_cpu) / len(seconds) * 1e3, 3),
        "hermes_cpu_ms": round(sum(cpu) / len(seconds) * 1e3, 3),
        "failed": sum(failures),
        "lost": acknowledged - stored,
    }


def median_ms(action: Callable[[], object], runs: int = 101) -> float:
    seconds = []
    for _ in range(runs):
        before = time.monotonic()
        action()
        seconds.append(time.monotonic() - before)
    return round(statistics.median(seconds) * 1e3, 3)


def read() -> dict[str, Any]:
    db = open_db()
    if len(db.get_messages("fill-0")) != SESSION_ROWS:
        raise SystemExit("run `fill` on this home first")
    figures = {
        "open_close_ms": median_ms(lambda: open_db().close()),
        "get_session_ms": median_ms(lambda: db.get_session("fill-0")),
        "resume_ms": median_ms(lambda: db.get_messages_as_conversation("fill-0")),
        "list_ms": median_ms(lambda: db.list_sessions_rich(limit=20)),
        "search_ms": median_ms(lambda: db.search_messages("socket timeout")),
    }
    db.close()
    return figures


def first_connection() -> dict[str, Any]:
    importlib.import_module("hermes_state")
    before = time.monotonic()
    db = open_db()
    seconds = time.monotonic() - before
    db.close()
    return {"first_ms": round(seconds * 1e3, 1)}


def large_result(rows: int) -> dict[str, Any]:
    query = """WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT ?)
               SELECT randomblob(?) FROM n"""
    db = open_db()
    found = db._conn.execute(query, (rows, LARGE_BYTES // rows))
    return {"mb": sum(len(row[0]) for row in found) / 2**20}


def large_write() -> dict[str, Any]:
    """Hermes does not index reasoning, so this is the cost of carrying and storing the bytes."""
    db, reasoning = open_db(), "x" * LARGE_BYTES
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    db.append_message("fill-0", "assistant", "", reasoning=reasoning)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return {"mb": LARGE_BYTES / 2**20, "hermes_grew_mb": grown / 1024}


def large_insert() -> dict[str, Any]:
    """The same bytes, into a table that has no trigger."""
    db = open_db()
    db.set_meta("large", "x" * LARGE_BYTES)
    return {"mb": LARGE_BYTES / 2**20}


def main() -> None:
    jobs: dict[str, Callable[[], dict[str, Any]]] = {
        "fill": lambda: fill(args.messages, args.conversations),
        "write": lambda: write(Agent.append, args.writers, args.messages),
        "turn": lambda: write(Agent.step, args.writers, args.messages),
        "read": read,
        "first": first_connection,
        "large-result": lambda: large_result(2000),
        "large-value": lambda: large_result(1),
        "large-write": large_write,
        "large-insert": large_insert,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("home", type=Path, help="a scratch HERMES_HOME")
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--messages", type=int, default=500, help="for `write`, per writer")
    parser.add_argument("--conversations", type=int, default=124, help="for `fill`")
    args = parser.parse_args()
    os.environ["HERMES_HOME"] = str(args.home.resolve())
    print(json.dumps(jobs[args.job]()))


if __name__ == "__main__":
    main()
