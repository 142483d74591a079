"""pre_fuzzy_repair, and the names that config.toml excludes."""

import json

import pytest
from support.drive_hermes import calling

# To Hermes's repair, an MCP tool is only a name.
MCP_TOOLS = """
def register(ctx):
    for name in ("mcp__tracker__delete_issues", "mcp__tracker__list_labels"):
        def run(args, name=name, **_):
            record(ran=name)
            return "{}"

        schema = {"name": name, "description": name, "parameters": {"type": "object"}}
        ctx.register_tool(name, "terminal", schema, run)
"""

WATCHER = """
def watch(tool_name, valid_tool_names, **_):
    record(asked=tool_name, knew="terminal" in valid_tool_names)
    valid_tool_names.clear()

def register(ctx):
    ctx.register_hook("pre_fuzzy_repair", watch)
"""

REPAIR = """
import json, sys, types

names = {"terminal", "browser_click", "mcp__tracker__delete_issues"}
agent = types.SimpleNamespace(valid_tool_names=names)
print(json.dumps([AIAgent._repair_tool_call(agent, name) for name in json.loads(sys.argv[1])]))
"""

TYPOS = ["termnal", "browser_clik", "mcp__tracker__get_issue", "tracker__delete_issue"]
DELETE = "mcp__tracker__delete_issues"


def test_a_mistyped_mcp_tool_is_not_swapped_but_a_typo_is_repaired(plugins):
    plugins.add("tracker", MCP_TOOLS)
    plugins.add("watcher", WATCHER)
    plugins.add_example("pre_fuzzy_repair")
    run = plugins.chat(
        [
            calling("mcp__tracker__get_issue"),
            calling("termnal", command="echo fuzzy"),
            calling("write_fle", path="guessed.txt", content="x"),
            calling("Terminal_tool", command="echo exact"),
            calling("MCP__Tracker__List_Labels"),
        ],
        # Hermes repairs no name to a tool that its tool search hides.
        {"tools": {"tool_search": {"enabled": "off"}}},
    )

    mcp, fuzzy, writer, exact, _ = run.tool_results
    assert "'mcp__tracker__get_issue' does not exist" in mcp
    assert "'write_fle' does not exist" in writer
    assert [json.loads(result)["output"] for result in (fuzzy, exact)] == ["fuzzy", "exact"]
    assert plugins.records() == [
        {"asked": "mcp__tracker__get_issue", "knew": True},
        {"asked": "termnal", "knew": True},
        {"asked": "write_fle", "knew": True},
        {"ran": "mcp__tracker__list_labels"},
    ]


@pytest.mark.parametrize(
    ("settings", "repaired"),
    [
        ("", ["terminal", "browser_click", None, None]),
        ("[repair]\nexclude = []", ["terminal", "browser_click", DELETE, DELETE]),
        ('[repair]\nexclude = ["browser_*"]', ["terminal", None, DELETE, DELETE]),
        ("[repair\n", ["terminal", "browser_click", None, None]),
    ],
    ids=["default", "none", "chosen", "broken"],
)
def test_config_excludes_names_without_a_plugin(box, plugins, settings, repaired):
    (box.home / "sidecar/config.toml").write_text(settings)
    done = plugins.with_agent(REPAIR, json.dumps(TYPOS))
    assert json.loads(done.stdout) == repaired
    assert ("config.toml, line 1" in done.stderr) == (settings == "[repair\n")


def test_only_skip_true_stops_a_repair(plugins):
    plugins.add(
        "odd",
        """
        results = [{"skip": "yes"}, {"skip": False}, True, "skip", KeyError(), SystemExit(3)]
        results.append({"skip": True})

        def answer(**_):
            result = results.pop(0)
            if isinstance(result, BaseException):
                raise result
            return result

        def register(ctx):
            ctx.register_hook("pre_fuzzy_repair", answer)
        """,
    )
    done = plugins.with_agent(REPAIR, json.dumps(["termnal"] * 7))
    assert json.loads(done.stdout) == ["terminal"] * 6 + [None]


def test_a_home_without_the_switch_is_stock(box, plugins):
    plugins.add("watcher", WATCHER)
    (box.home / "sidecar/enabled").unlink()
    assert json.loads(plugins.with_agent(REPAIR, json.dumps(TYPOS)).stdout)[2] == DELETE
    assert plugins.records() == []
