"""Delivers alerts to Hermes's log, the terminal chat and the gateway's home channels.

The binary says which are raised (src/health/alerts). One thread asks it, so that neither a turn
nor Hermes's start waits for that.
"""

from typing import Any

from ...hermes import loader, terminal
from .. import host
from ..log import failing_open
from .watcher import Watcher

_watcher = Watcher()


def register(ctx: Any) -> None:
    if loader.is_examining() or loader.is_plugin_host():
        return
    _watcher.watch(host.home())
    terminal.around_turns(_before_turn, _tell_terminal)


def reach_user() -> bool:
    """Whether alerts reach the person behind the running turn, or the owner of its gateway."""
    watched = _watcher.find(host.home())
    if watched is None or not watched.is_enabled:
        return False
    return terminal.is_watched(host.current_agent()) or watched.has_channel


def _before_turn(agent: Any) -> None:
    _tell_terminal(agent)
    with failing_open("cannot look for alerts"):
        _watcher.hurry(host.home())


def _tell_terminal(agent: Any) -> None:
    """Only between turns, so that an alert never lands in the middle of an answer."""

    def show(text: str) -> bool:
        terminal.warn(agent, text)
        return True

    with failing_open("cannot show an alert"):
        if watched := _watcher.find(host.home()):
            watched.tell("terminal", show, is_private=True)
