"""Rows for the home, the plugin loader, the running agent and the extension hooks."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = ()
