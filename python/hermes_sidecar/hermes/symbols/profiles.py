"""Rows for making profiles."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = (
    # Without it, a new profile is covered when Hermes first uses it.
    Symbol("create_profile", ("create_profile", "create_profile beside profile_exists"), ()),
)
