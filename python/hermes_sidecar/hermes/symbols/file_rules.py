"""Rows for the rules and bookkeeping of Hermes's file tools."""

from .row import Symbol

ROWS: tuple[Symbol, ...] = ()
