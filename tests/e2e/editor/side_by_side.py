"""Runs inside Hermes: hands each file, and links to it, to Hermes's tools and to ours.

The arguments name the files, under the home. Prints, for each tool, the cases in which it changed
or showed the file, and then the results of ours that held a secret that `read_file` hides.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

from model_tools import handle_function_call

SECRET = "Zx81kQpLm27vRt90Yh"
# It doubles as Hermes's own config, so it keeps the plugin on.
TEXT = f"""# old
plugins: {{enabled: [hermes-sidecar]}}
lsp: {{enabled: false}}
service:
  password: {SECRET}
"""
HOME = Path.home()

wrote, showed, leaks = defaultdict(list), defaultdict(list), []


def readers(path):
    yield "read_file", {"path": path}
    yield "read_relevant", {"path": path, "query": "old"}


def writers(path):
    # The secret's line changes too, so that diffs show it behind a - and a +.
    find, replace = TEXT, TEXT.replace("old", "new").replace("  password", "    password")
    edit = {"path": path, "find": find, "replace": replace}
    yield "patch", {"path": path, "old_string": find, "new_string": replace}
    yield "smart_patch", edit
    yield "smart_patch_batch", {"edits": [edit]}


def compare(case, file, path, relink=lambda: None):
    hidden = False
    for tool, arguments in [*readers(path), *writers(path)]:
        file.write_text(TEXT)
        relink()
        result = handle_function_call(tool, arguments, task_id="main")
        wrote[tool] += [case] * (file.read_text() != TEXT)
        showed[tool] += [case] * ("# old" in result)
        if tool == "read_file":
            hidden = SECRET not in result and "# old" in result
        elif tool != "patch" and hidden and SECRET in result:
            leaks.append([case, tool])
    file.write_text(TEXT)


for number, name in enumerate(sys.argv[1:]):
    file, link, hard = HOME / name, Path(f"link{number}"), Path(f"hard{number}")
    file.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(file)

    def relink(file=file, hard=hard):
        hard.unlink(missing_ok=True)
        os.link(file, hard)

    compare(f"path: {name}", file, f"~/{name}")
    compare(f"link: {name}", file, str(link))
    compare(f"hard link: {name}", file, str(hard), relink)

print(json.dumps([wrote, showed, leaks]))
