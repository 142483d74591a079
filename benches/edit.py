#!/usr/bin/env python3
"""Measure the editor beside Hermes's `patch`, in one run.

    edit.py score [--seed N] DIR...   right, refused and wrong on cases made from the trees
    edit.py speed                     time on a 1 MB file
    edit.py growth                    time and memory from 1 to 10 MB (needs GNU time)

Run `scripts/test-env` first. Our times are for the whole command.
Hermes's are for a call in a process that is already running, with its linters off.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import edit_cases
import edit_score
from harness import BINARY, Box, new_box

MB = 1 << 20
PEER_SECONDS = 60
PEER = """
import json, sys
from tools import file_operations_lint, file_tools
file_operations_lint.LINTERS.clear()
print(flush=True)
for line in sys.stdin:
    edit = json.loads(line)
    result = file_tools.patch_tool("replace", edit["path"], edit["find"], edit["replace"])
    print(json.dumps("error" not in json.loads(result)), flush=True)
"""
Request = dict[str, str]
Editor = Callable[[Request], bool]


@contextlib.contextmanager
def scratch_user(*, sidecar_on: bool) -> Iterator[Box]:
    with (
        tempfile.TemporaryDirectory() as root,
        contextlib.closing(new_box(Path(root), sidecar_on)) as box,
    ):
        (box.home / "config.yaml").write_text("lsp: {enabled: false}\n")
        yield box


def run_ours(request: Request, env: dict[str, str], *prefix: str) -> tuple[bool, bytes]:
    command = [*prefix, str(BINARY), "edit", "patch"]
    done = subprocess.run(command, input=json.dumps(request).encode(), env=env, capture_output=True)
    if done.returncode not in (0, 1):
        done.check_returncode()
    return done.returncode == 0, done.stderr


@contextlib.contextmanager
def ours(*, sidecar_on: bool) -> Iterator[Editor]:
    with scratch_user(sidecar_on=sidecar_on) as box:
        yield lambda request: run_ours(request, box.env)[0]


@contextlib.contextmanager
def hermes() -> Iterator[Editor]:
    """Hermes's `patch`. A call that takes too long raises TimeoutExpired."""
    with scratch_user(sidecar_on=False) as box:
        workers: list[subprocess.Popen[str]] = []

        def answer(worker: subprocess.Popen[str]) -> str:
            assert worker.stdout
            if not select.select([worker.stdout], [], [], PEER_SECONDS)[0]:
                worker.kill()
                worker.wait()
                raise subprocess.TimeoutExpired("patch", PEER_SECONDS)
            return worker.stdout.readline()

        def start() -> subprocess.Popen[str]:
            pipe = subprocess.PIPE
            workers.append(
                box.spawn(box.interpreter, "-c", PEER, stdin=pipe, stdout=pipe, text=True)
            )
            answer(workers[-1])
            return workers[-1]

        def edit(request: Request) -> bool:
            worker = workers[-1] if workers[-1].poll() is None else start()
            print(json.dumps(request), file=worker.stdin, flush=True)
            return bool(json.loads(answer(worker)))

        start()
        yield edit


def score(trees: list[Path], seed: int) -> None:
    cases = list(edit_cases.generate(trees, seed, per_kind=50))
    for name, context in (("hermes-sidecar", ours(sidecar_on=False)), ("Hermes's patch", hermes())):
        with context as editor:
            verdicts = [(str(case["kind"]), edit_score.judge(case, editor)) for case in cases]
        print(f"{name}\n{edit_score.table(verdicts)}\n", flush=True)


def varied(size: int) -> list[str]:
    """Lines that look like source code."""
    rng, lines, total = random.Random(1), list[str](), 0
    words = ["item", "total", "path", "result", "config", "value", "index", "buffer", "state"]
    while total < size:
        name, a, b = (f"{rng.choice(words)}_{rng.randrange(1000)}" for _ in range(3))
        block = [
            f"    def {name}(self, {a}):",
            f"        if self.{b} is None:",
            f'            raise ValueError("no {b} for {a}")',
            f"        return self.{b}.get({a}, {rng.randrange(100)})",
            "",
        ]
        lines += block
        total += sum(len(line) + 1 for line in block)
    return lines


def repetitive(size: int) -> list[str]:
    """One short line over and over, and one other line for an edit to hold on to."""
    lines = ["    x = 0"] * (size // 10)
    lines[len(lines) * 3 // 4 // 5 * 5 + 2] = "    y = 1"
    return lines


def requests(lines: list[str]) -> dict[str, tuple[str, bool]]:
    """For each kind of edit, its `find` and whether it should succeed."""
    block = lines[len(lines) * 3 // 4 // 5 * 5 :][:40]
    stale = [line + " + 1" if n in (0, 20, 38) else line for n, line in enumerate(block)]
    return {
        "exact": ("\n".join(block[:9]), True),
        "tolerant": ("\n".join(line[4:] for line in block[:9]), True),
        "40-line miss": ("\n".join(stale), False),
    }


def timed(editor: Editor, text: str, find: str, runs: int) -> tuple[float, bool]:
    """The median in milliseconds, and whether the editor wrote."""
    times, wrote = [], False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file.txt")
        for _ in range(runs):
            with path.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            started = time.perf_counter()
            wrote = editor({"path": str(path), "find": find, "replace": find + " + 2"})
            times.append(time.perf_counter() - started)
            if times[-1] > 5:
                break
    return statistics.median(times) * 1000, wrote


def speed() -> None:
    lines = varied(MB)
    text, kinds = "\n".join(lines), requests(lines)
    print(f"{'1 MB file, median ms':<28}" + "".join(f"{kind:>16}" for kind in kinds))
    contenders = (
        ("hermes-sidecar, off", ours(sidecar_on=False), 101),
        ("hermes-sidecar, journaling", ours(sidecar_on=True), 101),
        ("Hermes's patch", hermes(), 5),
    )
    for name, context, runs in contenders:
        cells = []
        with context as editor:
            for find, should in kinds.values():
                try:
                    took, wrote = timed(editor, text, find, runs)
                    cells.append(f"{took:.1f}" + ("" if wrote == should else " WRONG"))
                except subprocess.TimeoutExpired:
                    cells.append(f"over {PEER_SECONDS} s")
        print(f"{name:<28}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def growth() -> None:
    print(f"{'median ms / peak MB':<28}" + "".join(f"{kind:>16}" for kind in requests([""])))
    with scratch_user(sidecar_on=True) as box:
        peaks = []

        def plain(request: Request) -> bool:
            return run_ours(request, box.env)[0]

        def weighed(request: Request) -> bool:
            wrote, report = run_ours(request, box.env, "time", "--format=%M")
            peaks.append(int(report.split()[-1]) / 1024)
            return wrote

        for make, size in ((make, size) for make in (varied, repetitive) for size in (1, 3, 10)):
            lines, cells = make(size * MB), []
            text = "\n".join(lines)
            for find, should in requests(lines).values():
                took, wrote = timed(plain, text, find, 15)
                assert wrote == should == timed(weighed, text, find, 1)[1]
                cells.append(f"{took:.0f} / {peaks[-1]:.0f}")
            print(f"{f'{make.__name__}, {size} MB':<28}" + "".join(f"{c:>16}" for c in cells))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["score", "speed", "growth"])
    parser.add_argument("trees", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.what != "score":
        {"speed": speed, "growth": growth}[options.what]()
    elif options.trees:
        score(options.trees, options.seed)
    else:
        sys.exit("score needs at least one folder of source files")


if __name__ == "__main__":
    main()
