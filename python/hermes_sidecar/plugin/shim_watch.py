"""Mends the rest of the sidecar when the plugin loads without it, or says why it cannot."""

import functools
import importlib
import os
import sys
from typing import Any

from .. import locate, upkeep
from ..hermes import layout, loader
from ..switch import has_opted_out
from . import host

_warn = functools.cache(upkeep.warn)


def register(ctx: Any) -> None:
    """Run before the other parts, which may import what the .pth file should have."""
    if loader.is_examining():
        return
    home = host.home()
    if not upkeep.is_covered(home):
        if not has_opted_out(home):
            _warn(
                f"it is not set up in {home}, so Hermes runs there without it."
                " Run `hermes-sidecar setup` to turn it on,"
                " or `hermes plugins disable hermes-sidecar` to do without it."
            )
        return
    root, has_started = layout.root_of(home), "hermes_sidecar.boot" in sys.modules
    importlib.import_module("hermes_sidecar.boot")
    if not has_started or not os.path.exists(locate.spare(root)):
        try:
            upkeep.mend(root)
        except upkeep.Failed as failure:
            _warn(f"cannot mend its installation: {failure}. Run `hermes-sidecar setup`.")
