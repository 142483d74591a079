"""Tells the user when the plugin loads but the rest of the sidecar is not in place."""

import functools
import sys
from typing import Any

from . import host
from .log import logger


def register(ctx: Any) -> None:
    """Run before the other parts, which may import what the .pth file should have."""
    if not host.active():
        _warn(
            f"it is not set up in {host.home()}, so Hermes runs there without it."
            " Run `hermes-sidecar setup` to cover this profile,"
            " or `hermes plugins disable hermes-sidecar` to leave it out."
        )
    elif "hermes_sidecar.boot" not in sys.modules:
        _warn(
            f"the shim did not start in {sys.prefix}, so Hermes opens state.db by itself."
            " An update may have removed it. Run `hermes-sidecar setup`, then restart Hermes."
        )


@functools.cache
def _warn(problem: str) -> None:
    message = f"hermes-sidecar: {problem}"
    logger.warning(message)
    print(message, file=sys.stderr)
