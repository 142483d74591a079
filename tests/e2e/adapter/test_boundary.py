"""Nothing outside the adapter imports from Hermes."""

import ast
import sys

import pytest
from support.environments import REPO

ADAPTER = (REPO / "python/hermes_sidecar/hermes", REPO / "src/hermes")
IMPORTERS = {"import_module", "__import__", "find_spec"}
# Through these the adapter would hand out a module or a name of the caller's choosing.
BACK_DOORS = {"at", "plugins"}


def is_allowed(module):
    package = module.partition(".")[0]
    return package in ("", "hermes_sidecar") or package in sys.stdlib_module_names


def is_sys_modules(node):
    return ast.unparse(node) == "sys.modules"


def named_modules(node):
    """The expressions by which this node names a module to import or to look up."""
    match node:
        case ast.Import(names):
            return [ast.Constant(alias.name) for alias in names]
        case ast.ImportFrom(module, _, 0):
            return [ast.Constant(module)]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [first, *_]) if name in IMPORTERS:
            return [first]
        case ast.Call(ast.Attribute(owner, "get" | "pop"), [first, *_]) if is_sys_modules(owner):
            return [first]
        case ast.Subscript(owner, key) | ast.Compare(key, _, [owner]) if is_sys_modules(owner):
            return [key]
    return []


def is_ours_or_standard(name):
    match name:
        case ast.Constant(str(module)):
            return is_allowed(module)
        case ast.JoinedStr([ast.FormattedValue(ast.Name("__name__" | "__package__")), *_]):
            return True
    return False


def is_back_door(node):
    match node:
        case ast.Call(ast.Attribute(ast.Name("lookup" | "agent" | "host"), name)):
            return name in BACK_DOORS
        case ast.ImportFrom(str(module), names) if "hermes" in module.split("."):
            return any(alias.name in BACK_DOORS for alias in names)
    return False


def crossings(source):
    """The code that reaches into Hermes, or into a module whose name cannot be told."""
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if is_back_door(node) or not all(map(is_ours_or_standard, named_modules(node)))
    ]


def test_only_the_adapter_imports_from_hermes():
    folders = ("python", "src", "packaging")
    files = [file for folder in folders for file in (REPO / folder).rglob("*.py")]
    outside = [file for file in files if not any(map(file.is_relative_to, ADAPTER))]
    found = {str(file.relative_to(REPO)): crossings(file.read_bytes()) for file in outside}
    # boot.py watches for the modules that the adapter names to it.
    for watching in (
        "sys.modules[name]",
        "sys.modules.get(module.partition('.')[0])",
        "finder.find_spec(name, path, target)",
    ):
        found["python/hermes_sidecar/boot.py"].remove(watching)
    assert {file: code for file, code in found.items() if code} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import os, run_agent",
        "def late():\n from tools.file_tools import patch_tool",
        "importlib.import_module('hermes_state')",
        "import_module(name)",
        "importlib.util.find_spec(f'agent.{name}')",
        "__import__('cli')",
        "sys.modules['toolsets']",
        "sys.modules.get('hermes_cli.plugins')",
        "'run_agent' in sys.modules",
        "lookup.at('run_agent:AIAgent')",
        "from ..hermes.agent import plugins",
    ],
)
def test_each_way_to_reach_hermes_is_seen(source):
    assert len(crossings(source)) == 1
