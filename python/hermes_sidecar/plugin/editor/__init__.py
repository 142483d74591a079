"""The editor's three tools, in Hermes's ``file`` toolset."""

import functools
from typing import Any

from ...hermes.toolsets import offer_beside_patch
from .. import host
from ..log import failing_open
from . import own_tools, schemas, tools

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
    with failing_open("the editor's tools are only in the `file` toolset"):
        offer_beside_patch([schema["name"] for schema, _, _ in _TOOLS])
    with failing_open("edits will take no checkpoint"):
        host.track_agent()
    with failing_open("the edits of patch and write_file will not be journaled"):
        own_tools.attach()
