"""Runs Hermes's plugin loader, and prints as JSON why our plugin did not load whole, or null."""

import json
import logging
import logging.handlers

from hermes_sidecar.hermes import loader

log = logging.handlers.BufferingHandler(capacity=1000)
logging.getLogger("hermes_sidecar").addHandler(log)
obstacle = loader.load_plugins()
failures = [
    f"{entry.getMessage()}: {entry.exc_info[1]!r}" for entry in log.buffer if entry.exc_info
]
print("\n" + json.dumps(obstacle or "; ".join(failures) or None))
