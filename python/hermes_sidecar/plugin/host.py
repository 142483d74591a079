"""What every part of the plugin needs: the home, the running agent and the binary."""

import subprocess
from collections.abc import Sequence
from typing import Any

from ..hermes.agent import current_agent as current_agent
from ..hermes.agent import has_hook as has_hook
from ..hermes.agent import home as home
from ..hermes.agent import track_agent as track_agent
from ..locate import binary, environment
from ..switch import is_on

Json = dict[str, Any]


def active() -> bool:
    """Whether the sidecar is on in the home being served now."""
    return is_on(home())


def run(args: Sequence[str], stdin: bytes, timeout: float) -> "subprocess.CompletedProcess[bytes]":
    """Run the binary for the home being served now."""
    env = environment(home())
    return subprocess.run(
        [binary(), *args], input=stdin, capture_output=True, env=env, timeout=timeout, check=False
    )
