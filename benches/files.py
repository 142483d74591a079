"""Times what keeping the home's files adds to a turn, and counts what an idle day stores.

    python3 benches/files.py [--files 2000] [--turns 200] [--model-ms 100]

One Hermes process fires a turn's hooks and middleware as Hermes does, with and without the
plugin's part for files, in turn. Each turn changes the memory. Run scripts/test-env first.
"""

import argparse
import json
import random
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from harness import new_box, row

# The daemon looks every two minutes.
LOOKS_IN_A_DAY = 720

TURNS = """
import json, os, sys, time
from hermes_cli import kanban_db, kanban_db_connect, middleware, plugins
from hermes_sidecar import control
from hermes_sidecar.plugin import files
from hermes_state import SessionDB

turns, model_seconds, looks = json.loads(sys.argv[1])
home, db, board = os.environ["HERMES_HOME"], SessionDB(), kanban_db_connect.connect()
kanban_db.create_task(board, title="A task")
plugins.discover_plugins()
manager = plugins.get_plugin_manager()
lists = [*manager._hooks.values(), *manager._middleware.values()]
everything = [list(handlers) for handlers in lists]
assert sum(it.__module__ == files.__name__ for handlers in lists for it in handlers) == 3

def timed(work, *args, **kwargs):
    began = time.perf_counter()
    work(*args, **kwargs)
    return (time.perf_counter() - began) * 1000

def look():
    return timed(control.request, home, {"op": "keep_files"})

def stored():
    folder = os.walk(f"{home}/sidecar/backups/files")
    return sum(os.path.getsize(f"{at}/{name}") for at, _, names in folder for name in names)

out = {"first": look(), "bytes": stored(), "with": [], "without": []}
time.sleep(3)
for number in range(2 * turns):
    case = ["with", "without"][number % 2]
    for handlers, whole in zip(lists, everything):
        handlers[:] = [it for it in whole if case == "with" or it.__module__ != files.__name__]
    spent = timed(plugins.invoke_hook, "pre_llm_call", session_id="s", user_message="Hello")
    time.sleep(model_seconds)
    spent += timed(middleware.apply_tool_request_middleware, "memory", {})
    with open(f"{home}/memories/MEMORY.md", "w") as memory:
        memory.write(f"Turn {number}")
    out[case].append(spent + timed(plugins.invoke_hook, "post_llm_call", session_id="s"))
    look()
before = stored()
out["looks"] = [look() for _ in range(looks)]
print(json.dumps(out | {"idle": stored() - before}))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--model-ms", type=int, default=100)
    options, rng = parser.parse_args(), random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    with tempfile.TemporaryDirectory() as scratch, closing(new_box(Path(scratch), True)) as box:
        (box.home / "memories").mkdir(exist_ok=True)
        for number in range(options.files):
            path = box.home / f"skills/skill-{number // 5}/part-{number % 5}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(" ".join(rng.choices(words, k=1000)))
        arguments = json.dumps([options.turns, options.model_ms / 1000, LOOKS_IN_A_DAY])
        found = json.loads(box.python(TURNS, arguments, timeout=1800).stdout)
    for case in ("without", "with"):
        median, worst = statistics.median(found[case]), statistics.quantiles(found[case], n=20)[-1]
        row(f"A turn's hooks {case} files", f"{median:.2f} ms", f"95%: {worst:.2f} ms")
    row("The first look", f"{found['first']:.0f} ms", f"{found['bytes'] / 1e6:.1f} MB stored")
    row("A look that finds nothing", f"{statistics.median(found['looks']):.1f} ms", "")
    row(f"An idle day's {LOOKS_IN_A_DAY} looks", "", f"{found['idle']} bytes more")


if __name__ == "__main__":
    main()
