"""Rows for making profiles."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = (
    # Without it, a new profile is covered when Hermes first uses it.
    Symbol("create_profile", ("hermes_cli.profiles:create_profile",), ()),
)
