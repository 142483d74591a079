"""Where the hermes-sidecar binary is."""

import os


def binary() -> str:
    """The path of the binary that belongs to this package."""
    return os.path.join(os.path.dirname(__file__), "bin", "hermes-sidecar")
