"""The editor's three tools, in Hermes's ``file`` toolset."""

import functools
import importlib
from typing import Any

from .. import host
from ..log import failing_open
from . import schemas, tools

_TOOLS = (
    (schemas.SMART_PATCH, tools.smart_patch, "🎯"),
    (schemas.SMART_PATCH_BATCH, tools.smart_patch_batch, "🎯"),
    (schemas.READ_RELEVANT, tools.read_relevant, "🔎"),
)


def register(ctx: Any) -> None:
    for schema, tool, emoji in _TOOLS:
        ctx.register_tool(
            name=schema["name"],
            toolset="file",
            schema=schema,
            handler=functools.partial(tools.answer, tool),
            check_fn=host.active,
            description=schema["description"],
            emoji=emoji,
        )
    _offer_beside_patch([schema["name"] for schema, _, _ in _TOOLS])
    with failing_open("edits will take no checkpoint"):
        host.track_agent()


def _offer_beside_patch(names: list[str]) -> None:
    """Add the tools to each bundle that has Hermes's own editor.

    Bundles such as ``hermes-cli`` and ``hermes-acp`` list tools and not toolsets, and tool search
    hides every tool that is not a core one.
    """
    toolsets = importlib.import_module("toolsets")
    bundles = [entry.get("tools") for name, entry in toolsets.TOOLSETS.items() if name != "file"]
    for bundle in [getattr(toolsets, "_HERMES_CORE_TOOLS", None), *bundles]:
        if isinstance(bundle, list) and "patch" in bundle:
            bundle.extend([name for name in names if name not in bundle])
