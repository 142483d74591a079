"""Whether the sidecar is on."""

import os


def switched_off() -> bool:
    """Whether ``HERMES_SIDECAR`` turns everything off."""
    return os.environ.get("HERMES_SIDECAR", "").strip().lower() in ("off", "0", "false", "no")


def is_on(home: str) -> bool:
    """Whether the sidecar serves this Hermes home."""
    return not switched_off() and os.path.exists(os.path.join(home, "sidecar", "enabled"))
