"""The table of Hermes's private names: what each is, where it lives, and what needs it."""

from . import agent, file_rules, profiles, state, turns
from .row import Symbol

TABLE: dict[str, Symbol] = {
    symbol.name: symbol
    for part in (state, agent, turns, file_rules, profiles)
    for symbol in part.ROWS
}
