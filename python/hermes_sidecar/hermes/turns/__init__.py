"""The moments of a turn at which gates run, and what is known at each."""

import functools
import logging

from ..lookup import Missing, Site, optional

TAG = "gates"
logger = logging.getLogger("hermes_sidecar")


@functools.cache
def if_present(name: str) -> Site | None:
    """A row that gates can do without. If Hermes should have it, the log says so once."""
    try:
        return optional(name)
    except Missing as error:
        logger.warning("hermes-sidecar: gates go on, but %s", error)
        return None
