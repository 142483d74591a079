"""Calling the editor's tools inside real Hermes."""

import textwrap

from support.drive_hermes import calling

PRELUDE = """
import json, os, sys
from pathlib import Path
from model_tools import get_tool_definitions, handle_function_call

def call(tool, task="main", **arguments):
    return json.loads(handle_function_call(tool, arguments, task_id=task))

def patch(path, find="old", replace="new", **more):
    return call("smart_patch", path=str(path), find=find, replace=replace, **more)

def batch(*paths):
    edits = [{"path": path, "find": "old", "replace": "new"} for path in paths]
    return call("smart_patch_batch", edits=edits)
"""


def inside_hermes(box, code, env=None):
    """Run assertions in a process that dispatches tools as Hermes's agent loop does."""
    box.python(PRELUDE + textwrap.dedent(code), env=env)


def turns(*calls):
    return [calling(name, **arguments) for name, arguments in calls]


def edit(path, find="old", replace="new"):
    return {"path": str(path), "find": find, "replace": replace}


def write(path, text="old\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
