"""`/sidecar`, the status in any chat."""

from typing import Any

from . import host
from .log import logger

# Hermes gives up on a command after 30 s.
_SECONDS = 25


def register(ctx: Any) -> None:
    ctx.register_command("sidecar", _sidecar, description="Show how hermes-sidecar is doing")


async def _sidecar(_arguments: str = "") -> str:
    import asyncio

    # An older gateway would run a plain function on the thread that serves every chat.
    return await asyncio.to_thread(_status)


def _status() -> str:
    """Others may read the chat, so the cause of a failure goes to the log."""
    try:
        done = host.run(["plugin", "status"], b"", _SECONDS)
        if not done.returncode:
            return done.stdout.decode(errors="replace").strip()
        cause = done.stderr.decode(errors="replace").strip()
    except Exception as error:
        cause = repr(error)
    logger.warning("hermes-sidecar: /sidecar got no status: %s", cause)
    return "hermes-sidecar does not answer. Run `hermes-sidecar doctor`."
