"""``pre_compression``, and the veto of a lease."""

from typing import Any

from ... import control
from ...hermes.compression import Compression, watch
from ...hook_names import COMPRESSION
from .. import host
from ..log import failing_open, logger
from .firing import fire, first_skip


def attach(ctx: Any) -> None:
    watch(_Policy())


class _Policy:
    def veto(self, compression: Compression) -> str | None:
        session = compression.session_id
        # Leases come first, so that handlers do not prepare for a compression that will not run.
        why = self.hold(session) or _ask_plugins(compression)
        if why:
            logger.info("hermes-sidecar: skipped compression of session %s, as %s", session, why)
        return why

    def notice(self, compression: Compression) -> None:
        if _ask_plugins(compression):
            logger.info(
                "hermes-sidecar: compressing session %s despite a plugin's veto, "
                "which holds only for automatic compression",
                compression.session_id,
            )

    def hold(self, session: str) -> str | None:
        with failing_open("cannot read the leases"):
            if session and host.active():
                leases = control.request(host.home(), {"op": "leases", "session": session})
                held = [f"{each['holder']} holds a lease ({each['reason']})" for each in leases]
                return " and ".join(held) or None
        return None


def _ask_plugins(compression: Compression) -> str | None:
    """Fire the hook, and return a handler's veto."""
    with failing_open(f"{COMPRESSION} was not applied"):
        if host.active() and (skip := first_skip(fire(COMPRESSION, **compression._asdict()))):
            return f"a plugin vetoed it: {skip.get('reason') or 'no reason given'}"
    return None
