"""Rows for the moments of a turn at which gates run."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = ()
