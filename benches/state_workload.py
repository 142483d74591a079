"""Times Hermes's own SessionDB on agent-shaped work, and prints one JSON object.

Run it with the Python of a Hermes environment. It uses only SessionDB's public
methods, so the same command measures stock Hermes and Hermes behind the sidecar.

    python state_workload.py fill HOME --messages 20000
    python state_workload.py write HOME --writers 8 --messages 300
    python state_workload.py read HOME
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SESSION_ROWS = 500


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


def fill(messages: int) -> dict[str, Any]:
    db, text, rng = open_db(), source_text(), random.Random(0)
    for number in range(messages // SESSION_ROWS):
        session = f"fill-{number}"
        db.create_session(session, "cli")
        db.replace_messages(session, [message(text, rng, i) for i in range(SESSION_ROWS)])
    total = db.message_count()
    db.close()
    return {"messages": total}


def writer(number: int, messages: int, start: Any, results: Any) -> None:
    db, text, rng = open_db(), source_text(), random.Random(number)
    session = f"write-{os.getpid()}-{time.time_ns()}"
    db.create_session(session, "cli")
    rows = [message(text, rng, i) for i in range(messages)]
    seconds, failed = [], 0
    start.wait()
    began = time.monotonic()
    for row in rows:
        before = time.monotonic()
        try:
            db.append_message(session, **row)
        except Exception:
            failed += 1
        seconds.append(time.monotonic() - before)
    results.put((session, seconds, failed, began, time.monotonic()))
    # Closing and exiting cost CPU time, which the slower writers would otherwise be charged.
    start.wait()
    db.close()


def write(writers: int, messages: int) -> dict[str, Any]:
    open_db().close()
    context = multiprocessing.get_context("spawn")
    start, results = context.Barrier(writers), context.Queue()
    processes = [
        context.Process(target=writer, args=(n, messages, start, results)) for n in range(writers)
    ]
    for process in processes:
        process.start()
    runs = [results.get(timeout=900) for _ in processes]
    for process in processes:
        process.join()
    sessions, timings, failures, began, ended = zip(*runs, strict=True)
    seconds = sorted(s for timing in timings for s in timing)
    acknowledged = len(seconds) - sum(failures)
    db = open_db()
    stored = sum(db.message_count(session) for session in sessions)
    db.close()
    return {
        "writers": writers,
        "per_second": round(acknowledged / (max(ended) - min(began))),
        "p50_ms": round(seconds[len(seconds) // 2] * 1e3, 2),
        "p99_ms": round(seconds[len(seconds) * 99 // 100] * 1e3, 2),
        "max_ms": round(seconds[-1] * 1e3, 2),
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
    import hermes_state  # noqa: F401

    before = time.monotonic()
    db = open_db()
    seconds = time.monotonic() - before
    db.close()
    return {"first_ms": round(seconds * 1e3, 1)}


def large_result() -> dict[str, Any]:
    db = open_db()
    query = """WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 16384)
               SELECT zeroblob(65536) FROM n"""
    return {"bytes": sum(len(row[0]) for row in db._conn.execute(query))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["fill", "write", "read", "first", "large"])
    parser.add_argument("home", type=Path, help="a scratch HERMES_HOME")
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--messages", type=int, default=500, help="for `write`, per writer")
    args = parser.parse_args()
    os.environ["HERMES_HOME"] = str(args.home.resolve())
    if args.job == "fill":
        figures = fill(args.messages)
    elif args.job == "write":
        figures = write(args.writers, args.messages)
    else:
        figures = {"read": read, "first": first_connection, "large": large_result}[args.job]()
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
