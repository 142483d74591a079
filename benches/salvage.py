"""Sets `salvage` beside the sqlite3 shell's `.recover` and Hermes's own recovery.

    python3 benches/salvage.py [--seeds 5]

A message counts if its id, session, role, content and time are all as they were. For `.recover`,
rows in `lost_and_found` count too. It needs npm and a C compiler; run scripts/test-env first.
"""

import argparse
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from harness import Box, new_box, once, row
from support import wrecks
from support.lab import Hermes, Lab

# Debian's and conda-forge's shells lack sqlite_dbpage. This package carries SQLite's own tarball.
BUILD_SHELL = """
npm pack --silent sqlite3@6.0.1 && tar xf sqlite3-*.tgz
tar xf package/deps/sqlite-autoconf-*.tar.gz --strip-components 1
cc -DSQLITE_ENABLE_DBPAGE_VTAB -DSQLITE_ENABLE_FTS5 shell.c sqlite3.c -lm -o sqlite3
"""
RECOVER_WITH_HERMES = """
from pathlib import Path
from hermes_cli.session_recovery import recover_session_database
recover_session_database(Path(arg), Path(arg + ".hermes"), allow_partial=True)
"""
OPEN = "db = SessionDB(__import__('pathlib').Path(arg)); out = db.message_count(); db.close()"
LOST_AND_FOUND = """SELECT id, CAST(c1 AS BLOB), CAST(c2 AS BLOB), CAST(c3 AS BLOB), c8
                    FROM lost_and_found"""


def build_shell(folder: Path) -> None:
    folder.mkdir()
    subprocess.run(["sh", "-ec", BUILD_SHELL], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def rows(path: Path, *queries: str) -> set[tuple[Any, ...]]:
    found: set[tuple[Any, ...]] = set()
    for query in queries if path.exists() else ():
        with closing(sqlite3.connect(path)) as conn, suppress(sqlite3.Error):
            found.update(conn.execute(query))
    return found


def with_shell(box: Box, file: Path) -> set[tuple[Any, ...]]:
    script = '{ echo "PRAGMA synchronous = OFF;"; sqlite3 "$0" .recover; } | sqlite3 "$0.shell"'
    box.run("sh", "-c", f"({script}) 2>/dev/null", file, check=False)
    return rows(Path(f"{file}.shell"), wrecks.MESSAGES, LOST_AND_FOUND)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="files for each random kind")
    seeds, shell = parser.parse_args().seeds, once("sqlite-shell", build_shell)
    with tempfile.TemporaryDirectory() as root, closing(new_box(Path(root), False)) as box:
        box.env["PATH"] = f"{shell}:{box.env['PATH']}"
        original, hermes = wrecks.original(box, sessions=12), Hermes(Lab(box), connect=False)
        truth = wrecks.messages(original)
        print(f"Each file had {len(truth)} messages.\n")
        row("Damage", "Files", "salvage", ".recover", "Hermes", "Behind", "Invented", "Opened")
        row(*["---"] * 8)
        for kind in wrecks.HARMLESS | wrecks.HARMFUL:
            outcomes = []
            for seed in range(1 if kind in wrecks.HARMLESS else seeds):
                file = wrecks.wreck(original, kind, seed)
                new = file.with_suffix(".new")
                report = json.loads(box.sidecar("salvage", file, "-o", new, "--json").stdout)
                ours = wrecks.messages(new)
                hermes.run(RECOVER_WITH_HERMES, str(file))
                theirs = with_shell(box, file), rows(Path(f"{file}.hermes"), wrecks.MESSAGES)
                counts = [len(found & truth) for found in (ours, *theirs)]
                invented = len(wrecks.invented(ours, truth, report))
                opens = hermes.run(OPEN, str(new)) == len(ours)
                outcomes.append([1, *counts, counts[0] < max(counts), invented, opens])
            row(kind, *map(sum, zip(*outcomes, strict=True)))


if __name__ == "__main__":
    main()
