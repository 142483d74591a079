"""Rows for state.db: who holds it, and its maintenance."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = ()
