"""The modules of Hermes's that the sidecar attaches to as soon as they have been imported.

Every Python process in Hermes's environment loads this file, so it imports nothing.
"""

COMMAND_LINE = "hermes_cli"
PROFILES = "hermes_cli.profiles"
PLUGINS = "hermes_cli.plugins"
# Every module in which state/ wraps something.
STATE = (
    "hermes_cli.backup",
    "hermes_cli.backup_restore",
    "hermes_state",
    "hermes_state_dbfile",
    "hermes_state_holders",
    "hermes_state_lockowners",
    "hermes_state_wal",
)
