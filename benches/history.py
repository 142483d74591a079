"""Times the history's snapshot, and a restore of it plus a log of commits.

    python3 benches/history.py [--messages 20000] [--commits 5000]

benches/state.py has the history's cost to a write. Run scripts/test-env first.
"""

import argparse
import json
import time
from collections.abc import Callable

from harness import row

from state import SIDECAR, peak_mb, prepared, workload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--commits", type=int, default=5000)
    options = parser.parse_args()
    with prepared(SIDECAR, options.messages, catch_up=False) as box:

        def timed(name: str, work: Callable[[], object]) -> None:
            box.sidecar("stop")
            began = time.monotonic()
            work()
            row(name, f"{time.monotonic() - began:.1f} s", f"{peak_mb(box):.0f} MB")

        print(f"{box.db.stat().st_size / 1e6:.0f} MB")
        timed("The first snapshot", lambda: box.sidecar("history", "--wait"))
        workload(box, "write", "--writers", 1, "--messages", options.commits)
        report = json.loads(box.sidecar("history", "--wait", "--json").stdout)
        print(f"{report['snapshots']} snapshots, {report['spans'][-1]['commits']} commits")
        timed("Restore over the present database", lambda: box.sidecar("restore", "--yes"))
        box.db.unlink()
        timed("Restore after it was deleted", lambda: box.sidecar("restore", "--yes"))


if __name__ == "__main__":
    main()
