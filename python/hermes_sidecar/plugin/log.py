"""Telling Hermes's log what the plugin did, or could not do."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("hermes_sidecar")


@contextmanager
def failing_open(what: str) -> Iterator[None]:
    """Log a failure in the block, and let Hermes go on as stock."""
    try:
        yield
    except Exception as error:
        logger.warning("hermes-sidecar: %s: %s", what, str(error) or type(error).__name__)
