"""Alerts on the gateway's home channels."""

import time
import zlib
from collections.abc import Sequence

from ...hermes import gateway
from ..log import logger
from .watched import Watched

_LONGEST_PAUSE_SECONDS = 900


class Channels:
    def __init__(self) -> None:
        # For a recipient whose last message failed: the pause before the next try, and its end.
        self._pauses: dict[tuple[str, str], tuple[float, float]] = {}

    def tell(self, watched: Watched, others: Sequence[Watched]) -> None:
        """Tell a home's own channels or, if it has none, those of the gateway that serves it."""
        served, channels = gateway.homes(), gateway.home_channels()
        own = [each for each in channels if each.home == watched.home]
        if not own and watched.home in served:
            own = [each for each in channels if each.home == served[0]]
        wanted = [each for each in own if not each.is_muted()]
        watched.has_channel = bool(wanted)
        for channel in wanted:
            recipient = f"{channel.platform}-{zlib.crc32(channel.address.encode()):08x}"
            # Profiles that share a chat, and an update or a manifest, owe it one message.
            for alert in watched.alerts:
                if any(other.marks.has(alert["id"], recipient) for other in others):
                    watched.marks.add(alert["id"], recipient)
            if channel.sender:
                self._try(watched, channel, recipient)

    def _try(self, watched: Watched, channel: gateway.Channel, recipient: str) -> None:
        pause, end = self._pauses.get((watched.home, recipient), (0.0, 0.0))
        if time.monotonic() < end:
            return
        why = "the platform refused it"
        try:
            if watched.tell(recipient, channel.send):
                self._pauses.pop((watched.home, recipient), None)
                return
        except Exception as error:
            why = str(error) or type(error).__name__
        pause = min(2 * pause or watched.every_seconds / 2, _LONGEST_PAUSE_SECONDS)
        self._pauses[watched.home, recipient] = pause, time.monotonic() + pause
        logger.warning("hermes-sidecar: will send an alert to %s again: %s", channel.platform, why)
