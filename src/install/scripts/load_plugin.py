"""Runs Hermes's plugin loader, and prints as JSON why our plugin did not load whole, or null."""

import json
import logging
import logging.handlers

from hermes_cli import plugins

log = logging.handlers.BufferingHandler(capacity=1000)
logging.getLogger("hermes_sidecar").addHandler(log)
plugins.discover_plugins()

obstacle: str | None = "Hermes does not find it"
for plugin in plugins.get_plugin_manager().list_plugins():
    if plugin["name"] == "hermes-sidecar":
        obstacle = None if plugin["enabled"] else plugin["error"] or "Hermes left it off"
failures = [
    f"{entry.getMessage()}: {entry.exc_info[1]!r}" for entry in log.buffer if entry.exc_info
]
print("\n" + json.dumps(obstacle or "; ".join(failures) or None))
