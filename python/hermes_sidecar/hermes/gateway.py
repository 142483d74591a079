"""The gateway that runs in this process, and its home channels."""

import functools
import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple

from . import layout
from .lookup import Missing, module_of, optional

_SEND_SECONDS = 120
_FAILURE = "hermes-sidecar: an alert did not reach %s:%s: %s"

_Send = Callable[[str], Coroutine[Any, Any, bool]]


class Channel(NamedTuple):
    home: str
    """The Hermes home whose settings name it."""

    platform: str
    address: str
    """The chat and its thread."""

    sender: _Send | None
    """None while its platform is not connected."""

    def is_muted(self) -> bool:
        """Whether the home being served now has told Hermes to keep warnings off this platform."""
        try:
            wanted = optional("warnings_wanted")
        except Missing:
            return False
        return wanted is not None and not wanted.value(self.platform)

    def send(self, text: str) -> bool:
        """Whether the platform took the message. Never call it on the gateway's own thread."""
        import asyncio

        if self.sender is None or (runner := _runner()) is None:
            return False
        sending = asyncio.run_coroutine_threadsafe(self.sender(text), runner._gateway_loop)
        try:
            return sending.result(_SEND_SECONDS)
        finally:
            sending.cancel()


def _runner() -> Any:
    """The gateway, from when it has started until it begins to stop."""
    module = sys.modules.get(module_of("running_gateway") or "")
    runner = getattr(module, "_gateway_runner_ref", lambda: None)()
    return runner if getattr(runner, "_running", False) else None


def is_running() -> bool:
    return _runner() is not None


def homes() -> list[str]:
    """The homes that the gateway serves, its own first. Empty if no gateway runs here."""
    runner = _runner()
    return [_home_of(runner, name) for name in (None, *_profiles(runner))] if runner else []


def home_channels() -> list[Channel]:
    """The home channels of all those homes."""
    if (runner := _runner()) is None:
        return []
    has_transports = all(map(module_of, ("home_channels", "home_transports", "send_to_home")))
    channels = []
    for profile, platform, target, send in (_routed if has_transports else _direct)(runner):
        if target and target.chat_id:
            address = f"{target.chat_id}:{getattr(target, 'thread_id', None) or ''}"
            channels.append(Channel(_home_of(runner, profile), platform.value, address, send))
    return channels


def _profiles(runner: Any) -> dict[str, dict[Any, Any]]:
    """The adapters of each profile that the gateway serves beside its own."""
    return dict(getattr(runner, "_profile_adapters", {}))


def _home_of(runner: Any, profile: str | None) -> str:
    root = layout.process_root()
    if profile is None:
        # A gateway for all profiles takes the root's settings as its own, whoever started it.
        is_for_all = getattr(runner.config, "multiplex_profiles", False)
        is_roots = is_for_all and "default" not in _profiles(runner)
        return os.path.realpath(root if is_roots else layout.process_home())
    return os.path.realpath(root if profile == "default" else f"{root}/profiles/{profile}")


_Found = Iterator[tuple[str | None, Any, Any, _Send | None]]


def _routed(runner: Any) -> _Found:
    """The way that Hermes's own warnings take."""

    async def send(platform: Any, target: Any, transport: Any, text: str) -> bool:
        sending = runner._send_home_channel_message(platform, target, transport, text, _FAILURE)
        return bool(await sending)

    live = {
        (profile, platform): functools.partial(send, platform, target, transport)
        for profile, platform, _, target, transport in runner._served_home_channel_transports()
    }
    for profile, platform, config in runner._served_home_channel_configs():
        if config.enabled or (profile, platform) in live:
            yield profile, platform, config.home_channel, live.get((profile, platform))


def _direct(runner: Any) -> _Found:
    """For a Hermes that has no such way."""

    async def send(platform: Any, target: Any, adapter: Any, text: str) -> bool:
        thread = getattr(target, "thread_id", None)
        metadata = {"thread_id": thread} if thread else None
        if describe := getattr(runner, "_thread_metadata_for_target", None):
            metadata = describe(platform, target.chat_id, thread, adapter=adapter)
        result = await adapter.send(str(target.chat_id), text, metadata=metadata)
        return getattr(result, "success", True) is not False

    for profile, adapters in [(None, runner.adapters), *_profiles(runner).items()]:
        for platform, adapter in dict(adapters).items():
            own = runner.config.get_home_channel(platform)
            target = adapter.config.home_channel if profile else own
            yield profile, platform, target, functools.partial(send, platform, target, adapter)
