"""Damages state.db and its WAL under two writing Hermes processes, and counts what is lost.

    python3 benches/healing.py [--trials 200]

Run scripts/test-env first.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness import new_box, row
from support import damage
from support.lab import Figures, Hermes, Lab

# A home serves this many trials, and this many homes run at once.
TRIALS_PER_HOME, HOMES = 12, 3
COLUMNS = ("trials", "lost", "duplicated", "not_found", "corrupt", "errors", "found_late")


def in_one_home(seeds: range) -> tuple[list[Figures], int]:
    with tempfile.TemporaryDirectory() as root, closing(new_box(Path(root), True)) as box:
        lab = Lab(box)
        lab.seed(200)
        writers, outcomes = [Hermes(lab), Hermes(lab)], []
        for seed in seeds:
            outcomes.append(figures := damage.trial(lab, writers, seed))
            if any(figures[name] for name in COLUMNS[1:-1]):
                print(seed, figures, lab.errors[:1], box.log()[-1500:], file=sys.stderr)
        return outcomes, len(lab.acknowledged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    seeds = range(parser.parse_args().trials)
    parts = [seeds[start : start + TRIALS_PER_HOME] for start in seeds[::TRIALS_PER_HOME]]
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with ThreadPoolExecutor(HOMES) as pool:
        homes = list(pool.map(in_one_home, parts))
    for figures in (figures for outcomes, _ in homes for figures in outcomes):
        totals[figures.pop("fault")].update(figures, trials=1)
    row("Fault", *COLUMNS)
    row(*["---"] * (len(COLUMNS) + 1))
    for fault, counts in [*totals.items(), ("all", sum(totals.values(), Counter()))]:
        row(fault, *(counts[name] for name in COLUMNS))
    print(f"\n{sum(count for _, count in homes)} messages were acknowledged.")


if __name__ == "__main__":
    main()
