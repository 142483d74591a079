"""Loads hermes-sidecar's plugin from Hermes's environment. `hermes-sidecar setup` wrote this.

This file lives in the Hermes home, so it is still here to speak up when an update rebuilds the
environment, or when the home moves to a machine without the sidecar.
"""

import logging
import os
import sys
from typing import Any


def register(ctx: Any) -> None:
    """Hermes's entry point."""
    try:
        import hermes_sidecar.plugin
    except Exception as error:
        if os.environ.get("HERMES_SIDECAR", "").strip().lower() in ("off", "0", "false", "no"):
            return
        message = (
            f"hermes-sidecar: cannot load from {sys.prefix} ({error}), so Hermes runs without it."
            " To mend it, install hermes-sidecar if need be and run `hermes-sidecar setup`."
            " To do without it, run `hermes plugins disable hermes-sidecar`."
        )
        logging.getLogger("hermes_sidecar").warning(message)
        print(message, file=sys.stderr)
    else:
        hermes_sidecar.plugin.register(ctx)
