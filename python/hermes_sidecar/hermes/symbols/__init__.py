"""The table of Hermes's private names: what each is, and what needs it."""

from . import agent, alerts, file_rules, profiles, state, turns
from .row import Symbol

TABLE: dict[str, Symbol] = {
    symbol.name: symbol
    for part in (state, agent, turns, file_rules, profiles, alerts)
    for symbol in part.ROWS
}

PATTERNS = tuple(sorted({each for symbol in TABLE.values() for each in symbol.all_patterns()}))
